package cmd_test

import (
	"os"

	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/tools/bot"
)

type Config struct {
	Speed float64 `above:"0" max:"900" doc:"How fast players walk, in units per second."`
}

type Walk struct{ Yaw float64 }

func define(g *region.Game, config Config) error {
	walkers, walks := region.NewKind[struct{}](g, "walker", region.KindOptions{}), region.NewInput[Walk](g, "walk")
	walkers.Avatar(region.AvatarHooks[struct{}]{})
	stride := config.Speed * g.World().Period.Seconds()
	walkers.Each(g.Phase("walk"), func(c *region.Ctx, _ *struct{}) {
		for in := range walks.Received(c) {
			c.Pos = c.Pos.Add(geom.Heading(in.Yaw).Scale(stride))
		}
	})
	return nil
}

// A whole game, which here checks its configuration. With "serve" it would run the world.
func Example() {
	defer func(args []string) { os.Args = args }(os.Args)
	os.Args = []string{"stroll", "config", "check", "testdata/stroll.toml"}

	cmd.Main(cmd.App[Config]{
		Name:     "stroll",
		Summary:  "Walk about",
		Defaults: Config{Speed: 600},
		Define:   define,
		Bot: func(Config) bot.Brain {
			return bot.Func(func(t *bot.Turn) { t.Hold("walk", Walk{t.Heading}) })
		},
	})
	// Output: testdata/stroll.toml is valid.
}
