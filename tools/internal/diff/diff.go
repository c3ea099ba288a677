// Package diff finds where two worlds that should be equal differ, for "sim --compare" and "replay".
package diff

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// InWorld is the Place of an entity that is not in transit.
const InWorld = "in the world"

// Entity is a row and where it is. The zero value is one that does not exist.
type Entity struct {
	Row   world.Row
	Place string
}

// World is every entity at the end of a tick. It is only read here.
type World map[world.ID]Entity

// Difference is the first field in which an entity differs. It is a plain value.
type Difference struct {
	Entity world.ID  `json:"entity"`
	Kind   string    `json:"kind"`
	Field  string    `json:"field"`
	Values [2]string `json:"values"`
}

// Worlds returns how many entities differ, and the difference in the one with the lowest id.
func Worlds(rules *world.Rules, a, b World) (first Difference, count int) {
	either := maps.Clone(b)
	maps.Copy(either, a)
	for id, e := range either {
		if field, x, y := entities(rules, a[id], b[id]); field != "" {
			if count++; count == 1 || id < first.Entity {
				first = Difference{id, rules.KindOf(e.Row).Name, field, [2]string{x, y}}
			}
		}
	}
	return first, count
}

func entities(rules *world.Rules, a, b Entity) (field, x, y string) {
	if a.Place != b.Place {
		return "existence", cmp.Or(a.Place, "absent"), cmp.Or(b.Place, "absent")
	}
	kind, headA, headB := rules.KindOf(a.Row), a.Row.Head(), b.Row.Head()
	if other := rules.KindOf(b.Row); other != kind {
		return "kind", kind.Name, other.Name
	}
	if field, x, y = Values(kind.Whole, "", kind.Pack(nil, a.Row), kind.Pack(nil, b.Row)); field != "" {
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
		{"team", headA.Team, headB.Team},
		{"engaged avatar", headA.Focus, headB.Focus},
		{"sleep", headA.Sleep, headB.Sleep},
		{"past moves", kind.History(a.Row), kind.History(b.Row)},
	} {
		// As text, since the hash tells 0 from -0.
		if x, y = fmt.Sprint(part.a), fmt.Sprint(part.b); x != y {
			return part.name, x, y
		}
	}
	return "", "", ""
}

// Values returns the path and both values of the first part of two values that differs.
// The path is empty if there is none.
func Values(t *schema.Type, path string, a, b []byte) (part, x, y string) {
	switch {
	case bytes.Equal(a, b):
		return "", "", ""
	case t.Base == schema.Struct:
		for f, value := range t.FieldValues(a) {
			var other []byte
			if other, b = f.Cut(b); !bytes.Equal(value, other) {
				return Values(&f.Type, strings.TrimPrefix(path+"."+f.Name, "."), value, other)
			}
		}
	case t.Base.HasItems() && t.Base != schema.Optional:
		for c := range t.Changes(a, b) {
			index := strconv.Itoa(c.Index)
			if t.Base == schema.Map {
				index = strconv.Quote(t.Key.KeyText(c.Key))
			}
			if path += "[" + index + "]"; c.Op == schema.Changed {
				return Values(t.Elem, path, c.Old, c.New)
			}
			return path, show(t.Elem, c.Old), show(t.Elem, c.New)
		}
	}
	return path, show(t, a), show(t, b)
}

func show(t *schema.Type, value []byte) string {
	if value == nil {
		return "absent"
	}
	return fmt.Sprint(t.Value(value, 0))
}
