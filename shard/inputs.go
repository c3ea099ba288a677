package shard

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// settleTimeout bounds the wait for a world that does not tick. Clients are then told which of their
// inputs are in doubt.
const settleTimeout = 2 * time.Second

// settleInputs comes before this node sends its players away. It stops reading their reliable
// inputs, and waits until the world has taken those that were read and has answered them. The clients
// send the rest again on their next connection.
func (s *Shard) settleInputs(ctx context.Context) {
	s.porch.mu.Lock()
	e, guests := s.porch.era, slices.Collect(maps.Keys(s.porch.guests))
	s.porch.mu.Unlock()
	if e == nil || len(guests) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	var stopping sync.WaitGroup
	for _, g := range guests {
		stopping.Go(func() { g.peer.StopInputs(ctx) })
	}
	stopping.Wait()
	// An answer can take the far path, and come from a node that is as many ticks behind.
	for end := e.mesh.Tick() + 2*s.rules.FarTicks + 2; e.mesh.Tick() < end && ctx.Err() == nil && e.ctx.Err() == nil; {
		time.Sleep(min(s.rules.Period, settleTimeout/100))
	}
}
