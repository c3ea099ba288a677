package cmd

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect"
	"github.com/worldmesh/worldmesh/internal/cli"
	_ "github.com/worldmesh/worldmesh/tools" // sets cli.ToolCommands and cli.PlayBots
)

// Main runs the command that the program's arguments name. If that fails, it prints one line and
// exits with 1. An interrupt asks the command to finish. A second one kills any command but "serve".
func Main[Config any](app App[Config]) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // so that a second signal kills
	erased := app.erase()
	c, err := newRoot(erased, app.Summary).ExecuteContextC(ctx)
	stop()
	stderr := c.ErrOrStderr()
	if flush(stderr); err != nil {
		_, _ = fmt.Fprintf(stderr, "%s: %s\n", app.Name, oneLine(erased.Redact(err.Error(), os.Args[1:])))
		flush(stderr)
		os.Exit(1)
	}
}

func oneLine(text string) string {
	lines := strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\t' })
	return cli.Printable(strings.ReplaceAll(strings.Join(lines, "; "), "?; ", "? "))
}

func newRoot(app *cli.App, summary string) *cobra.Command {
	root := &cobra.Command{
		Use: app.Name, Short: summary, Example: fmt.Sprintf("  %s serve --bots 50", app.Name),
		SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().Bool("json", false, "print JSON in place of text")
	root.SetFlagErrorFunc(func(c *cobra.Command, err error) error {
		return fmt.Errorf("%w: see \"%s --help\"", err, c.CommandPath())
	})
	root.AddCommand(serveCommand(app), configCommand(app), savesCommand(app), tokenCommand(app))
	root.AddCommand(backupCommand(app), restoreCommand(app))
	root.AddCommand(newCommand(app), devCommand(app), bindingsCommand(app))
	root.AddCommand(inspect.Commands(app)...)
	root.AddCommand(cli.ToolCommands(app)...)
	root.AddCommand(versionCommand(app))
	addCompletionCommand(root)
	return withCompletions(root)
}
