package sim

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/tools/internal/diff"
)

// Comparison is how a second layout fared. It belongs to the caller of Run.
type Comparison struct {
	Regions string `json:"regions"`
	Hash    string `json:"hash"`
	// Difference is nil if the two worlds were equal on every tick.
	Difference *Difference `json:"difference"`
}

// Difference is the first place where two layouts disagree. It is a plain value.
type Difference struct {
	Tick world.Tick `json:"tick"`
	// Step is the tick's place in the run, from 1.
	Step int `json:"step"`
	// Its Entity is the one that differs, or whose message does. Its Values are those under Options.Regions and Options.Compare.
	diff.Difference
}

// compare takes the rival through the tick of m. The two run side by side, so that a difference
// is caught as it happens, also in a game that would not do the same again.
func (sim *simulator) compare(ctx context.Context, m *tickState, rival *simulator) error {
	other, err := rival.advance(ctx)
	if err != nil || other == nil || other.hash == m.hash || sim.result.Comparison.Difference != nil {
		return err
	}
	d, count := diff.Worlds(sim.rules, m.entities(), other.entities())
	if count == 0 {
		d = cmp.Or(differingMessage(sim.rules, m, other), diff.Difference{Field: "the world hash", Values: [2]string{hashText(m.hash), hashText(other.hash)}})
	}
	sim.result.Comparison.Difference = &Difference{m.tick, stepOf(m.tick), d}
	sim.result.violate(m.tick, "layouts differ", "%s%s %s: %s is %s on %s and %s on %s",
		inSpace(m.rules), d.Kind, d.Entity, d.Field, d.Values[0], sim.options.Regions, d.Values[1], sim.options.Compare)
	return nil
}

func (m *tickState) entities() diff.World {
	all := diff.World{}
	for _, h := range m.owned {
		all[h.row.Head().ID] = diff.Entity{Row: h.row, Place: diff.InWorld}
	}
	for _, h := range m.travelling {
		all[h.row.Head().ID] = diff.Entity{Row: h.row, Place: fmt.Sprint("in transit since tick ", h.since)}
	}
	return all
}

// differingMessage returns the difference in the first message in flight that has one, or the zero value.
func differingMessage(rules *world.Rules, a, b *tickState) diff.Difference {
	order := func(x, y message) int {
		return cmp.Or(x.Compare(&y.EventKey), cmp.Compare(x.stage, y.stage), cmp.Compare(x.posted, y.posted))
	}
	slices.SortFunc(a.messages, order)
	slices.SortFunc(b.messages, order)
	either := slices.Concat(a.messages, b.messages)
	slices.SortFunc(either, order)
	content := func(messages []message, wanted message) string {
		i, found := slices.BinarySearchFunc(messages, wanted, order)
		if !found {
			return "absent"
		} else if wanted.stage == receiptStage {
			return "present"
		}
		event := rules.Events[messages[i].Type]
		if event.Role == world.RoleSpawn {
			row := rules.SpawnedRow(&messages[i].Event)
			return fmt.Sprintf("%q %+v %v", event.Name, *row.Head(), rules.KindOf(row).Fields(row, 0))
		}
		return fmt.Sprintf("%q %v from %v", event.Name, event.Type.Value(messages[i].Payload, 0), messages[i].Origin)
	}
	for _, m := range either {
		if x, y := content(a.messages, m), content(b.messages, m); x != y {
			d := diff.Difference{Entity: m.Sender, Kind: "sender", Field: fmt.Sprintf("the %s to %s", m.stage, m.Target), Values: [2]string{x, y}}
			if sender := a.entities()[m.Sender]; !sender.Row.IsZero() {
				d.Kind = rules.KindOf(sender.Row).Name
			}
			return d
		}
	}
	return diff.Difference{}
}
