package engine

import (
	"context"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Run gives each runner a goroutine, paced by clock or as fast as they go if that is nil.
// When ctx ends they all stop on one tick, run the commands that are still queued, and Run returns.
// After that the regions can still be read. While the layout has other nodes, only leaving it or
// Abandon stops them.
func (m *Engine) Run(ctx context.Context, clock *Clock) {
	if m.remote != nil {
		m.remote.clock.Store(clock)
	}
	for !m.over() {
		m.runRunners(ctx, clock, 0)
	}
	for _, s := range m.Runners() {
		s.commands.close(s)
	}
	m.proposals.close(m.Runners()[0])
}

func (m *Engine) isInstance() bool { return m.rules.Space.Instance != "" }

func (m *Engine) over() bool {
	last := world.Tick(m.last.Load())
	return last != 0 && m.Tick() >= last || m.abandoned.Load() || !m.Layout().Has(m.Node()) && m.change.Load() == nil
}

// Abandon makes Run return without waiting for other nodes. The regions are then of no further use.
func (m *Engine) Abandon() {
	m.abandoned.Store(true)
	for _, s := range m.Runners() {
		s.wake()
	}
}

// Abandoned reports that Abandon has been called.
func (m *Engine) Abandoned() bool { return m.abandoned.Load() }

// RunTicks is Run without a clock for that many ticks, after which the world can go on.
func (m *Engine) RunTicks(ticks int) {
	for until := m.Tick() + world.Tick(ticks); m.Tick() < until; {
		m.runRunners(context.Background(), nil, until)
	}
}

// runRunners runs one layout until it changes, the world stops, or the tick until is done.
func (m *Engine) runRunners(ctx context.Context, clock *Clock, until world.Tick) {
	helpers := runtime.GOMAXPROCS(0) - 1
	if m.isInstance() { // a node has a thousand, and they keep its cores busy between them
		helpers = 0
	}
	m.pool = make(chan *Runner, helpers)
	labels := map[*Runner]context.Context{}
	for _, s := range m.Runners() {
		labels[s] = s.label()
	}
	var runners, pool sync.WaitGroup
	for worker := 1; worker <= helpers; worker++ {
		pool.Go(func() {
			for s := range m.pool {
				pprof.SetGoroutineLabels(labels[s])
				s.takeJobs(worker)
			}
		})
	}
	for _, s := range m.Runners() {
		if missing := 1 + helpers - len(s.replication.workers); missing > 0 {
			s.replication.workers = append(s.replication.workers, make([]*replication.Worker, missing)...)
		}
		runners.Go(func() {
			pprof.SetGoroutineLabels(labels[s])
			s.run(ctx, clock, until)
		})
	}
	runners.Wait()
	close(m.pool)
	pool.Wait()
	m.pool = nil
	for !m.abandoned.Load() && !m.Rearrange() && m.betweenLayouts() {
		<-m.Runners()[0].wakeup
	}
}

func (s *Runner) run(ctx context.Context, clock *Clock, until world.Tick) {
	for !s.halted() {
		last := world.Tick(s.engine.last.Load())
		if last == 0 && s.place == 0 && ctx.Err() != nil && len(s.engine.Needs()) == 1 {
			last = s.horizon()
			s.engine.last.Store(uint64(last))
		}
		if last != 0 && s.Tick() == last || until != 0 && s.Tick() == until {
			return
		}
		if !s.waitUntilReady() {
			return
		}
		paced := clock != nil && last == 0
		if paced {
			s.report.Late = clock.wait(s.Tick() + 1)
		}
		if s.Begin(); !s.waitUntilReady() {
			return
		}
		s.Finish()
		if paced {
			clock.finished(s)
		}
	}
}

// Needs returns the nodes that tick, and after them those that have been told that they will.
func (m *Engine) Needs() []grid.NodeID {
	c := m.change.Load() // first, since it is cleared only once its layout is in force
	nodes := slices.Clone(m.Layout().Members())
	for i := 0; c != nil && i < len(c.layout.Nodes); i++ {
		if node := c.layout.Nodes[i]; !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// waitUntilReady reports false if the engine has been abandoned.
func (s *Runner) waitUntilReady() bool {
	for !s.engine.abandoned.Load() {
		if s.Ready() {
			return true
		}
		<-s.wakeup
	}
	return false
}
