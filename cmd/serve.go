package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/dev"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	_ "github.com/worldmesh/worldmesh/shard" // sets launch.Start
)

func serveCommand(app *cli.App) *cobra.Command {
	var workload, bots int
	var fresh, resize, acceptLoss, newSecret, rename, ownStore bool
	c := &cobra.Command{
		Use:   "serve",
		Short: "Run the world",
		Long: "Run the world until it is interrupted, and then save it. The next start carries on from there.\n\n" +
			"Flags override the environment (WORLDMESH_SECTION_KEY), which overrides --config.",
		Example: fmt.Sprintf("  %[1]s serve --bots 50\n  %[1]s serve --config world.toml --redis redis://127.0.0.1:6379\n"+
			"  %[1]s serve --redis redis://127.0.0.1:6379 --node a --peer 127.0.0.1:7790", app.Name),
		Args: cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			if min(workload, bots) < 0 || max(workload, bots) > cli.MostPlayers {
				return fmt.Errorf("--workload and --bots count players: give 0 or more, up to %d", cli.MostPlayers)
			}
			if record := c.Flags().Lookup("record"); record.Changed && record.Value.String() == "" {
				return errors.New("--record is empty; name a file, or leave the flag out")
			}
			setup, err := app.Load(c)
			if err != nil {
				return err
			}
			store := &setup.Config.Store
			store.Fresh, store.Resize, store.AcceptLoss, store.NewSecret, store.Rename = fresh, resize, acceptLoss, newSecret, rename
			if ownStore {
				store.Redis, setup.Config.Cluster.Peer = "", ""
			}
			return serve(c, setup, app.Page, workload, bots)
		},
	}
	defaults := config.Default()
	cli.AddConfigFlag(c)
	cli.AddKeyFlag(c, "listen", "server.listen", defaults.Server.Listen, "UDP and TCP `HOST:PORT` for players")
	cli.AddKeyFlag(c, "public-address", "server.public_address", "", "the `HOST:PORT` that players are told, if not that of --listen")
	cli.AddKeyFlag(c, "admin", "admin.listen", defaults.Admin.Listen, "`HOST:PORT` for the command line and metrics")
	cli.AddKeyFlag(c, "data", "store.data", defaults.Store.Data, "`folder` for the embedded store, the certificate and the login secret")
	cli.AddKeyFlag(c, "redis", "store.redis", "", "keep sessions and characters in the Redis at this `URL`")
	cli.AddKeyFlag(c, "regions", "world.regions", "", "a fixed layout of `CxR` regions (default: the layout follows the load)")
	cli.AddKeyFlag(c, "node", "cluster.node", "", "this node's `name` in a cluster (default: the machine's)")
	cli.AddKeyFlag(c, "peer", "cluster.peer", "", "join the cluster on that Redis, and take links from its nodes on this UDP `HOST:PORT`")
	c.Flags().IntVar(&workload, "workload", 0, "size the world for `N` players of the standard workload, with no monsters")
	c.Flags().BoolVar(&fresh, "fresh", false, "start a new world in place of the saved one, and keep the characters")
	c.Flags().BoolVar(&resize, "resize", false, "load a saved world that has entities outside the configured size, and move them to its edge")
	c.Flags().BoolVar(&acceptLoss, "accept-loss", false, "go on with a store that has lost writes or part of its files, although items may be lost or doubled")
	c.Flags().BoolVar(&newSecret, "new-secret", false, "accept a login secret that differs from the one that this world was last served with")
	c.Flags().BoolVar(&rename, "rename", false, "give the saved world the configured world.name, which ends the login tokens made for the old one")
	c.Flags().BoolVar(&ownStore, "own-store", false, "for \"bench net\": run alone on the embedded store, whatever is configured")
	c.Flags().Lookup("own-store").Hidden = true
	c.Flags().Bool(dev.Flag, false, "for \"dev\": report to it, and stop when standard input ends")
	c.Flags().Lookup(dev.Flag).Hidden = true
	c.Flags().String("record", "", "record the run in this new `file`, for \"replay\"")
	c.Flags().IntVar(&bots, "bots", 0, "let `N` bots play")
	return c
}

// gcPercent is below Go's 100, since the heap is mostly connections that live long: a small share
// of it holds seconds of garbage.
const gcPercent = 40

func serve(c *cobra.Command, setup *cli.Setup, page fs.FS, workload, bots int) error {
	settings := setup.Config.Settings()
	if workload > 0 {
		settings = setup.Config.Workload(workload)
	}
	program, err := setup.Compile(settings)
	if err != nil {
		return err
	}
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	log, stderr := openLog(c, setup.Config.Log)
	ctx, stop := stopOnSignals(c.Context(), log, stderr)
	defer stop()
	if underDev(c) {
		go func() { _, _ = io.Copy(io.Discard, c.InOrStdin()); stop() }()
	}
	record, _ := c.Flags().GetString("record")
	extras := launch.Extras{Page: page, Record: record, Game: setup.Game, LogDropped: stderr.Dropped}
	return launch.Run(ctx, setup.Config, program, log, extras, func(ctx context.Context, server launch.Server) {
		status, admin := server.Status(), server.AdminAddr().String()
		go func() { // since nobody may be reading
			if err := announce(c, setup.Config, status, admin); err != nil {
				log.Warn("the server runs, but cannot say so on standard output", "admin", admin, "error", err)
			}
		}()
		if bots > 0 {
			err := cli.PlayBots(ctx, setup, adminapi.NewClient(admin, setup.Config.Admin.Token).WithData(setup.Config.Store.Data), bots)
			if err != nil && !errors.Is(err, context.Canceled) {
				log.Error("the bots have stopped", "error", err)
			}
		}
	})
}
