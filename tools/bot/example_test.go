package bot_test

import (
	"fmt"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/tools/bot"
)

type walk struct{ Yaw float64 }

func stroll(g *region.Game) error {
	walkers, walks := region.NewKind[struct{}](g, "walker", region.KindOptions{}), region.NewInput[walk](g, "walk")
	walkers.Avatar(region.AvatarHooks[struct{}]{})
	walkers.Each(g.Phase("walk"), func(c *region.Ctx, _ *struct{}) {
		for in := range walks.Received(c) {
			c.Pos = c.Pos.Add(geom.Heading(in.Yaw).Scale(20))
		}
	})
	return nil
}

// follow is the smallest brain: it walks where the pattern leads.
var follow = bot.Func(func(t *bot.Turn) { t.Hold("walk", walk{t.Heading}) })

// A brain can be tried without a server, in regiontest.
func Example() {
	w := regiontest.New(new(testing.T), stroll, regiontest.Options{}) // a test passes its own t
	player := w.JoinAt("bot", region.Vec3{X: 500, Y: 500})
	player.Play(follow, bot.Border)
	w.Step(600)
	fmt.Println("it keeps crossing borders:", w.Handoffs(player.ID) > 5)
	// Output: it keeps crossing borders: true
}
