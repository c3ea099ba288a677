package inspect

import (
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

func changesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "changes",
		Short:   "List the recent changes of layout, and why they were made",
		Example: "\n--json",
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			layout, err := client.Layout(c.Context())
			return report(c, layout.Changes, err, func(p *page) { p.changes(&layout, 0) })
		}),
	}
}

// changes lists the last steps, oldest first, or all of them if limit is zero.
func (p *page) changes(layout *adminapi.Layout, limit int) {
	mode := "The layout is fixed"
	if layout.Automatic {
		mode = "The layout follows the load"
	}
	var lines []string
	for _, change := range layout.Changes {
		for _, step := range change.Steps {
			when := p.paint(dim, fmt.Sprintf("%s %10d", change.Time.Local().Format(time.TimeOnly), change.Tick))
			lines = append(lines, fmt.Sprintf("%s  %s: %s", when, cli.Printable(step.What), cli.Printable(step.Why)))
		}
	}
	switch {
	case len(lines) == 0:
		p.line("%s, and has not changed.", mode)
	case limit > 0 && len(lines) > limit:
		p.line(`%s. Its last changes ("regions changes" has more):`, mode)
		lines = slices.Delete(lines, 0, len(lines)-limit)
	default:
		p.line("%s. Its recent changes:", mode)
	}
	for _, line := range lines {
		p.line("%s", line)
	}
}
