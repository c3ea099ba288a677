// Package diff finds where two worlds that should be equal differ, for "sim --compare" and "replay".
package diff

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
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
	if field, x, y = Values(kind.State, "", a.Row.State(), b.Row.State()); field != "" {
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
	case t.Base == schema.Struct:
		for i := 0; part == "" && i < len(t.Fields); i++ {
			f := &t.Fields[i]
			part, x, y = Values(&f.Type, strings.TrimPrefix(path+"."+f.Name, "."), f.In(a), f.In(b))
		}
	case t.Base == schema.Array:
		for i := 0; part == "" && i < t.Len; i++ {
			part, x, y = Values(t.Elem, fmt.Sprintf("%s[%d]", path, i), a[i*t.Elem.Size:], b[i*t.Elem.Size:])
		}
	case !bytes.Equal(a[:t.Size], b[:t.Size]):
		return path, fmt.Sprint(t.Value(a, 0)), fmt.Sprint(t.Value(b, 0))
	}
	return part, x, y
}
