package inspect

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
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
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			world, err := client.Overview(c.Context())
			return report(c, world.Regions, err, func(p *page) {
				p.regionTable(world.Regions)
				p.line("")
				p.layout(world.Regions)
				p.line("")
				if world.Nodes[0].Answering {
					p.changes(&world.Layout, shownSteps)
				} else {
					p.line("The leader, which knows the pins and the changes of layout, is not answering.")
				}
				p.spaceTotals(&world)
			})
		}),
	}
	c.AddCommand(append(orderCommands(), changesCommand())...)
	return c
}

func (p *page) regionTable(regions []adminapi.Region) {
	rows := [][]any{{"ID", "NODE", "CELLS", "TICK", "ENTITIES", "PLAYERS", "GHOSTS", "P99 MS", "LOAD"}}
	var all adminapi.Region
	for _, r := range regions {
		all.Cells += r.Cells
		if r.Silent {
			rows = append(rows, []any{r.ID, r.Node, r.Cells, "-", "-", "-", "-", "-", "-", notAnswering})
			continue
		}
		rows = append(rows, []any{r.ID, r.Node, r.Cells, r.Tick, r.Entities, r.Players, r.Ghosts, fmt.Sprintf("%.2f", r.TickMsP99), chart.Percent(r.Load)})
		if r.Pinned {
			rows[len(rows)-1] = append(rows[len(rows)-1], "pinned")
		}
		all.Entities += r.Entities
		all.Players += r.Players
		all.Ghosts += r.Ghosts
		all.Load += r.Load
	}
	if len(regions) > 1 {
		rows = append(rows, []any{"all", "", all.Cells, "", all.Entities, all.Players, all.Ghosts, "", chart.Percent(all.Load)})
	}
	p.table(rows)
}
