// Package repeat runs the server's periodic jobs.
package repeat

import (
	"context"
	"log/slog"
	"time"
)

// Every runs a job once a period until ctx ends, and logs only when it starts or stops failing.
func Every(ctx context.Context, log *slog.Logger, period time.Duration, what string, job func(context.Context) error) {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		err := job(ctx)
		switch {
		case err != nil && !failing && ctx.Err() == nil:
			log.Error(what+" fails; play goes on, and it will be tried again", "error", err)
		case err == nil && failing:
			log.Info(what + " works again")
		}
		failing = err != nil
	}
}
