package inspect

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/fieldtable"
	"github.com/worldmesh/worldmesh/internal/world"
)

func entityCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "entity ID",
		Short: "Show an entity's state, owner, ghosts, viewers and recent handoffs",
		Long: "Show an entity as it was at the end of one tick: its state and components, the\n" +
			"region that owns it, the regions that hold a ghost, the players who see it, and\n" +
			"its handoffs.\n\n" +
			"ID is 16 hexadecimal digits, as \"handoffs\" prints it, or a player's name.",
		Example: "alice\n9f3c0a17d2b45e68 --json",
		Args:    cli.OneArgument("one id or player's name", "alice"),
		RunE: withClient(func(c *cobra.Command, client *adminapi.Client, args []string) error {
			e, err := client.Entity(c.Context(), args[0])
			return report(c, e, err, func(p *page) { p.entity(&e) })
		}),
	}
}

func (p *page) entity(e *adminapi.Entity) {
	title := fmt.Sprintf("%s %s at tick %d", e.Kind, e.ID, e.Tick)
	if e.Player != "" {
		title = e.Player + ": " + title
	}
	p.line("%s\n", p.paint(bold, cli.Printable(title)))
	if e.Namesake != 0 {
		p.line("A player has this id as their name. That player is entity %s.\n", e.Namesake)
	}
	p.table(facts(e))
	if rows := fieldtable.Rows(&e.GameData); rows != nil {
		p.line("")
		p.table(rows)
	}
	p.line("")
	if len(e.Handoffs) == 0 {
		p.line("No recent handoffs.")
		return
	}
	p.handoffHeading()
	for i := range e.Handoffs {
		p.handoff(&e.Handoffs[i])
	}
}

func facts(e *adminapi.Entity) [][]any {
	owner, position := "", "Position"
	if t := e.Transit; t != nil {
		owner, position = fmt.Sprintf("none: in transit from region %d to region %d, due on tick %d", t.From, t.To, t.Arrives), "Destination"
	} else if e.Owner != nil {
		owner = fmt.Sprintf("region %d on %s", *e.Owner, e.Node)
	}
	var ghosts, viewers []string
	for _, region := range e.Ghosts {
		ghosts = append(ghosts, fmt.Sprint("region ", region))
	}
	for _, viewer := range e.Viewers {
		viewers = append(viewers, cmp.Or(viewer.Name, viewer.ID.String()))
	}
	rows := [][]any{{"Owner", owner}, {"Epoch", e.Epoch}, {"Ghosts", list(ghosts)}, {"Viewers", list(viewers)}}
	if e.Space != world.MainSpace {
		rows = append(rows, []any{"Space", e.Space})
	}
	if e.Asleep {
		rows = append(rows, []any{"Asleep", "yes"})
	}
	if player := e.BelongsTo; player != nil {
		rows = append(rows, []any{"Belongs to", cmp.Or(player.Name, player.ID.String())})
	}
	return append(rows,
		[]any{position, vector(e.Body.Pos)}, []any{"Velocity", vector(e.Body.Vel)},
		[]any{"Yaw", fmt.Sprintf("%s (%.0f°)", fieldtable.Number(e.Body.Yaw), e.Body.Yaw*180/math.Pi)})
}

// list names as many items as fit on a line, and counts the rest.
func list(items []string) string {
	const room = 50
	for n, width := 0, 0; n < len(items); n++ {
		if width += len(items[n]) + 2; n > 0 && width > room {
			return fmt.Sprintf("%s and %d more", strings.Join(items[:n], ", "), len(items)-n)
		}
	}
	return cmp.Or(strings.Join(items, ", "), "none")
}

func vector(v [3]float64) string {
	return fieldtable.Number(v[0]) + ", " + fieldtable.Number(v[1]) + ", " + fieldtable.Number(v[2])
}
