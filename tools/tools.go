// Package tools holds the commands that exercise a game: bots, the simulator and the benchmarks.
//
//   - To get them for a game, call cmd.Main.
//   - To say what its bots do, use package bot.
package tools

import (
	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
)

func init() { cli.ToolCommands, cli.PlayBots = commands, playBots }

func commands(app *cli.App) []*cobra.Command {
	bench := &cobra.Command{
		Use: "bench", Short: "Measure the server on the standard workload", Example: "  " + app.Name + " bench scale",
		Args: cli.NoArguments, RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	bench.AddCommand(benchScaleCommand(app), benchNetCommand(app), benchEchoCommand())
	return []*cobra.Command{withProfile(botsCommand(app)), simCommand(app), replayCommand(app), bench}
}
