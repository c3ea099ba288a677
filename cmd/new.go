package cmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/scaffold"
	"github.com/worldmesh/worldmesh/internal/cli"
)

func newCommand(app *cli.App) *cobra.Command {
	var from string
	c := &cobra.Command{
		Use:   "new DIR",
		Short: "Make a small game of your own",
		Long: "Make a Go module in DIR with a small game, a test, a bot and a page on which to play it.\n" +
			"The game is named after the folder, and depends on a clone of worldmesh.",
		Example: fmt.Sprintf("  %[1]s new ../mygame\n  %[1]s new mygame --from ~/src/worldmesh", app.Name),
		Args:    cli.OneArgument("folder", "mygame"),
		RunE: func(c *cobra.Command, args []string) error {
			game, err := scaffold.Make(args[0], from)
			if err != nil {
				return err
			} else if cli.JSON(c) {
				return cli.PrintJSON(c, game)
			}
			_, err = fmt.Fprintf(c.OutOrStdout(), "Made the game %s. To play it, with a new build whenever you save:\n\n  go run -C \"%s\" . dev --bots 10\n",
				game.Name, cli.Printable(args[0]))
			return err
		},
	}
	c.Flags().StringVar(&from, "from", "", "the `folder` of the clone of worldmesh to depend on (default: the one that you are in, or that this was built from)")
	return c
}
