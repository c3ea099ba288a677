package engine_test

import (
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

func TestALoneNodeAnswersABarrierQueryOnTheFirstTickThatNoRegionHasFinished(t *testing.T) {
	for _, drift := range []bool{false, true} {
		m := newEngine(t, 12, 1, engine.Options{CommandQueue: 64})
		var seen []world.Tick
		m.OnBarrier("tick", func([]byte, grid.Layout, int) (engine.Command, func(), error) {
			return func(s *engine.Runner) { seen = append(seen, s.Tick()) }, func() {}, nil
		})
		runners := m.Runners()
		advance := func(runners []*engine.Runner) {
			for _, s := range runners {
				if s.Ready() && s.Begun() {
					s.Finish()
				} else if s.Ready() {
					s.Begin()
				}
			}
		}
		m.Step()
		const enough = 100
		for i := 0; drift && i < enough; i++ {
			advance(runners[1:])
		}
		ahead := runners[len(runners)-1].Tick()
		if drift != (ahead > runners[0].Tick()) {
			t.Fatalf("the first region is at tick %d and the last at %d", runners[0].Tick(), ahead)
		}
		must(t, m.Barrier("tick", nil))
		for range enough {
			advance(runners)
		}
		if want := slices.Repeat([]world.Tick{ahead + 1}, len(runners)); !slices.Equal(seen, want) {
			t.Errorf("the regions have answered on the ticks %v, want %v", seen, want)
		}
	}
}
