package cmd

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/transport"
)

func configCommand(app *cli.App) *cobra.Command {
	c := &cobra.Command{
		Use:     "config",
		Short:   "Print a configuration file, or check one",
		Example: fmt.Sprintf("  %[1]s config print > world.toml\n  %[1]s config check world.toml", app.Name),
		// Without these, cobra answers a mistyped subcommand with the help and success.
		Args: cli.NoArguments, RunE: func(c *cobra.Command, _ []string) error { return c.Help() },
	}
	c.AddCommand(configPrintCommand(app), configCheckCommand(app))
	return c
}

func configPrintCommand(app *cli.App) *cobra.Command {
	c := &cobra.Command{
		Use:   "print",
		Short: "Print a commented configuration file",
		Long: "Print every key with its meaning and the value that \"serve\" would use: the\n" +
			"default, unless --config or a WORLDMESH_ variable sets it. Secrets are left out.",
		Example: fmt.Sprintf("  %[1]s config print > world.toml\n  %[1]s config print --config world.toml --json", app.Name),
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("\"config print\" takes only flags; to read a file, write --config %s", args[0])
			}
			return nil
		},
		RunE: func(c *cobra.Command, _ []string) error {
			setup, err := app.Load(c)
			if err != nil {
				return err
			}
			if cli.JSON(c) {
				return cli.PrintJSON(c, config.Values(setup.Config, setup.Game))
			}
			return config.Print(c.OutOrStdout(), setup.Config, setup.Game)
		},
	}
	cli.AddConfigFlag(c)
	return c
}

func configCheckCommand(app *cli.App) *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE",
		Short: "Check a configuration file without starting a server",
		Long: "Check a file as \"serve\" would read it, WORLDMESH_ variables included: its keys\n" +
			"and values, the game's own rules, the layout, and the certificate and its key.\n" +
			"It writes nothing and connects to nothing.",
		Example: fmt.Sprintf("  %s config check world.toml", app.Name),
		Args:    cli.OneArgument("one file", "world.toml"),
		RunE: func(c *cobra.Command, args []string) error {
			file := args[0]
			setup, err := app.LoadFrom(config.Sources{File: file, Env: os.Environ()})
			if err != nil {
				return err
			}
			if err := checkServable(setup); err != nil {
				return fmt.Errorf("%s: %w", file, err)
			}
			if cli.JSON(c) {
				return cli.PrintJSON(c, map[string]any{"file": file, "valid": true})
			}
			_, err = fmt.Fprintf(c.OutOrStdout(), "%s is valid.\n", cli.Printable(file))
			return err
		},
	}
}

// checkServable finds what would stop a server although every key has a possible value.
func checkServable(setup *cli.Setup) error {
	settings := setup.Config.Settings()
	if _, err := setup.Compile(settings); err != nil {
		return err
	}
	if columns, rows, err := config.ParseRegions(setup.Config.World.Regions); err == nil {
		if _, err := grid.Even(settings.Grid.Cells, columns, rows); err != nil {
			return fmt.Errorf("world.regions: %w", err)
		}
	}
	return transport.CheckCertificate(setup.Config.Server.CertFile, setup.Config.Server.KeyFile)
}
