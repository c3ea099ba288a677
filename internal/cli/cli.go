// Package cli has what the commands of the command line share: the game that they are for, their
// common flags, and how they print.
package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// Package tools sets these in its init, so that it exports nothing with internal types.
var (
	// ToolCommands returns "bots", "sim", "replay" and "bench". The code is in tools/tools.go.
	ToolCommands func(app *App) []*cobra.Command
	// PlayBots plays bots in a server until ctx ends, for "serve --bots". The code is in tools/bots.go.
	PlayBots func(ctx context.Context, setup *Setup, admin *adminapi.Client, players int) error
)

// App is a cmd.App with the type of its configuration erased. Any goroutine may use it.
type App struct {
	Name string
	// WorldSize has the defaults of world.width, depth and height, where it is not zero.
	WorldSize region.Vec3
	// Defaults returns a pointer to a new copy of the game's default configuration.
	Defaults func() any
	// Define and Bot take such a pointer.
	Define func(g *region.Game, config any) error
	Bot    func(config any) bot.Brain
	// Page is the game's own web page, or nil.
	Page fs.FS

	// loaded is for Redact.
	loaded atomic.Pointer[Setup]
}

// Setup is an App with its configuration loaded. Any goroutine may read it.
type Setup struct {
	Config config.Config
	// Game points at the [game] section.
	Game any
	app  *App
}

// configKey is the annotation that ties a flag to a key of the configuration.
const configKey = "config-key"

// AddConfigFlag adds --config, which Load reads.
func AddConfigFlag(c *cobra.Command) {
	c.Flags().String("config", "", "TOML `file` to read (see \"config print\")")
}

// AddKeyFlag adds a flag that overrides a key of the configuration, if it is given.
func AddKeyFlag(c *cobra.Command, name, key, shownDefault, usage string) {
	c.Flags().String(name, shownDefault, usage)
	c.Flags().Lookup(name).Annotations = map[string][]string{configKey: {key}}
}

// Load reads the configuration from --config, the environment and the flags of AddKeyFlag.
func (a *App) Load(c *cobra.Command) (*Setup, error) {
	sources := config.Sources{Env: os.Environ()}
	if file := c.Flags().Lookup("config"); file != nil {
		if sources.File = file.Value.String(); file.Changed && sources.File == "" {
			return nil, errors.New("--config is empty; name a file, or leave the flag out to use the defaults")
		}
	}
	c.Flags().Visit(func(f *pflag.Flag) {
		if key := f.Annotations[configKey]; key != nil {
			sources.Overrides = append(sources.Overrides, config.Override{Key: key[0], Value: f.Value.String(), Flag: "--" + f.Name})
		}
	})
	return a.LoadFrom(sources)
}

// LoadFrom reads the configuration from sources.
func (a *App) LoadFrom(sources config.Sources) (*Setup, error) {
	s := &Setup{Game: a.Defaults(), app: a}
	var err error
	sources.WorldSize = a.WorldSize
	if s.Config, err = config.Load(sources, s.Game); err != nil {
		return nil, err
	}
	a.loaded.Store(s)
	return s, nil
}

// Compile defines the game for a world. settings usually start from Config.Settings.
func (s *Setup) Compile(settings world.Settings) (tickio.Program, error) {
	return tickio.Compile(s.app.Name, settings, func(g *region.Game) error { return s.app.Define(g, s.Game) })
}

// NewBrain returns the brain of one more bot.
func (s *Setup) NewBrain() bot.Brain { return s.app.Bot(s.Game) }

// JSON reports whether the user asked for JSON. Every command has that flag.
func JSON(c *cobra.Command) bool {
	on, _ := c.Flags().GetBool("json")
	return on
}
