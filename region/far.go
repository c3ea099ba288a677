package region

import (
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// This file takes what is the region's own from the far-log entries that are due.

func (r *region) takeTravellers(far *border.Far) {
	for i := range far.Travellers {
		traveller := &far.Travellers[i]
		if !r.block.Contains(r.rules.Grid.CellOf(traveller.Row.Head().Pos)) {
			continue
		}
		h := r.land(traveller.Row)
		if h == 0 {
			continue
		}
		arrival := tickio.Arrival{Handle: h, Transfer: traveller}
		// A far spawn has had no owner before, and a teleport may end where it began.
		if traveller.Row.Meta().Epoch > 0 && far.From != r.block.ID {
			arrival.Handoff = r.record(h, far.Stamp, handoff.Teleported)
		}
		r.output.Arrivals = append(r.output.Arrivals, arrival)
	}
}

// takeMissed gives entities that have just landed what was sent to them in transit and cannot be
// returned: broadcasts, replies and their own returned events. Forwarding those would never reach an
// entity that keeps teleporting.
func (r *region) takeMissed(missed []*border.Far) {
	for i := 0; len(r.output.Arrivals) > 0 && i < len(missed); i++ {
		for _, e := range missed[i].Events {
			if e.Target == 0 {
				for _, arrival := range r.output.Arrivals {
					if r.handlers[handlerKey{r.frame.Kind(arrival.Handle).Index, false, e.Type}] != nil {
						e.Target, e.Broadcast = r.frame.Row(arrival.Handle).Head().ID, true
						r.inbox = append(r.inbox, e)
					}
				}
			} else if h := r.frame.Lookup(e.Target); e.Returned && r.frame.Owns(h) && r.frame.Row(h).Meta().Arrived == r.tick {
				r.inbox = append(r.inbox, e)
			}
		}
	}
}

// forgetMissed stops waiting for the receipts of this region's events that takeMissed delivers,
// here or elsewhere. A receipt would come too late, but the sender hears of the landing.
func (r *region) forgetMissed(due []*border.Far) {
	var landed map[ID]bool
	delivered := func(e world.Event) bool {
		if e.Returned && landed == nil {
			landed = map[ID]bool{}
			for _, far := range due {
				for i := range far.Travellers {
					landed[far.Travellers[i].Row.Head().ID] = true
				}
				for _, id := range far.Landings {
					landed[id] = true
				}
			}
		}
		return e.Returned && landed[e.Target]
	}
	for i, far := range r.published {
		if far == nil || far.Tick+r.rules.FarTicks >= r.tick || far.Tick+2*r.rules.FarTicks <= r.tick {
			continue
		}
		if slices.ContainsFunc(far.Events, delivered) {
			rest := *far // an entry is immutable, since others may be reading it
			rest.Events = slices.DeleteFunc(slices.Clone(far.Events), delivered)
			r.published[i] = &rest
		}
	}
}

// takePresence notes who has logged in and out. Logins go first, since a refused login appears as both.
func (r *region) takePresence(due []*border.Far) {
	for _, far := range due {
		for _, id := range far.Logins {
			r.frame.SetOnline(id, true)
		}
		for _, id := range far.Logouts {
			r.frame.SetOnline(id, false)
		}
	}
}

func (r *region) takeFarEvents(far *border.Far) {
	for _, e := range far.Events {
		if e.Target != 0 {
			// A player can choose a name that has the id of a global.
			if r.frame.Owns(r.frame.Lookup(e.Target)) && r.globalByID[e.Target] == nil {
				r.inbox = append(r.inbox, e)
				r.far.Receipts = append(r.far.Receipts, e.EventKey)
			}
			continue
		}
		e.Broadcast = true
		for _, kind := range r.rules.Kinds {
			if r.handlers[handlerKey{kind.Index, false, e.Type}] != nil {
				for h := range r.frame.Owned(kind) {
					e.Target = r.frame.Row(h).Head().ID
					r.inbox = append(r.inbox, e)
				}
			}
		}
	}
}

// returnUnclaimed sends back this region's far events whose receipts are due and missing.
func (r *region) returnUnclaimed(due []*border.Far) {
	old := r.published[r.tick%Tick(len(r.published))]
	if old == nil || len(old.Events) == 0 {
		return
	}
	claimed := map[world.EventKey]bool{}
	for _, far := range due {
		for _, key := range far.Receipts {
			claimed[key] = true
		}
	}
	for _, e := range old.Events {
		switch {
		case e.Target == 0 || claimed[e.EventKey]:
		case e.Returned:
			r.dead = append(r.dead, e)
		default:
			r.far.Events = append(r.far.Events, e.Back())
		}
	}
}
