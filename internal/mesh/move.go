package mesh

import (
	"encoding"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// move deals out entities and their backlog among new regions: those of the regions that a new
// layout dissolves, or those of a checkpoint.
type move struct {
	mesh    *Mesh
	top     *topology
	started int64
	// shares are by block. common goes to every new region, and legacy, which belongs to no
	// entity, to any one.
	shares []core.Share
	common core.Share
	legacy core.Backlog
	// posts are those that the next board starts with.
	posts []*exchange.Far

	owners   map[world.ID]int
	seats    map[world.ID]encoding.BinaryAppender
	handoffs []handoff.Record
}

func (m *Mesh) newMove(top *topology) *move {
	return &move{
		mesh: m, top: top, started: m.options.Now(), shares: make([]core.Share, len(top.whole.Blocks)),
		owners: map[world.ID]int{}, seats: map[world.ID]encoding.BinaryAppender{},
	}
}

// restore fills the regions of a new mesh from a state.
func (m *Mesh) restore(top *topology, state *core.State) {
	move := m.newMove(top)
	for _, row := range state.Rows {
		move.give(row, m.rules.Grid.Cells)
	}
	move.common.Around = state.Rows
	entities := state.Entities(m.rules)
	for _, row := range entities {
		if head := row.Head(); head.IsAvatar() {
			move.common.Online = append(move.common.Online, head.ID)
		}
	}
	move.takeBacklog(core.Backlog{
		Events: state.Events, DeadLetters: state.DeadLetters, Posted: state.Posted,
		Ledger: core.Ledger{Born: uint64(len(entities))},
	})
	for _, s := range top.stations {
		move.fill(s, s.index)
	}
	if top.leads {
		top.stations[0].region.Inherit(move.legacy)
	}
}

// give assigns an entity to the block over the nearest cell of within. An entity that stands in
// the margin outside its old block so goes to a new region, and is within the margin of that.
func (v *move) give(row world.Row, within space.Rect) space.Block {
	i := v.top.layout.IndexOf(within.Nearest(v.mesh.rules.Grid.CellOf(row.Head().Pos)))
	v.shares[i].Owned, v.owners[row.Head().ID] = append(v.shares[i].Owned, row), i
	return v.top.layout.Blocks[i]
}

// takeRegion takes all that a station's region holds. The rows stay where they are until fill.
func (v *move) takeRegion(s *Station) {
	f, from := s.frame, s.Block()
	for h := range f.AllOwned() {
		row := f.Row(h)
		head := row.Head()
		if head.IsAvatar() {
			v.seats[head.ID] = s.seats[h]
		}
		if to := v.give(row, from.Rect); to.ID != from.ID {
			row.Trail().Epoch++
			v.handoffs = append(v.handoffs, handoff.Record{
				Tick: f.Tick + 1, Entity: head.ID, Kind: f.Kind(h).Name, From: from.ID, To: to.ID,
				Epoch: row.Trail().Epoch, Reason: handoff.Rebalanced, X: head.Pos.X, Y: head.Pos.Y,
			})
		}
	}
	// The halos of the old blocks cover those of the new.
	for _, spot := range f.Spots[1:] {
		v.common.Around = append(v.common.Around, f.Row(spot.Handle))
	}
	for h, reason := range f.Buried() {
		v.common.Buried = append(v.common.Buried, core.Buried{Row: f.Row(h), Reason: reason})
	}
	v.takeBacklog(s.region.Backlog())
}

func (v *move) takeBacklog(backlog core.Backlog) {
	for _, e := range backlog.Events {
		share := &v.shares[v.owners[e.Target]]
		share.Events = append(share.Events, e)
	}
	v.legacy.DeadLetters = append(v.legacy.DeadLetters, backlog.DeadLetters...)
	for _, far := range backlog.Posted {
		if far != nil {
			v.legacy.Posted = append(v.legacy.Posted, far)
		}
	}
	v.legacy.Ledger.Born += backlog.Ledger.Born
	v.legacy.Ledger.Died += backlog.Ledger.Died
}

// fill gives a station's new region, that of block index, its share.
func (v *move) fill(s *Station, index int) {
	share := &v.shares[index]
	share.Around, share.Buried, share.Online = v.common.Around, v.common.Buried, v.common.Online
	s.region.Restore(share)
	s.growSeats()
	for _, row := range share.Owned {
		if head := row.Head(); head.IsAvatar() {
			s.seat(s.frame.Lookup(head.ID), v.mesh.seatOf(head.ID, v.seats[head.ID], s.frame.Tick))
		}
	}
}

// report traces the entities that have changed regions.
func (v *move) report() {
	latency := (v.mesh.options.Now() - v.started) / 1000
	for i := range v.handoffs {
		v.handoffs[i].LatencyMicros = latency
	}
	callEach(v.mesh.options.Handoff, v.handoffs)
}
