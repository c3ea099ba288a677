// Bases is a small base-building game for two factions. README.md says what each part of it shows.
package main

import (
	"time"

	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// Config is the [game] section of the configuration.
type Config struct {
	Growth time.Duration `above:"0s" doc:"How long a crop takes to ripen, whether or not the server runs."`
}

var defaults = Config{Growth: 5 * time.Second}

// game has the declarations, which all regions share.
type game struct {
	Config
	world region.World

	builders                *region.Kind[Builder]
	walls, towers, citadels *region.Kind[Building]
	crops                   *region.Kind[Crop]

	walk   *region.Input[Walk]
	orders *region.Input[Order]

	blows     *region.Event[Blow]
	reap      *region.Event[struct{}]
	harvests  *region.Event[int32]
	conquests *region.Event[region.Team]

	sky    *region.Global[Sky]
	scores *region.Global[Scores]
}

func define(g *region.Game, config Config) error {
	b := &game{Config: config, world: g.World()}
	b.blows, b.conquests = region.NewEvent[Blow](g, "blow"), region.NewEvent[region.Team](g, "conquest")
	b.reap, b.harvests = region.NewEvent[struct{}](g, "reap"), region.NewEvent[int32](g, "harvest")
	b.defineGlobals(g)
	b.defineBuildings(g)
	b.defineCrops(g)
	b.defineBuilders(g)
	return nil
}

func main() {
	cmd.Main(cmd.App[Config]{
		Name:     "bases",
		Summary:  "Build a base, and take the other faction's",
		Defaults: defaults,
		Define:   define,
		Bot:      func(Config) bot.Brain { return new(brain) },
	})
}
