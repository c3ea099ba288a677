package inspect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/cli"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
)

func entityCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "entity ID",
		Short: "Show an entity's state, owner, ghosts, viewers and recent handoffs",
		Long: "Show an entity as it was at the end of one tick: its state, the region that owns\n" +
			"it, the regions that hold a ghost, the players who see it, and its handoffs.\n\n" +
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
	if len(e.Fields) > 0 {
		rows := [][]any{{"FIELD", "SENT TO", "SAVED", "VALUE"}}
		for i := range e.Fields {
			f, saved := &e.Fields[i], "no"
			if f.IsSaved {
				saved = "yes"
			}
			rows = append(rows, []any{f.Name, cmp.Or(string(f.Audience), "nobody"), saved, value(&f.Type, e.State[f.Name])})
		}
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
	if player := e.BelongsTo; player != nil {
		rows = append(rows, []any{"Belongs to", cmp.Or(player.Name, player.ID.String())})
	}
	return append(rows,
		[]any{position, vector(e.Body.Pos)}, []any{"Velocity", vector(e.Body.Vel)},
		[]any{"Yaw", fmt.Sprintf("%s (%.0f°)", number(e.Body.Yaw), e.Body.Yaw*180/math.Pi)})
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

func vector(v [3]float64) string { return number(v[0]) + ", " + number(v[1]) + ", " + number(v[2]) }

// number keeps three decimals, or three digits of what would otherwise pass for zero.
func number(v float64) string {
	switch {
	case v == 0:
		return "0"
	case math.Abs(v) < 0.001:
		return strconv.FormatFloat(v, 'g', 3, 64)
	}
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(v, 'f', 3, 64), "0"), ".")
}

// value writes a field on one line, with the parts of a struct in the order of their declaration.
func value(t *schema.Type, v any) string {
	var parts []string
	switch v := v.(type) {
	case map[string]any:
		for i := range t.Fields {
			f := &t.Fields[i]
			parts = append(parts, f.Name+": "+value(&f.Type, v[f.Name]))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	case []any:
		for _, item := range v {
			parts = append(parts, value(cmp.Or(t.Elem, t), item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case json.Number:
		return numeric(t.Base, v)
	case string:
		if t.Base != schema.ID {
			return strconv.Quote(v)
		} else if v == world.ID(0).String() {
			return "none"
		}
	}
	return fmt.Sprint(v)
}

func numeric(base schema.Base, v json.Number) string {
	f, _ := v.Float64() // the decoder has checked it
	switch {
	case base == schema.Float:
		return number(f)
	case base == schema.Timer && f == 0:
		return "stopped"
	case base == schema.Timer:
		return count(int(f), "tick left", "ticks left")
	}
	return v.String()
}
