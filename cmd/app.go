package cmd

import (
	"io/fs"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// App is a game whose own settings, the [game] section of the configuration, are a Config.
//
// Config is a struct of bools, numbers, strings, durations, and arrays, slices and structs of
// those; use struct{} for none. A field's key is its name in snake case. The tags doc, min, max,
// above and oneof describe and check it, and a method "Validate() error" can check the whole.
//
// Define and Bot may be called from any goroutine, and share the Config: do not change its slices.
type App[Config any] struct {
	// Name is that of the command and of the game. Saved characters carry it, so keep it.
	Name string
	// Summary is one line for the help.
	Summary  string
	Defaults Config
	// WorldSize is the width, depth and height of the world that the game is made for, unless the
	// configuration says otherwise. Zero is flat ground of 24,000 by 24,000 units.
	WorldSize region.Vec3
	// Define declares the game's kinds, messages and phases. It may be called more than once.
	Define func(g *region.Game, config Config) error
	// Bot returns the brain of one simulated player. Without it, bots stand still.
	Bot func(config Config) bot.Brain
	// Page is the game's own web page, with an index.html at its top. If it is not nil, the admin
	// address serves it at /play/.
	Page fs.FS
}

func (app App[Config]) erase() *cli.App {
	configOf := func(pointer any) Config {
		config, _ := pointer.(*Config)
		return *config
	}
	return &cli.App{
		Name:      app.Name,
		WorldSize: app.WorldSize,
		Page:      app.Page,
		Defaults:  func() any { return new(app.Defaults) },
		Define:    func(g *region.Game, config any) error { return app.Define(g, configOf(config)) },
		Bot: func(config any) bot.Brain {
			if app.Bot == nil {
				return bot.Func(func(*bot.Turn) {})
			}
			return app.Bot(configOf(config))
		},
	}
}
