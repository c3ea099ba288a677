package shard_test

import (
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/region"
)

func TestNamedStepRunsOnceThroughARollingRestart(t *testing.T) {
	f := newFleet(t)
	var mu sync.Mutex
	runs := map[string]int{}
	startNode := func(name string, steps ...string) *server {
		return startBuild(t, f.settings(name), build(withGold{}, func(g *region.Game, _ *region.Kind[withGold]) {
			for _, step := range steps {
				g.Once(step, func(*region.Ctx) {
					mu.Lock()
					defer mu.Unlock()
					runs[step]++
				})
			}
		}))
	}
	wantRuns := func(s *server, want map[string]int) {
		t.Helper()
		s.passTicks(5)
		mu.Lock()
		defer mu.Unlock()
		if !maps.Equal(runs, want) {
			t.Fatalf("the steps have run %v times, want %v", runs, want)
		}
	}
	names := []string{"a", "b"}
	nodes := []*server{startNode("a", "inn"), startNode("b", "inn")}
	wantRuns(nodes[1], map[string]int{"inn": 1})
	for range 2 { // the second round changes the leader again, and has nothing new
		for i, name := range slices.Backward(names) {
			nodes[i].Stop()
			nodes[i] = startNode(name, "inn", "forge")
		}
		wantRuns(nodes[0], map[string]int{"inn": 1, "forge": 1})
	}
	nodes[0].wantNodes(names...)
	stopAll(nodes)
	last := startNode("a", "inn", "forge", "mill")
	wantRuns(last, map[string]int{"inn": 1, "forge": 1, "mill": 1})
	eventually(t, "the step is in the log", func() bool { return len(last.Log.With("mill")) == 1 })
}
