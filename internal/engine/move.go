package engine

import (
	"encoding"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// move distributes entities and their backlog among new regions: those of the regions that a new
// layout dissolves, or those of a checkpoint.
type move struct {
	engine  *Engine
	top     *topology
	started int64
	// shares are by block. common goes to every new region, and leftovers, which belong to no entity,
	// to any one.
	shares    []tickio.Share
	common    tickio.Share
	leftovers tickio.Backlog
	// farEntries are those that the next far log starts with.
	farEntries []*border.Far

	owners       map[world.ID]int
	clientStates map[world.ID]encoding.BinaryAppender
	handoffs     []handoff.Record
}

func (m *Engine) newMove(top *topology) *move {
	return &move{
		engine: m, top: top, started: m.options.Now(), shares: make([]tickio.Share, len(top.whole.Blocks)),
		owners: map[world.ID]int{}, clientStates: map[world.ID]encoding.BinaryAppender{},
	}
}

// restore fills the regions of a new engine from a state.
func (m *Engine) restore(top *topology, state *tickio.State) {
	move := m.newMove(top)
	for _, row := range state.Rows {
		move.give(row, m.rules.Grid.Cells)
	}
	move.common.Around, move.common.Shared = state.Rows, state.Shared
	entities := state.Entities(m.rules)
	for _, row := range entities {
		if head := row.Head(); head.IsAvatar() {
			move.common.Online = append(move.common.Online, head.ID)
		}
	}
	move.takeBacklog(tickio.Backlog{
		Events: state.Events, DeadLetters: state.DeadLetters, Published: state.Published, Steps: state.Steps, Held: state.Held,
		Ledger: tickio.Ledger{Born: uint64(len(entities))},
	})
	for _, s := range top.runners {
		move.fill(s, s.index)
	}
	if top.leads {
		top.runners[0].region.Inherit(move.leftovers)
	}
}

// give assigns an entity to the block over the nearest cell of within. An entity that stands in
// the margin outside its old block so goes to a new region, and is within the margin of that.
func (v *move) give(row world.Row, within grid.Rect) grid.Block {
	i := v.top.layout.IndexOf(within.Nearest(v.engine.rules.Grid.CellOf(row.Head().Pos)))
	v.shares[i].Owned, v.owners[row.Head().ID] = append(v.shares[i].Owned, row), i
	return v.top.layout.Blocks[i]
}

// takeRegion takes all that a runner's region holds. The rows stay where they are until fill.
func (v *move) takeRegion(s *Runner) {
	f, from := s.frame, s.Block()
	for h := range f.AllOwned() {
		row := f.Row(h)
		head := row.Head()
		if head.IsAvatar() {
			v.clientStates[head.ID] = s.clientStates[h]
		}
		if to := v.give(row, from.Rect); to.ID != from.ID {
			row.Meta().Epoch = handoff.NextEpoch(row.Meta().Epoch)
			v.handoffs = append(v.handoffs, handoff.Record{
				Tick: f.Tick + 1, Entity: head.ID, Kind: f.Kind(h).Name, From: from.ID, To: to.ID,
				Epoch: row.Meta().Epoch, Reason: handoff.Rebalanced, X: head.Pos.X, Y: head.Pos.Y,
			})
		}
	}
	// The halos of the old blocks cover those of the new.
	for entry := range f.All() {
		v.common.Around = append(v.common.Around, f.Row(entry.Handle))
	}
	for h, reason := range f.Removed() {
		v.common.Removed = append(v.common.Removed, tickio.Removed{Row: f.Row(h), Reason: reason})
	}
	v.takeBacklog(s.region.Backlog())
}

func (v *move) takeBacklog(backlog tickio.Backlog) {
	for _, e := range backlog.Events {
		share := &v.shares[v.owners[e.Target]]
		share.Events = append(share.Events, e)
	}
	v.takeHeld(backlog.Held)
	v.leftovers.DeadLetters = append(v.leftovers.DeadLetters, backlog.DeadLetters...)
	for _, far := range backlog.Published {
		if far != nil {
			v.leftovers.Published = append(v.leftovers.Published, far)
		}
	}
	v.leftovers.Steps = tickio.MergeSteps(v.leftovers.Steps, backlog.Steps)
	v.leftovers.Ledger.Born += backlog.Ledger.Born
	v.leftovers.Ledger.Died += backlog.Ledger.Died
}

// fill gives a runner's new region, that of block index, its share.
func (v *move) fill(s *Runner, index int) {
	share := &v.shares[index]
	share.Around, share.Removed, share.Online, share.Shared = v.common.Around, v.common.Removed, v.common.Online, v.common.Shared
	s.region.Restore(share)
	s.growClientStates()
	for _, row := range share.Owned {
		if head := row.Head(); head.IsAvatar() {
			s.attach(s.frame.Lookup(head.ID), v.engine.clientStateOf(head.ID, v.clientStates[head.ID], s.frame.Tick))
		}
	}
}

// report traces the entities that have changed regions.
func (v *move) report() {
	latency := (v.engine.options.Now() - v.started) / 1000
	for i := range v.handoffs {
		v.handoffs[i].LatencyMicros = latency
	}
	callEach(v.engine.options.Handoff, v.handoffs)
}
