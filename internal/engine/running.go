package engine

import (
	"context"
	"fmt"
	"runtime/pprof"
	"sync"

	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// RegionLabel is the pprof label that has the region's id, in decimal, on every goroutine that
// works for one.
const RegionLabel = "region"

// Labels returns the keys and values of those goroutines' labels. They differ from an abandoned engine's.
func (m *Engine) Labels(region grid.RegionID) []string {
	return []string{RegionLabel, fmt.Sprint(region), "engine", fmt.Sprintf("%p", m)}
}

// activities are where a runner's goroutines record which game code they are in.
type activities struct {
	mu      sync.Mutex
	region  *tickio.Activity
	filters []*tickio.Activity
}

// Running returns an item for each region of this node that is in game code. Equal items from two
// calls mean that the region has not finished that entity's turn in between.
func (m *Engine) Running() []tickio.Running {
	var all []tickio.Running
	for _, s := range m.Runners() {
		if running, ok := s.running(); ok {
			running.Region = s.Block().ID
			all = append(all, running)
		}
	}
	return all
}

func (s *Runner) running() (tickio.Running, bool) {
	a := &s.activities
	a.mu.Lock()
	defer a.mu.Unlock()
	running, ok := a.region.Read(s.engine.rules)
	for i := 0; !ok && i < len(a.filters); i++ {
		running, ok = a.filters[i].Read(s.engine.rules)
	}
	return running, ok
}

func (a *activities) setRegion(region tickio.Region) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.region = region.Activity()
}

// newWorker returns a worker whose filters Running knows of.
func (s *Runner) newWorker() *replication.Worker {
	w, a := replication.NewWorker(s.engine.rules), &s.activities
	a.mu.Lock()
	defer a.mu.Unlock()
	a.filters = append(a.filters, &w.Activity)
	return w
}

func (s *Runner) label() context.Context {
	return pprof.WithLabels(context.Background(), pprof.Labels(s.engine.Labels(s.Block().ID)...))
}
