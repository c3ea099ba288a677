package regiontest_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// ending is a test that keeps its errors, and whose end can be brought about.
type ending struct {
	testing.TB
	errors string
	end    func()
}

func (e *ending) Cleanup(end func())                { e.end = end }
func (e *ending) Errorf(format string, args ...any) { e.errors += fmt.Sprintf(format, args...) }

func TestAGameThatAReplayWouldChangeFailsItsTest(t *testing.T) {
	type counter struct{ N int32 }
	for step, want := range []string{"", "tick 4 comes out differently"} {
		test, global := &ending{TB: t}, int32(0)
		w := regiontest.New(test, func(g *region.Game) error {
			players := region.NewKind[counter](g, "player", region.KindOptions{})
			players.Avatar(region.AvatarHooks[counter]{})
			players.Each(g.Phase("count"), func(c *region.Ctx, own *counter) {
				if c.Tick() >= 4 {
					global += int32(step)
				}
				own.N += global
			})
			return nil
		}, regiontest.Options{})
		ann := w.Join("ann")
		w.Step(2)
		regiontest.As(w, ann.ID, func(_ *region.Ctx, own *counter) { own.N = 7 })
		w.Step(5)
		if test.end(); !strings.Contains(test.errors, want) || want == "" && test.errors != "" {
			t.Errorf("with a step of %d: %q", step, test.errors)
		}
	}
}
