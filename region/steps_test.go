package region_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type landmark struct{ Name string }

// withLandmarks has a step for each name, which panics after its spawn if it is the broken one.
func withLandmarks(broken string, names ...string) func(*region.Game) error {
	return declaring(func(g *region.Game, _ *region.Kind[struct{}]) {
		landmarks := region.NewKind[landmark](g, "landmark", region.KindOptions{})
		for _, name := range names {
			g.Once(name, func(c *region.Ctx) {
				landmarks.Spawn(c, region.Body{Pos: region.Vec3{X: c.Rand().Float64()*20_000 - 10_000}}, landmark{name})
				if name == broken {
					panic("no stone")
				}
			})
		}
	})
}

func wantLandmarks(t *testing.T, w *regiontest.World, want ...string) {
	t.Helper()
	w.Step(20)
	var got []string
	for _, e := range regiontest.All[landmark](w, "landmark") {
		got = append(got, e.State.Name)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the world has %q, want %q", got, want)
	}
}

func TestNamedStepRunsOnceOnAWorldThatLacksIt(t *testing.T) {
	hashes := map[uint64]bool{}
	for _, layout := range []string{"1x1", "3x5", "8x8"} {
		w := regiontest.New(t, withLandmarks("", "inn"), regiontest.Options{Settings: map[string]string{"world.regions": layout}})
		w.Step(1) // what the step has spawned is still on its way
		w = w.Restart(withLandmarks("", "forge", "inn"))
		wantLandmarks(t, w, "forge", "inn")
		// A build that lacks a step must not make the world forget it.
		w = w.Restart(withLandmarks("", "inn")).Restart(withLandmarks("", "inn", "mill", "forge"))
		wantLandmarks(t, w, "forge", "inn", "mill")
		hashes[w.Hash()] = true
	}
	if len(hashes) != 1 {
		t.Errorf("the layouts give the hashes %v", hashes)
	}
}

func TestNamedStepThatFaultsIsLeftForTheNextStart(t *testing.T) {
	var causes []string
	w := regiontest.New(t, withLandmarks("forge", "forge", "inn"), regiontest.Options{
		OnFault: func(_ region.ID, _ region.Tick, cause string) { causes = append(causes, cause) },
	})
	wantLandmarks(t, w, "inn")
	wantLandmarks(t, w.Restart(withLandmarks("", "forge", "inn")), "forge", "inn")
	if len(causes) != 1 || !strings.Contains(causes[0], `"forge"`) || !strings.Contains(causes[0], "no stone") {
		t.Errorf("the faults are %q", causes)
	}
}
