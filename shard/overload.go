package shard

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
)

// overloadPatience is how long the world must be slow, or back at speed, before the log says so.
const overloadPatience = 3 * time.Second

// watchLoad logs one line when overload begins to slow the game down, and one when that is over.
func (r *worldRuntime) watchLoad(ctx context.Context) {
	for logged, agreed := false, time.Now(); wait.Sleep(ctx, overloadPatience/6); {
		switch load := r.clock.Load(); {
		case load.Slowed() == logged:
			agreed = time.Now()
		case time.Since(agreed) < overloadPatience:
		case logged:
			logged, agreed = false, time.Now()
			r.world.Log().Info("the server is no longer overloaded")
		default:
			logged, agreed = true, time.Now()
			r.world.Log().Warn("the server is overloaded: its ticks take too long, so snapshots are thinned, the game runs slow and logins wait; "+
				"\"regions\" shows where the time goes", "game_speed", fmt.Sprintf("%.2f", load.GameSpeed))
		}
	}
}

// Explain attributes a store timeout to overload while this process is short of CPU.
func (r *worldRuntime) Explain(err error) error {
	if (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded)) && r.clock.Load().Slowed() {
		return errors.New("the server is overloaded, and a request to the store timed out: add cores, or lower server.max_players")
	}
	return err
}
