package scale

import (
	"math"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
)

type stride struct{ Yaw float64 }

func compileWalkers(t *testing.T, settings world.Settings) tickio.Program {
	t.Helper()
	program, err := tickio.Compile("walkers", settings, func(g *region.Game) error {
		kind := region.NewKind[struct{}](g, "walker", region.KindOptions{})
		kind.Avatar(region.AvatarHooks[struct{}]{})
		walk := region.NewInput[stride](g, "walk")
		kind.Each(g.Phase("walk"), func(c *region.Ctx, _ *struct{}) {
			for s := range walk.Received(c) {
				c.Pos = c.Pos.Add(geom.Heading(s.Yaw).Scale(60))
			}
		})
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestPlayersKeepTheirDensityInAnUnevenWorld(t *testing.T) {
	const players = 75
	for name, stretch := range map[string]func(*world.Settings) []geom.Box{"corner": Corner, "towns": Towns} {
		settings := config.Default().Workload(players)
		settings.Period, settings.ViewDistance = 100*time.Millisecond, 1200 // fewer ticks, and less in view
		options := Options{
			Program: compileWalkers(t, settings), Players: players, Pattern: bot.Roam, Cores: []int{1}, Ticks: 4, Rounds: 2,
			NewBrain: func() bot.Brain { return bot.Func(func(t *bot.Turn) { t.Hold("walk", stride{t.Heading}) }) },
			Progress: func(string, ...any) {}, Uneven: &Uneven{Towns: stretch(&settings), MinCells: 2},
		}
		options.Uneven.Program = compileWalkers(t, settings)
		result, err := Measure(t.Context(), options)
		if err != nil || len(result.Runs) != 1 || len(result.Even) != 1 || result.Runs[0].Settling == nil {
			t.Fatalf("%s: %+v, %v", name, result, err)
		}
		// Small towns have more edge, where a player sees fewer.
		if uneven, even := result.Runs[0].VisibleMean, result.Even[0].VisibleMean; math.Abs(uneven/even-1) > 0.25 {
			t.Errorf("%s has %.1f in view, and the ordinary world %.1f", name, uneven, even)
		}
	}
}
