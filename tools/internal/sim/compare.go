package sim

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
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
	// Entity is the one that differs, or whose message does.
	Entity world.ID `json:"entity"`
	Kind   string   `json:"kind"`
	Field  string   `json:"field"`
	// Values are those under Options.Regions and Options.Compare.
	Values [2]string `json:"values"`
}

// compare takes the rival through the tick of m. The two run side by side, so that a difference
// is caught as it happens, also in a game that would not do the same again.
func (s *setup) compare(ctx context.Context, m *moment, result *Result, rival *solo) error {
	other, err := rival.advance(ctx)
	if err != nil || other.hash == m.hash || result.Comparison.Difference != nil {
		return err
	}
	d := cmp.Or(differingEntity(s.rules, m, other), differingMessage(s.rules, m, other), &Difference{
		Field: "the world hash", Values: [2]string{fmt.Sprintf("%016x", m.hash), fmt.Sprintf("%016x", other.hash)},
	})
	d.Tick, d.Step, result.Comparison.Difference = m.tick, stepOf(m.tick), d
	result.violate(m.tick, "layouts differ", "%s %s: %s is %s on %s and %s on %s",
		d.Kind, d.Entity, d.Field, d.Values[0], s.options.Regions, d.Values[1], s.options.Compare)
	return nil
}

func (s *setup) concludeComparison(result *Result, rival *solo) {
	result.Comparison.Hash = rival.result.Hash
	result.add(rival.result.Violations)
	for _, problem := range rival.result.Problems {
		result.add(0, fmt.Sprintf("on %s, %s", s.options.Compare, problem))
	}
}

// being is an entity and where it is. The zero value is one that does not exist.
type being struct {
	row   world.Row
	where string
}

func beingsOf(m *moment) map[world.ID]being {
	beings := map[world.ID]being{}
	for _, h := range m.owned {
		beings[h.row.Head().ID] = being{h.row, "in the world"}
	}
	for _, h := range m.travelling {
		beings[h.row.Head().ID] = being{h.row, fmt.Sprint("in transit since tick ", h.since)}
	}
	return beings
}

// differingEntity returns the difference in the entity with the lowest id that has one, or nil.
func differingEntity(rules *world.Rules, a, b *moment) *Difference {
	inA, inB := beingsOf(a), beingsOf(b)
	either := maps.Clone(inA)
	maps.Copy(either, inB)
	for _, id := range slices.Sorted(maps.Keys(either)) {
		if field, x, y := differingField(rules, inA[id], inB[id]); field != "" {
			return &Difference{Entity: id, Kind: rules.KindOf(either[id].row).Name, Field: field, Values: [2]string{x, y}}
		}
	}
	return nil
}

func differingField(rules *world.Rules, a, b being) (field, x, y string) {
	if a.where != b.where {
		return "existence", cmp.Or(a.where, "absent"), cmp.Or(b.where, "absent")
	}
	kind, headA, headB := rules.KindOf(a.row), a.row.Head(), b.row.Head()
	if other := rules.KindOf(b.row); other != kind {
		return "kind", kind.Name, other.Name
	}
	if field, x, y = differingPart(kind.State, "", a.row.State(), b.row.State()); field != "" {
		return field, x, y
	}
	for _, part := range []struct {
		name string
		a, b any
	}{
		{"body.Pos", headA.Pos, headB.Pos},
		{"body.Vel", headA.Vel, headB.Vel},
		{"body.Yaw", headA.Yaw, headB.Yaw},
		{"owner", headA.Owner, headB.Owner},
		{"engaged avatar", headA.Focus, headB.Focus},
		{"past moves", kind.History(a.row), kind.History(b.row)},
	} {
		// As text, since the hash tells 0 from -0.
		if x, y = fmt.Sprint(part.a), fmt.Sprint(part.b); x != y {
			return part.name, x, y
		}
	}
	return "", "", ""
}

// differingPart returns the path and both values of the first part of two values that differs.
// The path is empty if there is none.
func differingPart(t *schema.Type, path string, a, b []byte) (part, x, y string) {
	switch {
	case t.Base == schema.Struct:
		for i := 0; part == "" && i < len(t.Fields); i++ {
			f := &t.Fields[i]
			part, x, y = differingPart(&f.Type, strings.TrimPrefix(path+"."+f.Name, "."), f.In(a), f.In(b))
		}
	case t.Base == schema.Array:
		for i := 0; part == "" && i < t.Len; i++ {
			part, x, y = differingPart(t.Elem, fmt.Sprintf("%s[%d]", path, i), a[i*t.Elem.Size:], b[i*t.Elem.Size:])
		}
	case !bytes.Equal(a[:t.Size], b[:t.Size]):
		return path, fmt.Sprint(t.Value(a, 0)), fmt.Sprint(t.Value(b, 0))
	}
	return part, x, y
}

// differingMessage returns the difference in the first message in flight that has one, or nil.
func differingMessage(rules *world.Rules, a, b *moment) *Difference {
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
		return fmt.Sprintf("%q %v from %v", event.Name, event.Type.Value(messages[i].Payload, 0), messages[i].Origin)
	}
	for _, m := range either {
		if x, y := content(a.messages, m), content(b.messages, m); x != y {
			d := &Difference{Entity: m.Sender, Kind: "sender", Field: fmt.Sprintf("the %s to %s", m.stage, m.Target), Values: [2]string{x, y}}
			if sender := beingsOf(a)[m.Sender]; sender.row != nil {
				d.Kind = rules.KindOf(sender.row).Name
			}
			return d
		}
	}
	return nil
}
