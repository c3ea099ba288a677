package inspect

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/cli"
)

func regionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "regions",
		Short: "Draw the layout and list each region's load",
		Long: "Draw the layout to scale, and list what each region holds and how busy it is.\n\n" +
			"Load is the mean of a region's last 256 ticks as a part of the tick's period:\nat 100% the region fills a core.",
		Example: "\n--admin 10.0.0.5:7780 --json",
		Args:    noArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			regions, err := client.Regions(c.Context())
			if err != nil {
				return err
			}
			if cli.JSON(c) {
				return cli.PrintJSON(c, regions)
			}
			p := newPage(c)
			p.regionTable(regions)
			p.line("")
			p.layout(regions)
			return p.print(c)
		}),
	}
}

func (p *page) regionTable(regions []adminapi.Region) {
	rows := [][]any{{"ID", "NODE", "CELLS", "TICK", "ENTITIES", "PLAYERS", "GHOSTS", "P99 MS", "LOAD"}}
	var all adminapi.Region
	for _, r := range regions {
		rows = append(rows, []any{r.ID, r.Node, r.Cells, r.Tick, r.Entities, r.Players, r.Ghosts, fmt.Sprintf("%.2f", r.TickMsP99), percent(r.Load)})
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
