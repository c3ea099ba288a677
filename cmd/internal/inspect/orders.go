package inspect

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

func splitCommand() *cobra.Command {
	var axis string
	var at int32
	c := orderCommand("split ID", "Cut a region in two, and pin both parts", "3\n3 --axis x --at=-2", adminapi.PathSplit,
		func(c *cobra.Command, order *adminapi.Order) {
			if order.Axis = axis; c.Flags().Changed("at") {
				order.At = &at
			}
		})
	c.Flags().StringVar(&axis, "axis", "", "cut along a line of constant `x|y` (default: across the longer side)")
	c.Flags().Int32Var(&at, "at", 0, "the first `cell` after the cut, counted from the world's centre (default: the middle)")
	return c
}

func orderCommands() []*cobra.Command {
	return []*cobra.Command{
		splitCommand(),
		orderCommand("merge A B", "Merge region B into region A, and pin that", "3 4", adminapi.PathMerge, nil),
		orderCommand("pin ID", "Keep the automatic layout from changing a region", "3", adminapi.PathPin, nil),
		orderCommand("unpin ID", "Let the automatic layout change a region again", "3", adminapi.PathUnpin, nil),
	}
}

// orderCommand makes a command that takes the regions that use names, and sends them to path.
func orderCommand(use, short, example, path string, complete func(*cobra.Command, *adminapi.Order)) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: example, Args: cobra.ArbitraryArgs,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, args []string) error {
			if wanted := strings.Count(use, " "); len(args) != wanted {
				return fmt.Errorf("give %s, as in \"%s %s\"", count(wanted, "region's id", "regions' ids"), c.CommandPath(), strings.Split(example, "\n")[0])
			}
			var ids [2]*grid.RegionID
			for i, arg := range args {
				id, err := strconv.ParseUint(strings.TrimPrefix(arg, "#"), 10, 32)
				if err != nil {
					return fmt.Errorf(`%q is not a region's id; "regions" lists them`, arg)
				}
				ids[i] = new(grid.RegionID(id))
			}
			order := adminapi.Order{Region: ids[0], Other: ids[1]}
			if complete != nil {
				complete(c, &order)
			}
			outcome, err := client.Order(c.Context(), path, order)
			return report(c, outcome, err, func(p *page) { p.outcome(*order.Region, &outcome) })
		}),
	}
}

func (p *page) outcome(id grid.RegionID, o *adminapi.Outcome) {
	touched := []grid.RegionID{id}
	if o.Change != nil {
		for _, step := range o.Change.Steps {
			p.line("Tick %d: %s.", o.Change.Tick, cli.Printable(step.What))
			touched = slices.DeleteFunc(slices.Clone(step.Regions), func(id grid.RegionID) bool { return !slices.Contains(o.Pins, id) })
		}
	}
	for _, id := range touched {
		if slices.Contains(o.Pins, id) {
			p.line(`Region %d is pinned: it stays as it is until "regions unpin %[1]d".`, id)
		} else {
			p.line("Region %d is not pinned.", id)
		}
	}
	if !o.Automatic {
		p.line("This server's layout is fixed, so pins have no effect.")
	}
}
