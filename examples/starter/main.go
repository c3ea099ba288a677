// Command starter is a small game on worldmesh: players walk about and collect coins.
package main

import (
	"embed"
	"io/fs"
	"time"

	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// Config is the [game] section of the configuration.
type Config struct {
	Speed   float64       `above:"0" doc:"How fast a player walks, in units a second."`
	Coins   int           `min:"0" doc:"How many coins a new world has."`
	Respawn time.Duration `above:"0s" doc:"How soon a coin is back after it was taken."`
}

var defaults = Config{Speed: 600, Coins: 300, Respawn: 10 * time.Second}

//go:embed page
var files embed.FS

func main() {
	page, _ := fs.Sub(files, "page") // only an invalid name fails
	cmd.Main(cmd.App[Config]{
		Name:      "starter",
		Summary:   "Collect coins",
		Defaults:  defaults,
		WorldSize: region.Vec3{X: 12_000, Y: 12_000},
		Define:    define,
		Bot:       func(Config) bot.Brain { return bot.Func(think) },
		Page:      page,
	})
}
