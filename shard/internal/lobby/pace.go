package lobby

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/wire"
)

// Newcomers are let in by the tick and not by the clock, so that a rush of logins waits for a world
// that it has slowed down. Those whose avatars are in the world already add no load, and do not wait.
const (
	newcomersPerTick         = 64
	newcomersWhileThinned    = 8
	newcomersWhileSlowedDown = 1
)

// Ticked sets how many newcomers may come in until the next call. It does not block.
func (l *Lobby) Ticked(load mesh.Load) {
	allowed := newcomersPerTick
	if load.Slowed() {
		allowed = newcomersWhileSlowedDown
	} else if load.SnapshotShare < 1 {
		allowed = newcomersWhileThinned
	}
	for len(l.places) > allowed {
		select {
		case <-l.places:
		default:
		}
	}
	for range allowed - len(l.places) {
		l.places <- struct{}{} // only this adds to it
	}
}

// awaitPlace lets a newcomer in, first come first served, if their play can be saved.
func (l *Lobby) awaitPlace(ctx context.Context) error {
	if l.Saving() != nil {
		return wire.Refuse(wire.CodeUnavailable, "the server cannot save at the moment: try again shortly")
	}
	select {
	case <-l.places:
		return nil
	case <-ctx.Done():
		return wire.Refuse(wire.CodeUnavailable, "the server is busy: try again shortly")
	}
}
