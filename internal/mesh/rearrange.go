package mesh

import (
	"context"
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// ErrOutdated refuses a layout that was not made from the newest one.
var ErrOutdated = errors.New("the layout has just been changed by someone else")

// change is a layout that takes effect once every region has finished the tick after.
type change struct {
	layout space.Layout
	after  world.Tick
	done   func(first world.Tick, err error)
}

// Propose asks for a new layout, whose version must be the next. A region whose block stays the
// same is left alone. Unless Propose fails, done is called once, with the layout's first tick or
// why there is none. It is called by whoever drives the mesh, and must not block.
func (m *Mesh) Propose(layout space.Layout, done func(first world.Tick, err error)) error {
	if err := layout.Check(m.rules.Grid.Cells); err != nil {
		return err
	}
	return m.propose(func(err error) { done(0, err) }, func(first *Station) {
		if layout.Version != m.Layout().Version+1 || !m.change.CompareAndSwap(nil, &change{layout, first.horizon(), done}) {
			done(0, ErrOutdated)
		}
	})
}

// SetLayout is Propose that waits.
func (m *Mesh) SetLayout(ctx context.Context, layout space.Layout) (first world.Tick, err error) {
	type answer struct {
		first world.Tick
		err   error
	}
	answered := make(chan answer, 1)
	if err := m.Propose(layout, func(first world.Tick, err error) { answered <- answer{first, err} }); err != nil {
		return 0, err
	}
	select {
	case a := <-answered:
		return a.first, a.err
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
}

// halted reports whether the station has finished its last tick under this layout.
func (s *Station) halted() bool {
	c := s.mesh.change.Load()
	return c != nil && s.frame.Tick == c.after
}

// Rearrange puts the agreed layout in force, if every station is waiting for it, and reports
// whether it did. Run and Step call it; so must anyone who drives stations, when none is Ready.
func (m *Mesh) Rearrange() bool {
	c, old := m.change.Load(), m.topology.Load()
	if c == nil || m.Tick() != c.after {
		return false
	}
	first := c.after + 1
	var underWay []*handoff.Far
	for tick := first; tick < first+m.rules.FarTicks; tick++ {
		underWay = m.board.AppendDue(underWay, tick)
	}
	for _, s := range old.stations {
		s.commands.run(s, m.options.Now())
	}
	move := m.newMove(c.layout)
	for _, s := range old.stations {
		if !slices.Contains(c.layout.Blocks, s.Block()) {
			move.takeRegion(s)
		}
	}

	top := &topology{layout: c.layout}
	for i, block := range c.layout.Blocks {
		s := old.station(block.ID)
		if s == nil {
			s = newStation(m)
		}
		if s.region != nil && s.Block() == block {
			s.region.Rewire(c.layout, i)
		} else {
			s.host(m.program.NewRegion(c.layout, i, first, m.options.Now))
			move.fill(s, i)
		}
		top.stations = append(top.stations, s)
	}
	m.install(top, first, underWay)
	m.reroute(old, top)
	m.change.Store(nil)
	if m.options.Rearranged != nil {
		m.options.Rearranged(c.layout, first)
	}
	move.report()
	c.done(first, nil)
	return true
}

func (t *topology) station(id space.RegionID) *Station {
	if i := slices.IndexFunc(t.layout.Blocks, func(b space.Block) bool { return b.ID == id }); i >= 0 {
		return t.stations[i]
	}
	return nil
}

// install connects the stations of a topology and puts it in force.
func (m *Mesh) install(top *topology, first world.Tick, underWay []*handoff.Far) {
	neighbours := make([][]int, len(top.stations))
	for i, s := range top.stations {
		s.index, s.report.Region, s.inboxes, s.outboxes = i, top.layout.Blocks[i].ID, nil, nil
		s.report.Index = i
		s.block.Store(&top.layout.Blocks[i])
		neighbours[i] = s.region.Neighbours()
		for range neighbours[i] {
			// A neighbour can be one tick ahead and no more, so two batches are the most there can be.
			s.inboxes = append(s.inboxes, handoff.NewMailbox[*handoff.Batch](2))
		}
	}
	for i, s := range top.stations {
		for _, j := range neighbours[i] {
			other := top.stations[j]
			s.outboxes = append(s.outboxes, outbox{other, other.inboxes[slices.Index(neighbours[j], i)]})
		}
	}
	m.board = handoff.NewBoard(len(top.stations), first, m.rules.FarTicks, underWay...)
	m.topology.Store(top)
}

// reroute closes the stations that are left over, and takes what was waiting to enter the world
// to where it now belongs.
func (m *Mesh) reroute(old, top *topology) {
	var waiting core.Intake
	for _, s := range old.stations {
		if !slices.Contains(top.stations, s) {
			s.commands.close(s)
		}
		in := &s.intake
		waiting.Joins = slices.Concat(waiting.Joins, in.Joins, s.strays)
		waiting.Replies, waiting.Visits = append(waiting.Replies, in.Replies...), append(waiting.Visits, in.Visits...)
		s.strays = nil
		in.Reset()
	}
	for _, join := range waiting.Joins {
		in := &top.stations[m.indexUnder(top, join.Row)].intake
		in.Joins = append(in.Joins, join)
	}
	top.stations[0].intake.Replies = waiting.Replies
	for _, s := range top.stations {
		s.intake.Visits = slices.Clone(waiting.Visits) // only the entity's owner runs one
	}
}
