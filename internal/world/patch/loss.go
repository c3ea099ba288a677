package patch

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// FieldAt returns the field that has or once had a path such as "Bag.Count", or nil.
func FieldAt(t *schema.Type, path string) (f *schema.Field) {
	for name := range strings.SplitSeq(path, ".") {
		if f = t.Item().Successor(name); f == nil {
			return nil
		}
		t = &f.Type
	}
	return f
}

// undeclared returns the paths that hold data, that of lacks, and that the game neither drops nor has migrated.
func (t Target) undeclared(of *schema.Type, fields map[string]any, from Source, runs []run) (lost []string) {
	strays := map[string]bool{}
	findStrays(of, fields, "", strays)
	for _, path := range slices.Sorted(maps.Keys(strays)) {
		switch declared := t.drops(path); {
		case !declared && !t.settledBy(runs, strings.Split(path, ".")):
			lost = append(lost, path)
		case declared && from.Dropped != nil:
			from.Dropped(t.shown(path))
		}
	}
	return lost
}

func (t Target) drops(path string) bool {
	return slices.ContainsFunc(t.changes.Dropped, func(dropped string) bool { return path == dropped || strings.HasPrefix(path, dropped+".") })
}

// shown returns a path as the game's author writes it.
func (t Target) shown(path string) string {
	if t.role != world.RoleEvent && t.role != world.RoleGlobal {
		return strings.TrimPrefix(path, ValueField+".")
	}
	return path
}

// owners say what has the DropFields for the events of each role.
var owners = map[world.Role]string{
	world.RoleEvent: "event", world.RoleRequest: "service's Requests()", world.RoleReply: "service",
	world.RoleCommand: "command's Requests()", world.RoleReceipt: "command", world.RoleGlobal: "global",
	world.RoleMail: "mail", world.RoleRecord: "record",
}

// checkLoss refuses data that the type has no field for, unless the game has dealt with it.
func (t Target) checkLoss(fields map[string]any, from Source, runs []run) error {
	lost := t.undeclared(t.Type, fields, from, runs)
	if len(lost) == 0 {
		return nil
	}
	if t.kind != nil && t.Type != t.kind.Whole && FieldAt(t.kind.Whole, lost[0]) != nil {
		return Refusef("the field %s holds data and is no longer saved: tag it saved again, or call DropFields(%[1]q) on the kind", lost[0])
	}
	owner := "kind"
	if t.kind == nil {
		owner = owners[t.role]
	}
	for i := range lost {
		lost[i] = t.shown(lost[i])
	}
	others := ""
	if len(lost) > 1 {
		others = fmt.Sprintf(" (and likewise %s)", strings.Join(lost[1:], ", "))
	}
	name := lost[0][strings.LastIndex(lost[0], ".")+1:]
	rename := fmt.Sprintf("add was=%s to the new field's mesh tag", name)
	if _, isStruct := asStruct(fields[lost[0]]); isStruct && t.kind != nil {
		rename += fmt.Sprintf(", or call Was(%q) on the new component", name)
	}
	return Refusef("the field %s holds data that this build has no place for%s: if it was renamed, %s; "+
		"if it is to go, call DropFields(%[1]q) on the %[4]s", lost[0], others, rename, owner)
}

// findStrays notes the paths in a value that hold data and that t lacks.
func findStrays(t *schema.Type, value any, prefix string, strays map[string]bool) {
	eachStruct(t, value, func(t *schema.Type, fields map[string]any) {
		for name, inner := range fields {
			switch f := t.Field(name); {
			case f == nil && holdsData(inner):
				strays[prefix+name] = true
			case f != nil && f.Item().Base == schema.Struct:
				findStrays(&f.Type, inner, prefix+name+".", strays)
			}
		}
	})
}

// checkSize refuses a value that has grown past what the world can carry.
func (t Target) checkSize(data []byte) error {
	if t.kind == nil && len(data) > world.MaxMessageBytes {
		return Refusef("it would take %d bytes, and the most is %d: keep its fields as they were", len(data), world.MaxMessageBytes)
	}
	if len(data) > world.MaxComponentBytes {
		for f, value := range t.Type.FieldValues(data) {
			if len(value) > world.MaxComponentBytes {
				return Refusef("%s would take %d bytes, and the most is %d: share its fields among more components", f.Name, len(value), world.MaxComponentBytes)
			}
		}
	}
	return nil
}
