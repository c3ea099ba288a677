package engine

import (
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// topology is a layout as one node runs it. It is not written once it is in force.
type topology struct {
	layout grid.Layout
	first  world.Tick
	// leads is set on the node that sets the schedule.
	leads bool
	// whole is the layout with its vacant blocks. An index is into those, unless it says otherwise.
	whole grid.Layout
	// publishers is how many of them tick: all but that of a node outside the layout.
	publishers int

	// local are the indexes of this node's blocks, and runners theirs, in the same order.
	local   []int
	runners []*Runner
	// at has the runners by index, and nil for another node's.
	at []*Runner
	// inboxes has the mailbox for each border that a batch from another node can cross.
	inboxes map[borderKey]*handoff.Mailbox[*border.Batch]
	// owed is how many batches each other node is sent on a tick.
	owed   map[grid.NodeID]int
	farLog *handoff.FarLog[border.Far]
	// nodeOf has the node of each region.
	nodeOf map[grid.RegionID]grid.NodeID

	finishedRunners finishers
	tree            *tree
	// rounds and router are nil if the process runs the world alone.
	rounds *rounds
	router *farRouter
}

type borderKey struct{ from, to int }

// newTopology returns one without runners. A node that is about to join, or has left, has a
// vacant block that nobody else knows of.
func (m *Engine) newTopology(layout grid.Layout, first world.Tick) *topology {
	top := &topology{layout: layout, first: first, leads: layout.Leader() == m.Node(), whole: layout.WithVacancies()}
	if top.publishers = len(top.whole.Blocks); !layout.Has(m.Node()) {
		top.whole.Nodes = append(slices.Clip(layout.Members()), m.Node())
		top.whole = top.whole.WithVacancies()
	}
	top.tree, top.nodeOf = newTree(layout, m.Node()), map[grid.RegionID]grid.NodeID{}
	for i, block := range top.whole.Blocks {
		if top.nodeOf[block.ID] = block.Node; block.Node == m.Node() {
			top.local = append(top.local, i)
		}
	}
	return top
}

// keeps reports whether a region of the layout before goes on as it is.
func (t *topology) keeps(block grid.Block) bool {
	return slices.Contains(t.whole.Blocks[:t.publishers], block)
}

func (t *topology) runner(id grid.RegionID) *Runner {
	if i := slices.IndexFunc(t.runners, func(s *Runner) bool { return s.Block().ID == id }); i >= 0 {
		return t.runners[i]
	}
	return nil
}

// install connects the runners of a topology and puts it in force.
func (m *Engine) install(top *topology, earlier []*border.Far) {
	top.at, top.owed = make([]*Runner, len(top.whole.Blocks)), map[grid.NodeID]int{}
	top.inboxes = map[borderKey]*handoff.Mailbox[*border.Batch]{}
	for place, s := range top.runners {
		i := top.local[place]
		s.top, s.index, s.place, s.inboxes, s.outboxes, top.at[i] = top, i, place, nil, nil, s
		s.report.Region, s.report.Index = top.whole.Blocks[i].ID, place
		s.block.Store(&top.whole.Blocks[i])
		for _, j := range s.region.Neighbours() {
			// A neighbour can be one tick ahead and no more, so two batches are the most there can be.
			top.inboxes[borderKey{j, i}] = handoff.NewMailbox[*border.Batch](2)
			s.inboxes = append(s.inboxes, top.inboxes[borderKey{j, i}])
		}
	}
	for _, s := range top.runners {
		for _, j := range s.region.Neighbours() {
			s.outboxes = append(s.outboxes, outbox{j, top.at[j], top.inboxes[borderKey{s.index, j}]})
			if top.at[j] == nil {
				top.owed[top.whole.Blocks[j].Node]++
			}
		}
	}
	writers := len(top.runners)
	if m.remote != nil {
		writers++ // for the other nodes
	}
	top.farLog = handoff.NewFarLog[border.Far](writers, top.first, m.rules.FarTicks)
	for _, far := range earlier {
		top.farLog.Restore(far.Tick, far)
	}
	top.finishedRunners = newFinishers(m.rules)
	m.directory.Finished(top.first - 1)
	if m.remote != nil {
		m.remote.install(top)
	}
	m.topology.Store(top)
}
