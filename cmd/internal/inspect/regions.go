package inspect

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/cli"
)

// shownSteps is how many steps of the layout's history go under the map.
const shownSteps = 6

func regionsCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "regions",
		Short: "Draw the layout and list each region's load, or change the layout",
		Long: "Draw the layout to scale, and list what each region holds and how busy it is.\n\n" +
			"Load is the mean of a region's last 256 ticks as a part of the tick's period:\nat 100% the region fills a core.",
		Example: "\n--admin 10.0.0.5:7780 --json",
		Args: func(c *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("%q has no command %q: use changes, merge, pin, split or unpin", c.CommandPath(), args[0])
			}
			return nil
		},
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			regions, err := client.Regions(c.Context())
			if err != nil {
				return err
			}
			if cli.JSON(c) {
				return cli.PrintJSON(c, regions)
			}
			layout, err := client.Layout(c.Context())
			if err != nil {
				return err
			}
			p := newPage(c)
			p.regionTable(regions)
			p.line("")
			p.layout(regions)
			p.line("")
			p.changes(&layout, shownSteps)
			return p.print(c)
		}),
	}
	c.AddCommand(append(orderCommands(), changesCommand())...)
	return c
}

func (p *page) regionTable(regions []adminapi.Region) {
	rows := [][]any{{"ID", "NODE", "CELLS", "TICK", "ENTITIES", "PLAYERS", "GHOSTS", "P99 MS", "LOAD"}}
	var all adminapi.Region
	for _, r := range regions {
		rows = append(rows, []any{r.ID, r.Node, r.Cells, r.Tick, r.Entities, r.Players, r.Ghosts, fmt.Sprintf("%.2f", r.TickMsP99), percent(r.Load)})
		if r.Pinned {
			rows[len(rows)-1] = append(rows[len(rows)-1], "pinned")
		}
		all.Cells += r.Cells
		all.Entities += r.Entities
		all.Players += r.Players
		all.Ghosts += r.Ghosts
		all.Load += r.Load
	}
	if len(regions) > 1 {
		rows = append(rows, []any{"all", "", all.Cells, "", all.Entities, all.Players, all.Ghosts, "", percent(all.Load)})
	}
	p.table(rows)
}

func percent(load float64) string {
	if load < 0.0995 {
		return fmt.Sprintf("%.1f%%", 100*load)
	}
	return fmt.Sprintf("%.0f%%", 100*load)
}
