package inspect

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
)

func auditCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "audit",
		Short: "Check that every entity has exactly one owner",
		Long: "Check each space at one tick, without pausing it: every entity has one\n" +
			"owner, their number agrees with a separate ledger of spawns and despawns, and\n" +
			"every ghost equals its owner. Exits with 1 on a violation.",
		Example: "\n--json",
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			result, err := client.Audit(c.Context())
			if err := report(c, result, err, func(p *page) { p.audit(&result) }); err != nil {
				return err
			}
			if n := result.Violations(); n > 0 {
				return fmt.Errorf("the audit found %s at tick %d; this is a bug in the server, so please report it with the output above",
					count(n, "violation", "violations"), result.Tick)
			}
			if n := len(result.Unchecked); n > 0 {
				return fmt.Errorf(`%s could not be checked; "spaces" shows which are running`, count(n, "space", "spaces"))
			}
			return nil
		}),
	}
}

func (p *page) audit(r *audit.Result) {
	p.table([][]any{
		{"TICK", "ENTITIES", "PLAYERS", "IN TRANSIT", "GHOSTS", "DUPLICATES", "LOST", "STALE GHOSTS"},
		{r.Tick, r.Entities, r.Players, r.InTransit, r.Ghosts, r.Duplicates, r.Lost, r.StaleGhosts},
	})
	p.line("")
	for _, problem := range r.Problems {
		p.line("%s", p.paint(red, cli.Printable(problem)))
	}
	for _, why := range r.Unchecked {
		p.line("%s", p.paint(yellow, "Not checked: "+cli.Printable(why)))
	}
	if r.Spaces > 0 {
		p.line("Checked %s, each at a tick of its own.", count(r.Spaces, "space", "spaces"))
	}
	if r.Violations()+len(r.Unchecked) == 0 {
		p.line("%s every entity has one owner, and every ghost equals it.", p.paint(green, "Clean:"))
	}
}
