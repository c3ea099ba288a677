package region

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// An entity in quarantine stays in transit: whenever it lands it teleports again, before any of its code
// runs. So nobody sees it and its events go back, while the ledger counts it, checkpoints keep it and
// patches migrate it like any other. The entities that are in play pay nothing for this.

// applyQuarantine comes after the landings and before any game code. It ignores orders about others' entities.
func (r *region) applyQuarantine(orders []tickio.QuarantineOrder) {
	r.quarantine = orders
	for _, order := range orders {
		h := r.frame.Lookup(order.Entity)
		if !r.frame.Owns(h) {
			continue
		}
		switch head := r.frame.Row(h).Head(); {
		case order.Action == tickio.Release:
			if head.InQuarantine() { // and so in no frame that others read
				head.FaultPoints, r.frame.Draft(h).Head().FaultPoints = 0, 0
			}
		case head.IsAvatar():
			r.withdraw(h, world.LoggedOut)
		case order.Action == tickio.Discard:
			r.withdraw(h, world.Despawned)
		default:
			r.frame.Draft(h).Head().FaultPoints = world.QuarantinePoints
			r.withdraw(h, world.Teleported)
		}
	}
	for _, arrival := range r.output.Arrivals {
		if draft := r.frame.Draft(arrival.Handle); draft.Head().InQuarantine() && draft.Scratch().Fate == 0 {
			r.withdraw(arrival.Handle, world.Teleported)
		}
	}
}

// withdraw has an entity leave at the end of this tick as it is now.
func (r *region) withdraw(h frame.Handle, fate world.Reason) {
	r.frame.Wake(h)
	scratch := r.frame.Draft(h).Scratch()
	scratch.Faulted, scratch.Fate = true, fate
}

// skips reports whether code that the region does not own an entity for, such as a joining avatar's, must not run.
func (r *region) skips(id ID) bool {
	return slices.Contains(r.quarantine, tickio.QuarantineOrder{Entity: id, Action: tickio.Hold})
}
