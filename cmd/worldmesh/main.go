// Command worldmesh is the world server with the reference game. A game of your own needs no more
// of a main function than this.
package main

import (
	"github.com/worldmesh/worldmesh/cmd"
	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/play"
)

func main() {
	cmd.Main(cmd.App[game.Config]{
		Name:      "worldmesh",
		Summary:   "One seamless game world, simulated on every core",
		Defaults:  game.Defaults(),
		WorldSize: game.WorldSize(),
		Define:    game.Define,
		Bot:       game.NewBot,
		Page:      play.Page(),
	})
}
