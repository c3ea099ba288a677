package cmd

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

func tokenCommand(app *cli.App) *cobra.Command {
	var ttl time.Duration
	c := &cobra.Command{
		Use:   "token NAME",
		Short: "Mint a login token for a player",
		Long: "Mint the token that a player logs in with, as a game's login service would.\n\n" +
			"It needs no running server. It signs with login.secret, or else with the secret\n" +
			"in the data folder, so give it the same --config and --data as \"serve\".",
		Example: fmt.Sprintf("  %[1]s token alice\n  %[1]s token alice --config world.toml --ttl 24h", app.Name),
		Args:    cli.OneArgument("one player's name", "alice"),
		RunE:    func(c *cobra.Command, args []string) error { return printLoginToken(c, app, args[0], ttl) },
	}
	cli.AddConfigFlag(c)
	cli.AddKeyFlag(c, "data", "store.data", config.Default().Store.Data, "the server's data `folder`")
	c.Flags().DurationVar(&ttl, "ttl", time.Hour, "how long the token lasts")
	return c
}

func printLoginToken(c *cobra.Command, app *cli.App, name string, ttl time.Duration) error {
	if err := token.CheckName(name); err != nil {
		return err
	} else if ttl < time.Second {
		return fmt.Errorf("--ttl is %s, too short to log in; give a lifetime such as 1h", ttl)
	}
	setup, err := app.Load(c)
	if err != nil {
		return err
	}
	cfg := setup.Config
	if cfg.Cluster.Peer != "" && cfg.Login.Secret == "" {
		return errors.New("a cluster without login.secret keeps its key in Redis: set login.secret, or ask a node with POST /v1/token and its admin token")
	}
	_, err = os.Stat(cfg.Store.Data)
	fresh := cfg.Login.Secret == "" && errors.Is(err, fs.ErrNotExist)
	secret, err := token.LoadSecret(cfg.Login.Secret, cfg.Store.Data)
	if err != nil {
		return err
	}
	if fresh { // most likely the server runs in another folder, and would refuse the token
		cli.Progress(c, "Made the folder %q and a new secret in it. Only a server with that --data accepts this token.", cfg.Store.Data)
	}
	expires := time.Now().Add(ttl).UTC().Truncate(time.Second)
	minted, err := token.Mint(secret, cfg.World.Name, name, ttl)
	if err != nil {
		return err
	}
	if cli.JSON(c) {
		return cli.PrintJSON(c, map[string]any{"token": minted, "name": name, "world": cfg.World.Name, "expires": expires})
	}
	_, err = fmt.Fprintln(c.OutOrStdout(), minted)
	return err
}
