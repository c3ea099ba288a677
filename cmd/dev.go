package cmd

import (
	"fmt"
	"net"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/worldmesh/worldmesh/cmd/internal/dev"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
)

// firstStartFlags would wipe the world, accept a new loss or fail at every save if they were repeated.
var firstStartFlags = []string{"fresh", "accept-loss", "new-secret", "rename", "record"}

func devCommand(app *cli.App) *cobra.Command {
	c := &cobra.Command{
		Use:   "dev",
		Short: "Run the world, and rebuild and restart it when a source file is saved",
		Long: "Build the game in this folder and serve it. When a source, an embedded file or the configuration is saved, swap in a\n" +
			"new build: the world and its players carry on. If that does not compile or start, the last one keeps running.\n\n" +
			"The flags are those of serve. These count only for the first start: --" + strings.Join(firstStartFlags, ", --") + ".",
		Example: fmt.Sprintf("  %s dev --bots 10", app.Name),
		Args:    cli.NoArguments,
		RunE: func(c *cobra.Command, _ []string) error {
			file, _ := c.Flags().GetString("config")
			options := dev.Options{Config: file, Stdout: c.OutOrStdout(), Stderr: c.ErrOrStderr()}
			c.Flags().Visit(func(f *pflag.Flag) {
				flags := &options.Flags
				if slices.Contains(firstStartFlags, f.Name) {
					flags = &options.FirstFlags
				}
				*flags = append(*flags, "--"+f.Name+"="+f.Value.String())
			})
			return dev.Run(c.Context(), options)
		},
	}
	c.Flags().AddFlagSet(serveCommand(app).Flags())
	return c
}

func underDev(c *cobra.Command) bool {
	set, _ := c.Flags().GetBool(dev.Flag)
	return set
}

// announceToDev leaves the announcement to "dev", which shows only the first server's.
func announceToDev(c *cobra.Command, cfg config.Config, status adminapi.Status, admin string) error {
	program := "go run ."
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != info.Main.Path {
		program = "go run " + info.Path
	}
	var text strings.Builder
	stdout := c.OutOrStdout()
	c.SetOut(&text)
	_ = announceAs(c, program, status, admin) // writing to a string cannot fail
	c.SetOut(stdout)
	return cli.PrintJSON(c, dev.Ready{
		Announcement: text.String(),
		Flags:        slices.Concat(keepPort("listen", cfg.Server.Listen, status.Address), keepPort("admin", cfg.Admin.Listen, admin)),
	})
}

// keepPort returns the flag that asks for the port which the system has chosen, if it was left to choose.
func keepPort(flag, asked, got string) []string {
	host, port, _ := net.SplitHostPort(asked)
	if port != "0" {
		return nil
	}
	_, port, _ = net.SplitHostPort(got)
	return []string{"--" + flag + "=" + net.JoinHostPort(host, port)}
}
