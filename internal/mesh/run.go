package mesh

import (
	"context"
	"runtime"
	"runtime/pprof"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/view"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Run gives each station a goroutine, paced by clock or as fast as they go if that is nil.
// When ctx ends they all stop on one tick, run the commands that are still queued, and Run returns.
// After that the regions can still be read. While the layout has other nodes, only leaving it or
// Abandon stops them.
func (m *Mesh) Run(ctx context.Context, clock *Clock) {
	if m.port != nil {
		m.port.clock.Store(clock)
	}
	for !m.over() {
		m.runStations(ctx, clock, 0)
	}
	for _, s := range m.Stations() {
		s.commands.close(s)
	}
	m.proposals.close(m.Stations()[0])
}

func (m *Mesh) over() bool {
	last := world.Tick(m.last.Load())
	return last != 0 && m.Tick() >= last || m.abandoned.Load() || !m.Layout().Has(m.Node()) && m.change.Load() == nil
}

// Abandon makes Run return without waiting for other nodes. The regions are then of no further use.
func (m *Mesh) Abandon() {
	m.abandoned.Store(true)
	for _, s := range m.Stations() {
		s.ring()
	}
}

// Abandoned reports that Abandon has been called.
func (m *Mesh) Abandoned() bool { return m.abandoned.Load() }

// RunTicks is Run without a clock for that many ticks, after which the world can go on.
func (m *Mesh) RunTicks(ticks int) {
	for until := m.Tick() + world.Tick(ticks); m.Tick() < until; {
		m.runStations(context.Background(), nil, until)
	}
}

// runStations runs one layout until it changes, the world stops, or the tick until is done.
func (m *Mesh) runStations(ctx context.Context, clock *Clock, until world.Tick) {
	helpers := runtime.GOMAXPROCS(0) - 1
	m.crew = make(chan *Station, helpers)
	labels := map[*Station]context.Context{}
	for _, s := range m.Stations() {
		labels[s] = s.label()
	}
	var stations, crew sync.WaitGroup
	for worker := 1; worker <= helpers; worker++ {
		crew.Go(func() {
			for s := range m.crew {
				pprof.SetGoroutineLabels(labels[s])
				s.takeJobs(worker)
			}
		})
	}
	for _, s := range m.Stations() {
		if missing := 1 + helpers - len(s.replication.workers); missing > 0 {
			s.replication.workers = append(s.replication.workers, make([]*view.Worker, missing)...)
		}
		stations.Go(func() {
			pprof.SetGoroutineLabels(labels[s])
			s.run(ctx, clock, until)
		})
	}
	stations.Wait()
	close(m.crew)
	crew.Wait()
	m.crew = nil
	for !m.abandoned.Load() && !m.Rearrange() && m.moving != nil {
		<-m.Stations()[0].bell
	}
}

func (s *Station) run(ctx context.Context, clock *Clock, until world.Tick) {
	for !s.halted() {
		last := world.Tick(s.mesh.last.Load())
		if last == 0 && s.place == 0 && ctx.Err() != nil && len(s.mesh.Needs()) == 1 {
			last = s.horizon()
			s.mesh.last.Store(uint64(last))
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
func (m *Mesh) Needs() []space.NodeID {
	c := m.change.Load() // first, since it is cleared only once its layout is in force
	nodes := slices.Clone(m.Layout().Members())
	for i := 0; c != nil && i < len(c.layout.Nodes); i++ {
		if node := c.layout.Nodes[i]; !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// waitUntilReady reports false if the mesh has been abandoned.
func (s *Station) waitUntilReady() bool {
	for !s.mesh.abandoned.Load() {
		if s.Ready() {
			return true
		}
		<-s.bell
	}
	return false
}
