package engine_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// A dog runs through sleepers that all lie in halos. Those that it wakes do nothing, and go back to sleep.
func TestSleepersAreNotGhostedIndexedOrHashedAgain(t *testing.T) {
	const sleepers, ticks = 2000, 40
	settings, turns := config.Default().Settings(), 0
	program, err := tickio.Compile("test", settings, func(g *region.Game) error {
		region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
		dogs, cats := region.NewKind[struct{}](g, "dog", region.KindOptions{Wakes: true}), region.NewKind[struct{}](g, "cat", region.KindOptions{Rewind: true})
		phase := g.Phase("all")
		dogs.Each(phase, func(c *region.Ctx, _ *struct{}) { c.Pos.X += 40 })
		cats.Each(phase, func(c *region.Ctx, _ *struct{}) { turns++; c.Sleep(100) })
		g.OnStart(func(c *region.Ctx) {
			dogs.Spawn(c, region.Body{Pos: region.Vec3{X: -1000}}, struct{}{})
			for i := range sleepers {
				cats.Spawn(c, region.Body{Pos: region.Vec3{X: float64(2*i - sleepers)}}, struct{}{})
			}
		})
		return nil
	})
	testkit.Must(t, err)
	ghosted := 0
	options := engine.Options{CommandQueue: 16, Tamper: func(b *border.Batch) { ghosted += b.Ghosts.Len() }}
	options.Layout, err = grid.Even(settings.Grid.Cells, 2, 2)
	testkit.Must(t, err)
	m := engine.New(program, options)
	for range 12 {
		m.Step()
	}
	turns, ghosted = 0, 0
	for range ticks {
		m.Step()
		changed, asleep, inFrames := 0, 0, 0
		for _, s := range m.Runners() {
			f := s.Region().Frame()
			for range f.ChangedFrom(f.Tick) {
				changed++
			}
			if asleep, inFrames = asleep+f.AsleepCount(), inFrames+f.OwnedCount()+f.GhostCount(); len(f.Awake()) != 1 {
				t.Fatalf("tick %d: a region has indexed %d entities", f.Tick, len(f.Awake()))
			}
		}
		if changed > 2 || asleep != sleepers || inFrames != 4*(sleepers+1) { // a handoff changes the dog in two regions
			t.Fatalf("tick %d: %d entities have changed, %d sleep, and the frames have %d", m.Tick(), changed, asleep, inFrames)
		}
	}
	if turns != 101*ticks || ghosted > 3*ticks {
		t.Errorf("the sleepers had %d turns, and %d ghosts were sent", turns, ghosted)
	}
}
