package inspect

import (
	"cmp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/cmd/internal/inspect/chart"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

func spacesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "spaces",
		Short: "List the maps and instances, with their nodes, players and load",
		Long: "List the maps and the instances of the whole cluster. A load of 100% fills one\n" +
			"core. To look into one, give --space NAME or NAME/INSTANCE to top, regions,\nhandoffs, entities or audit.",
		Example: "\n--json",
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			spaces, err := client.Spaces(c.Context())
			return report(c, spaces, err, func(p *page) {
				rows := [][]any{{"SPACE", "INSTANCE", "NODES", "TICK", "ENTITIES", "PLAYERS", "LOAD"}}
				for _, s := range spaces {
					if instance := cmp.Or(s.Instance, "-"); len(s.Nodes) == 0 {
						rows = append(rows, []any{s.Space, instance, "-", "-", "-", "-", "-", "not running"})
					} else {
						rows = append(rows, []any{s.Space, instance, strings.Join(s.Nodes, ","), s.Tick, s.Entities, s.Players, chart.Percent(s.Load)})
					}
				}
				p.table(rows)
			})
		}),
	}
}

// inSpace gives a command, and those under it, the flag --space. without is what it is about otherwise.
func inSpace(c *cobra.Command, without string) *cobra.Command {
	adminapi.AddSpaceFlag(c, without)
	for _, sub := range c.Commands() {
		inSpace(sub, without)
	}
	return c
}

// spaceTotals adds nothing for a game that has only the main space.
func (p *page) spaceTotals(world *adminapi.Overview) {
	if len(world.Spaces) == 0 {
		return
	}
	p.line("\nThese are the regions of %s. --space shows those of another:\n", cli.Printable(world.Space))
	rows := [][]any{{"SPACE", "INSTANCES", "ENTITIES", "PLAYERS", "LOAD"}}
	for _, s := range world.Spaces {
		rows = append(rows, []any{s.Space, s.Instances, s.Entities, s.Players, chart.Percent(s.Load)})
	}
	p.table(rows)
}
