package login

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Newcomers are let in by the tick and not by the clock, so that a rush of logins waits for a world
// that it has slowed down. Those whose avatars are in the world already add no load, and do not wait.
const (
	newcomersPerTick         = 64
	newcomersWhileThinned    = 8
	newcomersWhileSlowedDown = 1
)

// newcomers are the attempts that wait for the next tick.
type newcomers struct {
	// places is how many more may come in on this one.
	places int
	// queued wait for a place, oldest first, and searching for the regions to be asked about their ids.
	queued, searching []*attempt
}

// Ticked lets the next newcomers in.
func (m *Manager) Ticked(load engine.Load) {
	n := &m.newcomers
	if n.places = newcomersPerTick; load.Slowed() {
		n.places = newcomersWhileSlowedDown
	} else if load.SnapshotShare < 1 {
		n.places = newcomersWhileThinned
	}
	m.admitQueued()
	if len(n.searching) > 0 {
		m.searchIDs(n.searching)
		n.searching = nil
	}
}

func (a *attempt) queue() {
	if err := a.refusal(); err != nil {
		a.end(err)
	} else if a.Saving() != nil {
		a.end(errNotSaving)
	} else {
		a.newcomers.queued = append(a.newcomers.queued, a)
		a.admitQueued()
	}
}

func (m *Manager) admitQueued() {
	for n := &m.newcomers; n.places > 0 && len(n.queued) > 0; {
		a := n.queued[0]
		if n.queued[0], n.queued = nil, n.queued[1:]; a.done != nil {
			n.places--
		}
		if a.registered {
			a.next(reserve)
		} else {
			a.next(search)
		}
	}
}

func (a *attempt) search() {
	name := account.Normal(a.Credential.Name)
	if err := token.CheckName(name); err != nil { // that form can be the longer one
		a.end(protocol.Refuse(protocol.CodeDenied, "%v", err))
		return
	}
	a.account = account.Account{Name: name, ID: ident.OfPlayer(name), Proof: a.Proof}
	a.newcomers.searching = append(a.newcomers.searching, a)
}

// searchIDs finds out whether an entity has the id that a new name hashes to. It asks all regions
// at one tick, so that it misses none that is between two.
func (m *Manager) searchIDs(attempts []*attempt) {
	ids := make([]world.ID, len(attempts))
	for i, a := range attempts {
		ids[i] = a.account.ID
	}
	slices.Sort(ids)
	m.methods.ids.Call(ids, func(answers []rpc.Answer[[]world.ID], err error) {
		for _, a := range attempts {
			switch id := a.account.ID; {
			case err != nil:
				a.end(errBusy)
				continue
			case m.Name(id) == a.account.Name: // the store has lost the account of someone who is playing
				a.account.Proof = account.Unknown
			case slices.ContainsFunc(answers, func(found rpc.Answer[[]world.ID]) bool { return slices.Contains(found.Value, id) }):
				a.account.ID = 0
			}
			a.next(register)
		}
	})
}

// idsIn returns those of the sorted ids that a region has, or has sent on the far path.
func idsIn(ids []world.ID, s *engine.Runner) (found []world.ID) {
	frame := s.Region().Frame()
	for _, id := range ids {
		if frame.Owns(frame.Lookup(id)) {
			found = append(found, id)
		}
	}
	for _, far := range s.Region().Backlog().Published {
		for i := 0; far != nil && i < len(far.Travellers); i++ {
			if at, asked := slices.BinarySearch(ids, far.Travellers[i].Row.Head().ID); asked {
				found = append(found, ids[at])
			}
		}
	}
	return found
}
