package cli

import (
	"context"
	"time"
)

// Pause waits for a while, and reports whether ctx has outlasted that.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
