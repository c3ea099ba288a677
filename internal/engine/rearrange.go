package engine

import (
	"errors"
	"slices"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// ErrOutdated refuses a layout that was not made from the newest one.
var ErrOutdated = errors.New("the layout has just been changed by someone else")

// change is a layout that takes effect once every region has finished the tick after.
type change struct {
	layout grid.Layout
	after  world.Tick
	// done is nil but on the node that proposed it.
	done func(first world.Tick, err error)
}

// Propose asks for a new layout, whose version must be the next. A region whose block stays the same is
// left alone. Only the leader may ask. Unless Propose fails, done is called once, with the layout's
// first tick or why there is none. It is called by whoever drives the engine, and must not block.
func (m *Engine) Propose(layout grid.Layout, done func(first world.Tick, err error)) error {
	if err := layout.Check(m.rules.Grid.Cells); err != nil {
		return err
	}
	return m.propose(func(err error) { done(0, err) }, func(first *Runner) {
		if !first.top.leads || layout.Version != m.Layout().Version+1 || m.change.Load() != nil {
			done(0, ErrOutdated)
		} else {
			m.change.Store(&change{layout, first.horizon(), done})
		}
	})
}

// halted reports whether the runner has finished its last tick under this layout.
func (s *Runner) halted() bool {
	c := s.engine.change.Load()
	return c != nil && s.frame.Tick == c.after
}

// betweenLayouts reports that every runner waits for the next layout.
func (m *Engine) betweenLayouts() bool {
	c := m.change.Load()
	return c != nil && m.Tick() == c.after
}

// Rearrange puts the agreed layout in force, if every runner is waiting for it, and reports
// whether it did. Run and Step call it; so must anyone who drives runners, when none is Ready.
// In a cluster it first trades regions with the other nodes, and reports false until all have come.
func (m *Engine) Rearrange() bool {
	c, old := m.change.Load(), m.topology.Load()
	// Until the last tick is settled, other nodes need this one to pass on its rounds.
	if c == nil || m.Tick() != c.after || m.Settled() != c.after {
		return false
	}
	if m.moving == nil {
		m.moving = m.dissolve(old, m.newTopology(c.layout, c.after+1))
	}
	if m.remote != nil && !m.remote.unpack(m.moving) {
		return false
	}
	move, top := m.moving, m.moving.top
	m.moving = nil
	for tick := top.first; tick < top.first+m.rules.FarTicks && m.remote == nil; tick++ {
		move.farEntries = old.farLog.AppendDue(move.farEntries, tick)
	}
	for _, i := range top.local {
		block := top.whole.Blocks[i]
		s := old.runner(block.ID)
		if s == nil {
			s = newRunner(m)
		}
		// A node that joins starts anew even in a vacant block, to learn who is online.
		if s.region != nil && s.Block() == block && top.keeps(block) && old.layout.Has(m.Node()) {
			s.region.Rewire(top.whole, i)
		} else {
			s.host(m.program.NewRegion(top.whole, i, top.first, m.options.Now))
			move.fill(s, i)
		}
		top.runners = append(top.runners, s)
	}
	top.runners[0].region.Inherit(move.leftovers)
	m.install(top, move.farEntries)
	m.change.Store(nil)
	m.reroute(old, top)
	m.offerSteps(top)
	if m.options.Rearranged != nil {
		m.options.Rearranged(c.layout, top.first)
	}
	if m.remote != nil {
		m.remote.resume(top)
	}
	if move.report(); c.done != nil {
		c.done(top.first, nil)
	}
	return true
}

// dissolve takes apart the regions that the next topology lacks, and sends other nodes their parts.
func (m *Engine) dissolve(old, next *topology) *move {
	for _, s := range old.runners {
		s.commands.run(s, m.options.Now())
	}
	move := m.newMove(next)
	if old.layout.Has(m.Node()) {
		move.common.Online, move.common.Shared = old.runners[0].frame.Online(), old.runners[0].region.Backlog().Shared
	}
	for _, s := range old.runners {
		if !next.keeps(s.Block()) {
			move.takeRegion(s)
		}
	}
	if m.remote != nil {
		m.remote.pack(old, move)
	} else {
		move.farEntries = old.farLog.AppendMissed(nil, next.first)
	}
	return move
}

// reroute closes the runners that are left over, and takes what was waiting to enter the world
// to where it now belongs.
func (m *Engine) reroute(old, top *topology) {
	var waiting tickio.Input
	for _, s := range old.runners {
		if !slices.Contains(top.runners, s) {
			s.commands.close(s)
		} else {
			s.commands.run(s, m.options.Now())
		}
		in := &s.input
		waiting.Joins = slices.Concat(waiting.Joins, in.Joins, s.strays)
		waiting.Replies, waiting.Visits = append(waiting.Replies, in.Replies...), append(waiting.Visits, in.Visits...)
		s.strays = nil
		in.Reset()
	}
	for _, join := range waiting.Joins {
		if index := m.indexUnder(top, join.Row); top.at[index] != nil {
			in := &top.at[index].input
			in.Joins = append(in.Joins, join)
		} else {
			m.remote.sendJoin(top.whole.Blocks[index].Node, join)
		}
	}
	if m.resubmit(top, waiting.Replies); !top.layout.Has(m.Node()) {
		m.handOver(top)
	}
	for _, s := range top.runners {
		s.input.Visits = slices.Clone(waiting.Visits) // only the entity's owner runs one
	}
}

// handOver forwards the pending work of a node that has left the layout.
func (m *Engine) handOver(top *topology) {
	m.remote.retry()
	m.proposals.close(top.runners[0])
	m.forwardBarriers(top)
}
