package patch

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// run is a migration that a value has gone through.
type run struct {
	world.Migration
	// in and out are copies of the fields before and after an Edit.
	in, out any
	// constant is set if Convert was given nothing but zeros.
	constant bool
}

// migrate takes fields through the migrations that were added after they were stored.
func (t Target) migrate(fields map[string]any, from Source) (runs []run, err error) {
	all := t.changes.Migrations
	if from.Version < 0 || from.Version > len(all) {
		return nil, Refusef("it has been through %d migrations, and this build of the game has %d: start a build that has them all", from.Version, len(all))
	}
	if failed, _ := fields[failedField].(bool); failed && t.role != world.RoleEvent {
		delete(fields, ValueField)
		return nil, nil
	}
	for i := from.Version; i < len(all); i++ {
		r := run{Migration: all[i]}
		if r.Edit != nil {
			rename(t.Type, fields)
			r.in = clone(fields)
			err = t.edit(r.Edit, fields)
			r.out = clone(fields)
		} else {
			r.constant, err = t.convert(r.Migration, fields, from)
		}
		if err != nil {
			return nil, remedied(fmt.Errorf("migration %d%w", i+1, err), "correct the migration")
		}
		runs = append(runs, r)
	}
	return runs, nil
}

// contain runs the game's code. Its error continues "migration 1".
func contain(step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf(" panicked: %v", cause)
		}
	}()
	if err := step(); err != nil {
		return fmt.Errorf(": %w", err)
	}
	return nil
}

// convert replaces the fields of a migration's Old with those of its New. Its error continues "migration 1".
func (t Target) convert(m world.Migration, fields map[string]any, from Source) (constant bool, err error) {
	rename(m.Old, fields)
	taken := take(m.Old, fields)
	constant = !holdsData(taken)
	if lost := t.undeclared(m.Old, taken, from, nil); len(lost) > 0 {
		return false, Refusef(" would lose the field %s: add it to the type that the migration takes, or call DropFields(%[1]q)", t.shown(lost[0]))
	}
	data, err := t.pack(m.Old, taken, from)
	if err != nil {
		return false, remedied(fmt.Errorf(" cannot take %w", err), "declare the field as it was stored, in the type that the migration takes")
	}
	err = contain(func() (err error) {
		if data, err = m.Convert(data); err != nil {
			return err
		}
		return m.New.Check(data)
	})
	if err != nil {
		return false, err
	}
	rename(m.New, fields)
	if path := give(m.New, Fields(m.New, data, 0, t.rules.Lists), fields); path != "" {
		return false, Refusef(" would overwrite the field %s: add it to the type that the migration takes", t.shown(path))
	}
	return constant, nil
}

// take removes the fields of a struct from a stored one, and returns them. It takes nested structs field by field.
func take(t *schema.Type, fields map[string]any) map[string]any {
	taken := map[string]any{}
	for i := range t.Fields {
		f := &t.Fields[i]
		inner, isStruct := asStruct(fields[f.Name])
		if taken[f.Name] = fields[f.Name]; isStruct && f.Base == schema.Struct {
			if taken[f.Name] = take(&f.Type, inner); len(inner) > 0 {
				continue
			}
		}
		delete(fields, f.Name)
	}
	return taken
}

// give is the inverse of take. It stops at a field that already holds data, and returns its path.
func give(t *schema.Type, given, fields map[string]any) (occupied string) {
	for i := range t.Fields {
		f := &t.Fields[i]
		switch inner, isStruct := asStruct(fields[f.Name]); {
		case isStruct && f.Base == schema.Struct:
			part, _ := asStruct(given[f.Name])
			if path := give(&f.Type, part, inner); path != "" {
				return f.Name + "." + path
			}
		case holdsData(fields[f.Name]):
			return f.Name
		default:
			fields[f.Name] = given[f.Name]
		}
	}
	return ""
}

// settledBy reports whether the migrations account for data that they leave at path: one has made
// something else of it, or it is a constant that one has set, as in a field that characters do not keep.
func (t Target) settledBy(runs []run, path []string) bool {
	constant := false
	for _, r := range runs {
		switch {
		case r.Edit == nil:
			if FieldAt(r.New, strings.Join(path, ".")) != nil {
				constant = r.constant
			}
		case len(find(r.in, path)) == 0:
			constant = constant || t.setsConstant(r, path)
		case t.uses(r, path):
			return true
		default:
			constant = constant && reflect.DeepEqual(find(r.in, path), find(r.out, path))
		}
	}
	return constant
}

// LinkMigrations makes the fields of the migrations' types answer to the names that they have had
// since, and refuses a migration whose result has no place. Call it once, when the game is defined.
func (t Target) LinkMigrations() (err error) {
	all := t.changes.Migrations
	for i, m := range slices.Backward(all) {
		if m.Edit != nil {
			continue
		}
		link(m.Old, t.Type, "", func(string) {})
		link(m.New, t.Type, "", func(path string) {
			top, _, _ := strings.Cut(path, ".")
			takenLater := slices.ContainsFunc(all[i+1:], func(later world.Migration) bool { return later.Edit != nil || later.Old.Successor(top) != nil })
			if !takenLater && !t.drops(path) {
				err = cmp.Or(err, fmt.Errorf("migration %d gives the field %s, which has no place: correct its name "+
					"(the tag stored:\"name\" gives that of a component), or call DropFields(%[2]q)", i+1, t.shown(path)))
			}
		})
	}
	return err
}

func link(frozen, now *schema.Type, prefix string, missing func(path string)) {
	frozen, now = frozen.Item(), now.Item()
	for i := range frozen.Fields {
		f := &frozen.Fields[i]
		successor := now.Successor(f.Name)
		if successor == nil {
			missing(prefix + f.Name)
			continue
		}
		for _, name := range append([]string{successor.Name}, successor.Was...) {
			if frozen.Successor(name) == nil {
				f.Was = append(f.Was, name)
			}
		}
		link(&f.Type, &successor.Type, prefix+successor.Name+".", missing)
	}
}
