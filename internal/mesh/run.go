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
// It may be called once.
func (m *Mesh) Run(ctx context.Context, clock *Clock) {
	helpers := runtime.GOMAXPROCS(0) - 1
	m.crew = make(chan *Station, helpers)
	for _, s := range m.stations {
		s.replication.workers = append(s.replication.workers, make([]*view.Worker, helpers)...)
	}
	var stations, crew sync.WaitGroup
	for worker := 1; worker <= helpers; worker++ {
		crew.Go(func() {
			for s := range m.crew {
				s.takeJobs(worker)
			}
		})
	}
	if clock != nil {
		clock.start()
	}
	for _, s := range m.stations {
		stations.Go(func() { s.run(ctx, clock) })
	}
	stations.Wait()
	close(m.crew)
	crew.Wait()
}

func (s *Station) run(ctx context.Context, clock *Clock) {
	defer s.close()
	for {
		s.waitUntilReady()
		last := world.Tick(s.mesh.last.Load())
		if last == 0 && s.index == 0 && ctx.Err() != nil {
			last = s.horizon()
			s.mesh.last.Store(uint64(last))
		}
		if last != 0 && s.Tick() == last {
			return
		}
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
