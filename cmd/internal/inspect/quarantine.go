package inspect

import (
	"cmp"
	"time"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/node/quarantine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/fieldtable"
)

const exampleID = "9f3c0a17d2b45e68"

var oneQuarantined = cli.OneArgument("one id or player's name", exampleID)

func quarantineCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "quarantine",
		Short: "List, release or discard entities whose game code did not return",
		Long: "List the entities whose game code did not return. The world goes on without\n" +
			"them, and keeps them until they are released or discarded.",
		Example: "\n--json",
		Args:    cli.NoArguments,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, _ []string) error {
			all, err := client.Quarantine(c.Context(), "")
			return report(c, all, err, func(p *page) { p.quarantine(all) })
		}),
	}
	c.AddCommand(&cobra.Command{
		Use: "show ID", Short: "Show where an entity's code was, and its state and components", Example: exampleID + "\nalice", Args: oneQuarantined,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, args []string) error {
			found, err := client.Quarantine(c.Context(), args[0])
			return report(c, found, err, func(p *page) {
				for i := range found {
					p.quarantined(&found[i])
				}
			})
		}),
	},
		verdictCommand("release ID", "Put an entity back in play, or let a player log in again", adminapi.PathRelease),
		verdictCommand("discard ID", "Despawn an entity that is in quarantine, for good", adminapi.PathDiscard))
	return c
}

func verdictCommand(use, short, path string) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short, Example: exampleID, Args: oneQuarantined,
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, args []string) error {
			closed, err := client.Decide(c.Context(), path, args[0])
			return report(c, closed, err, func(p *page) {
				for _, q := range closed {
					p.line("The %s %s is %s.", cli.Printable(string(q.Subject)), q.ID, cli.Printable(string(q.Verdict)))
				}
			})
		}),
	}
}

func (p *page) quarantine(all []adminapi.Quarantined) {
	if len(all) == 0 {
		p.line("Nothing is in quarantine.")
		return
	}
	rows := [][]any{{"ID", "KIND", "PLAYER", "PHASE", "SINCE"}}
	for _, q := range all {
		rows = append(rows, []any{q.ID, cmp.Or(q.Kind, "-"), cmp.Or(q.Player, "-"), q.Phase, q.Time.Format(time.RFC3339)})
	}
	p.table(rows)
	p.line("\n\"quarantine show ID\" has the line of code and the entity's state.")
}

var quarantineEffects = map[quarantine.Subject]string{
	quarantine.Entity: "it is out of play",
	quarantine.Avatar: "the player is logged out, and cannot log in",
	quarantine.Filter: "nobody sees it, and the player sees nothing of its kind",
	quarantine.Hook:   "that call is skipped",
}

func (p *page) quarantined(q *adminapi.Quarantined) {
	p.line("%s\n", p.paint(bold, cli.Printable(cmp.Or(q.Kind, string(q.Subject))+" "+q.ID.String())))
	rows := [][]any{
		{"Effect", quarantineEffects[q.Subject]}, {"Phase", q.Phase}, {"At", q.At}, {"Tick", q.Tick}, {"Node", q.Node}, {"Since", q.Time.Format(time.RFC3339)},
	}
	if q.Player != "" {
		rows = append(rows, []any{"Player", q.Player})
	}
	if q.Entity == nil {
		p.table(rows)
		return
	}
	p.table(append(rows, []any{"Position", vector(q.Entity.Body.Pos)}))
	if fields := fieldtable.Rows(&q.Entity.GameData); fields != nil {
		p.line("")
		p.table(fields)
	}
}
