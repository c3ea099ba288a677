package region_test

import (
	"fmt"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type runner struct {
	Tagged int32 `mesh:"all,saved"`
}

type run struct{ X, Y float32 }

// tag is a whole game: players run about, and tag whoever they touch.
func tag(g *region.Game) error {
	runners := region.NewKind[runner](g, "runner", region.KindOptions{})
	runners.Avatar(region.AvatarHooks[runner]{})
	runs, touch := region.NewInput[run](g, "run"), region.NewEvent[struct{}](g, "touch")

	runners.Each(g.Phase("run"), func(c *region.Ctx, _ *runner) {
		for in := range runs.Received(c) {
			c.Pos = c.Pos.Add(region.Vec3{X: float64(in.X), Y: float64(in.Y)}.Limit(20))
			if other, ok := c.Nearest(c.Pos, 5, nil); ok {
				touch.Send(c, other.ID, struct{}{})
			}
		}
	})
	region.OnEvent(runners, touch, func(_ *region.Ctx, self *runner, _ region.ID, _ struct{}) { self.Tagged++ })
	return nil
}

// The two players start in different regions, which the game never learns.
func Example() {
	w := regiontest.New(new(testing.T), tag, regiontest.Options{}) // a test passes its own t
	ada, bo := w.JoinAt("ada", region.Vec3{X: -200}), w.JoinAt("bo", region.Vec3{X: 200})
	ada.Hold("run", run{X: 20})
	w.Step(30)
	fmt.Println("times that ada saw bo tagged:", ada.View.Entity(bo.ID).Int("Tagged"))
	// Output: times that ada saw bo tagged: 1
}
