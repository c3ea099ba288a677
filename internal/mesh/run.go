package mesh

import (
	"context"
	"runtime"
	"sync"

	"github.com/worldmesh/worldmesh/internal/view"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Run gives each station a goroutine, paced by clock or as fast as they go if that is nil.
// When ctx ends they all stop on one tick, run the commands that are still queued, and Run returns.
// After that the regions can still be read.
func (m *Mesh) Run(ctx context.Context, clock *Clock) {
	for m.last.Load() == 0 || m.Tick() < world.Tick(m.last.Load()) {
		m.runStations(ctx, clock, 0)
	}
	for _, s := range m.Stations() {
		s.commands.close(s)
	}
	m.proposals.close(m.Stations()[0])
}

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
	var stations, crew sync.WaitGroup
	for worker := 1; worker <= helpers; worker++ {
		crew.Go(func() {
			for s := range m.crew {
				s.takeJobs(worker)
			}
		})
	}
	for _, s := range m.Stations() {
		if missing := 1 + helpers - len(s.replication.workers); missing > 0 {
			s.replication.workers = append(s.replication.workers, make([]*view.Worker, missing)...)
		}
		stations.Go(func() { s.run(ctx, clock, until) })
	}
	stations.Wait()
	close(m.crew)
	crew.Wait()
	m.crew = nil
	m.Rearrange()
}

func (s *Station) run(ctx context.Context, clock *Clock, until world.Tick) {
	for !s.halted() {
		last := world.Tick(s.mesh.last.Load())
		if last == 0 && s.index == 0 && ctx.Err() != nil {
			last = s.horizon()
			s.mesh.last.Store(uint64(last))
		}
		if last != 0 && s.Tick() == last || until != 0 && s.Tick() == until {
			return
		}
		s.waitUntilReady()
		paced := clock != nil && last == 0
		if paced {
			s.report.Late = clock.wait(s.Tick() + 1)
		}
		s.Begin()
		s.waitUntilReady()
		s.Finish()
		if paced {
			clock.finished(s)
		}
	}
}

func (s *Station) waitUntilReady() {
	for !s.Ready() {
		<-s.bell
	}
}
