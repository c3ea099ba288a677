package engine

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Reply queues a service's answer to a call.
func (m *Engine) Reply(call tickio.Call, payload []byte) error {
	call.Reply.Payload = payload
	return m.Submit(call.Reply)
}

// Submit queues a reply or a command for its home, on whichever node that is. Hooks.Settled tells there
// that it has entered. One that is lost on the way can be submitted again, since the home knows a repeat.
func (m *Engine) Submit(e world.Event) error {
	cell := m.rules.HomeOf(&e)
	return m.enqueue(func(top *topology) (*Runner, func()) {
		index := top.layout.IndexOf(cell)
		return top.at[index], func() { m.remote.sendReply(m.towards(top, index), e) }
	}, func(s *Runner) {
		if s.Block().Contains(cell) {
			s.input.Replies = append(s.input.Replies, e)
		} else {
			_ = m.Submit(e) // the layout has just changed
		}
	})
}

// Home returns the node that has the home of a durable message, or is nearer to it than this one.
func (m *Engine) Home(e *world.Event) grid.NodeID {
	top := m.topology.Load()
	return m.towards(top, top.layout.IndexOf(m.rules.HomeOf(e)))
}

// towards returns the node of a block. A node that has left sees no later layout, so if that one has
// gone as well, it returns any other.
func (m *Engine) towards(top *topology, index int) grid.NodeID {
	node := top.layout.Blocks[index].Node
	if top.layout.Has(m.Node()) || m.options.Link.Enrolled(node) {
		return node
	}
	return top.layout.Nodes[max(slices.IndexFunc(top.layout.Nodes, m.options.Link.Enrolled), 0)]
}

// resubmit takes the replies and commands that were about to enter to their homes in a new layout.
func (m *Engine) resubmit(top *topology, events []world.Event) {
	for _, e := range events {
		if index := top.layout.IndexOf(m.rules.HomeOf(&e)); top.at[index] != nil {
			in := &top.at[index].input
			in.Replies = append(in.Replies, e)
		} else {
			m.remote.sendReply(m.towards(top, index), e)
		}
	}
}

// takeHeld gives each held message to its home. One that waits for a player may rest anywhere.
func (v *move) takeHeld(held []world.Event) {
	for _, e := range held {
		if e.Target != 0 {
			v.leftovers.Held = append(v.leftovers.Held, e)
		} else {
			share := &v.shares[v.top.layout.IndexOf(v.engine.rules.HomeOf(&e))]
			share.Held = append(share.Held, e)
		}
	}
}

// carry gives the regions of a new world the messages of the one before.
func (m *Engine) carry(top *topology, held []world.Event) {
	move := m.newMove(top)
	move.takeHeld(held)
	for _, s := range top.runners {
		s.region.Inherit(tickio.Backlog{Held: move.shares[s.index].Held})
	}
	if top.leads {
		top.runners[0].region.Inherit(move.leftovers)
	}
}
