package mesh

import (
	"context"
	"fmt"
	"runtime/pprof"
	"sync"

	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/view"
)

// RegionLabel is the pprof label that has the region's id, in decimal, on every goroutine that
// works for one.
const RegionLabel = "region"

// activities are where a station's goroutines say which game code they are in.
type activities struct {
	mu      sync.Mutex
	region  *core.Activity
	filters []*core.Activity
}

// Running returns an item for each region of this node that is in game code. Equal items from two
// calls mean that the region has not finished that entity's turn in between.
func (m *Mesh) Running() []core.Running {
	var all []core.Running
	for _, s := range m.Stations() {
		if running, ok := s.running(); ok {
			running.Region = s.Block().ID
			all = append(all, running)
		}
	}
	return all
}

func (s *Station) running() (core.Running, bool) {
	a := &s.activities
	a.mu.Lock()
	defer a.mu.Unlock()
	running, ok := a.region.Read(s.mesh.rules)
	for i := 0; !ok && i < len(a.filters); i++ {
		running, ok = a.filters[i].Read(s.mesh.rules)
	}
	return running, ok
}

func (a *activities) setRegion(region core.Region) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.region = region.Activity()
}

// newWorker returns a worker whose filters Running knows of.
func (s *Station) newWorker() *view.Worker {
	w, a := view.NewWorker(s.mesh.rules), &s.activities
	a.mu.Lock()
	defer a.mu.Unlock()
	a.filters = append(a.filters, &w.Activity)
	return w
}

func (s *Station) label() context.Context {
	return pprof.WithLabels(context.Background(), pprof.Labels(RegionLabel, fmt.Sprint(s.Block().ID)))
}
