package bot_test

import (
	"fmt"
	"strings"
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

func ExamplePilot() {
	w := regiontest.New(new(testing.T), stroll, regiontest.Options{}) // a test passes its own t
	player := w.JoinAt("bot", region.Vec3{X: 500, Y: 500})
	pilot := bot.NewPilot(follow, bot.Border, 1, player.View)
	for range 600 {
		if err := pilot.Step(); err != nil {
			fmt.Println(err)
		}
		w.Step(1)
	}
	fmt.Println("it keeps crossing borders:", w.Handoffs(player.ID) > 5)
	// Output: it keeps crossing borders: true
}

func TestACrowdGathersWithinView(t *testing.T) {
	w := regiontest.New(t, stroll, regiontest.Options{})
	var players []*regiontest.Player
	var pilots []*bot.Pilot
	for i := range uint64(6) {
		players = append(players, w.Join(fmt.Sprint("bot", i)))
		pilots = append(pilots, bot.NewPilot(follow, bot.Crowd, i, players[i].View))
	}
	for range 1500 {
		for _, pilot := range pilots {
			if err := pilot.Step(); err != nil {
				t.Fatal(err)
			}
		}
		w.Step(1)
	}
	for _, p := range players {
		if apart := p.View.Body().Pos.Dist(players[0].View.Body().Pos); apart > 2*p.View.ViewDistance() {
			t.Errorf("%s is %.0f units from the first bot", p.View.Player(), apart)
		}
	}
}

func TestMistakesAreReportedByName(t *testing.T) {
	w := regiontest.New(t, stroll, regiontest.Options{})
	player := w.Join("bot")
	w.Step(1)
	err := bot.NewPilot(bot.Func(func(t *bot.Turn) { t.Send("fly", nil) }), bot.Roam, 1, player.View).Step()
	if err == nil || !strings.Contains(err.Error(), `no input "fly"`) {
		t.Errorf("an unknown input gave %v", err)
	}
	if err := new(bot.Pattern).UnmarshalText([]byte("spiral")); err == nil || !strings.Contains(err.Error(), "use roam, border or crowd") {
		t.Errorf("an unknown pattern gave %v", err)
	}
}
