package mesh

import (
	"context"
	"errors"
	"slices"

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
	// done is nil but on the node that proposed it.
	done func(first world.Tick, err error)
}

// Propose asks for a new layout, whose version must be the next. A region whose block stays the
// same is left alone. Only the leader may ask. Unless Propose fails, done is called once, with the layout's first tick or
// why there is none. It is called by whoever drives the mesh, and must not block.
func (m *Mesh) Propose(layout space.Layout, done func(first world.Tick, err error)) error {
	if err := layout.Check(m.rules.Grid.Cells); err != nil {
		return err
	}
	return m.propose(func(err error) { done(0, err) }, func(first *Station) {
		if !first.top.leads || layout.Version != m.Layout().Version+1 || m.change.Load() != nil {
			done(0, ErrOutdated)
		} else {
			m.agree(&change{layout, first.horizon(), done})
		}
	})
}

func (m *Mesh) agree(c *change) {
	if m.port != nil {
		m.port.meet(m.Layout(), c.layout)
	}
	m.change.Store(c)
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
// In a cluster it first trades regions with the other nodes, and reports false until all have come.
func (m *Mesh) Rearrange() bool {
	c, old := m.change.Load(), m.topology.Load()
	if c == nil || m.Tick() != c.after {
		return false
	}
	if m.moving == nil {
		m.moving = m.dissolve(old, m.newTopology(c.layout, c.after+1))
	}
	if m.port != nil && !m.port.unpack(m.moving) {
		return false
	}
	move, top := m.moving, m.moving.top
	m.moving = nil
	for tick := top.first; tick < top.first+m.rules.FarTicks && old.layout.Has(m.Node()); tick++ {
		move.posts = old.board.AppendDue(move.posts, tick)
	}
	for _, i := range top.local {
		block := top.whole.Blocks[i]
		s := old.station(block.ID)
		if s == nil {
			s = newStation(m)
		}
		// A node that joins starts anew even in a vacant block, to learn who is online.
		if s.region != nil && s.Block() == block && top.keeps(block) && old.layout.Has(m.Node()) {
			s.region.Rewire(top.whole, i)
		} else {
			s.host(m.program.NewRegion(top.whole, i, top.first, m.options.Now))
			move.fill(s, i)
		}
		top.stations = append(top.stations, s)
	}
	top.stations[0].region.Inherit(move.legacy)
	m.install(top, move.posts)
	m.change.Store(nil)
	m.reroute(old, top)
	if m.options.Rearranged != nil {
		m.options.Rearranged(c.layout, top.first)
	}
	if m.port != nil {
		m.port.resume(top)
	}
	if move.report(); c.done != nil {
		c.done(top.first, nil)
	}
	return true
}

// dissolve takes apart the regions that the next topology lacks, and sends other nodes their parts.
func (m *Mesh) dissolve(old, next *topology) *move {
	for _, s := range old.stations {
		s.commands.run(s, m.options.Now())
	}
	move := m.newMove(next)
	if old.layout.Has(m.Node()) {
		move.posts, move.common.Online = old.board.AppendMissed(nil, next.first), old.stations[0].frame.Online()
	}
	for _, s := range old.stations {
		if !next.keeps(s.Block()) {
			move.takeRegion(s)
		}
	}
	if m.port != nil {
		m.port.pack(old, move)
	}
	return move
}

// reroute closes the stations that are left over, and takes what was waiting to enter the world
// to where it now belongs.
func (m *Mesh) reroute(old, top *topology) {
	var waiting core.Intake
	for _, s := range old.stations {
		if !slices.Contains(top.stations, s) {
			s.commands.close(s)
		} else {
			s.commands.run(s, m.options.Now())
		}
		in := &s.intake
		waiting.Joins = slices.Concat(waiting.Joins, in.Joins, s.strays)
		waiting.Replies, waiting.Visits = append(waiting.Replies, in.Replies...), append(waiting.Visits, in.Visits...)
		s.strays = nil
		in.Reset()
	}
	for _, join := range waiting.Joins {
		if index := m.indexUnder(top, join.Row); top.at[index] != nil {
			in := &top.at[index].intake
			in.Joins = append(in.Joins, join)
		} else {
			m.port.sendJoin(top.whole.Blocks[index].Node, join)
		}
	}
	if top.layout.Has(m.Node()) {
		top.stations[0].intake.Replies = waiting.Replies
	} else {
		m.bequeath(top, waiting.Replies)
	}
	for _, s := range top.stations {
		s.intake.Visits = slices.Clone(waiting.Visits) // only the entity's owner runs one
	}
}

// bequeath passes on what a node that has left the layout will not get to.
func (m *Mesh) bequeath(top *topology, replies []world.Event) {
	for _, reply := range replies {
		m.port.sendReply(top.layout.Leader(), reply)
	}
	m.port.retry()
	m.proposals.close(top.stations[0])
	m.forwardSurveys(top)
}
