// Package wait has the waits that end with a context, and the wake-up that does not block.
package wait

import (
	"context"
	"time"
)

// For returns what a channel gives, or why ctx has ended.
func For[T any](ctx context.Context, values <-chan T) (value T, err error) {
	select {
	case value = <-values:
		return value, nil
	case <-ctx.Done():
		return value, context.Cause(ctx)
	}
}

// Sleep reports whether ctx has lasted that long.
func Sleep(ctx context.Context, d time.Duration) bool {
	_, err := For(ctx, time.After(d))
	return err == nil
}

// Signal wakes whoever waits on a channel with room for one, now or next.
func Signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
