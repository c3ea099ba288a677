// Package repeat runs the server's periodic jobs.
package repeat

import (
	"context"
	"errors"
	"log/slog"
	"time"
)

// ErrSkipped is what a job returns that has not tried, and so shows neither failure nor success.
var ErrSkipped = errors.New("the job had nothing to do")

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
		switch err := job(ctx); {
		case ctx.Err() != nil || errors.Is(err, ErrSkipped) || failing == (err != nil):
		case failing:
			failing = false
			log.Info(what + " works again")
		default:
			failing = true
			log.Error(what+" fails; play goes on, and it will be tried again", "error", err)
		}
	}
}
