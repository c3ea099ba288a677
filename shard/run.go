package shard

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
)

// Options say which game [Run] serves, and how. Only Name and Define are required. Do not change
// what they point at while Run runs.
type Options struct {
	// Name is the game's. Saved characters carry it, so keep it.
	Name string
	// Define declares the game's kinds, messages and phases.
	Define func(g *region.Game) error
	// GameConfig, if not nil, points at a struct with the game's default settings, like the Config of
	// a cmd.App. Run fills it from the [game] section before it calls Define.
	GameConfig any
	// WorldSize is the width, depth and height of the world, unless the configuration says otherwise.
	// Zero is flat ground of 24,000 by 24,000 units.
	WorldSize region.Vec3
	// Page, if not nil, is the game's own web page, which the admin address serves at /play/.
	Page fs.FS

	// ConfigFile is a TOML file, as for "serve --config".
	ConfigFile string
	// Env overrides ConfigFile with its WORLDMESH_SECTION_KEY variables. Pass os.Environ() to read
	// the process's own, as "serve" does.
	Env []string
	// Settings override both, by key, such as "server.listen": "127.0.0.1:0". Values are written as
	// in the environment.
	Settings map[string]string
	// These are the flags of "serve" with the same names. Each is meant for one start: an error that
	// names --accept-loss, for example, asks for AcceptLoss.
	Fresh, Resize, AcceptLoss, NewSecret, Rename bool
	// Record, if not empty, is a new file to record the run in, for "replay".
	Record string

	// Log takes the server's log, and nil means slog.Default(). The [log] section does not apply.
	// The server waits for the handler, so use one that does not block.
	Log *slog.Logger
	// Ready, if not nil, is called once players can join, on a goroutine of its own.
	Ready func(Addresses)
}

// Addresses say where a running server is, with the real ports where the configuration has port 0.
// They are a plain value.
type Addresses struct {
	// Players is the HOST:PORT that clients dial, and CertificateSHA256 the hash that they pin.
	Players, CertificateSHA256 string
	// Admin is the HTTP HOST:PORT of the live map, the metrics and the admin API.
	Admin string
}

// Run serves a game until ctx ends. It then moves its players and regions to the other nodes of the
// cluster, or saves the world if there are none, and returns nil once that is done. It also returns
// nil when the "drain" command has emptied this node.
//
// It returns an error if the server cannot start, cannot save, or loses its world to another process.
// Signals and the garbage collector's settings are left to the caller.
func Run(ctx context.Context, options Options) error {
	if options.Name == "" || options.Define == nil {
		return errors.New("shard.Run needs a game: set Options.Name and Options.Define")
	}
	game := options.GameConfig
	if game == nil {
		game = &struct{}{}
	}
	cfg, err := options.load(game)
	if err != nil {
		return err
	}
	program, err := tickio.Compile(options.Name, cfg.Settings(), options.Define)
	if err != nil {
		return err
	}
	extras := launch.Extras{Page: options.Page, Record: options.Record, Game: game}
	return launch.Run(ctx, cfg, program, cmp.Or(options.Log, slog.Default()), extras, func(_ context.Context, s launch.Server) {
		if status := s.Status(); options.Ready != nil {
			// A Ready that blocks must not hold up the last save.
			go options.Ready(Addresses{Players: status.Address, CertificateSHA256: status.CertificateSHA256, Admin: s.AdminAddr().String()})
		}
	})
}

func (o *Options) load(game any) (config.Config, error) {
	sources := config.Sources{File: o.ConfigFile, Env: o.Env, WorldSize: o.WorldSize}
	for _, key := range slices.Sorted(maps.Keys(o.Settings)) {
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: o.Settings[key], Flag: "Options.Settings"})
	}
	cfg, err := config.Load(sources, game)
	store := &cfg.Store
	store.Fresh, store.Resize, store.AcceptLoss, store.NewSecret, store.Rename = o.Fresh, o.Resize, o.AcceptLoss, o.NewSecret, o.Rename
	return cfg, err
}
