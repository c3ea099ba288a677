package shard

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/worldmesh/worldmesh/internal/core"
)

// faultBurst is how many faults are logged at once. After that it is one a second, since a bug
// may strike every entity on every tick.
const faultBurst = 16

// faultLog logs the faults of game code, off the tick.
type faultLog struct {
	faults   chan core.Fault
	unlogged atomic.Int64
	log      *slog.Logger
}

func newFaultLog(log *slog.Logger) *faultLog {
	return &faultLog{faults: make(chan core.Fault, faultBurst), log: log}
}

func (f *faultLog) queue(fault core.Fault) {
	select {
	case f.faults <- fault:
	default:
		f.unlogged.Add(1)
	}
}

func (f *faultLog) run(ctx context.Context) {
	limiter := rate.NewLimiter(rate.Every(time.Second), faultBurst)
	for limiter.Wait(ctx) == nil {
		select {
		case <-ctx.Done():
		case fault := <-f.faults:
			f.log.Error("game code failed, and the entity's tick was undone",
				"entity", fault.Entity, "kind", fault.Kind, "tick", fault.Tick, "cause", fault.Cause,
				"unlogged_faults", f.unlogged.Swap(0), "stack", string(fault.Stack))
		}
	}
}
