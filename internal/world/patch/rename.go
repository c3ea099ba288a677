package patch

import (
	"reflect"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// eachRenamed calls visit for every stored field that has had several names, innermost first. names
// starts with the present one, and stored is the first that fields has.
func eachRenamed(t *schema.Type, value any, visit func(fields map[string]any, names []string, stored string)) {
	if t.Item().Base != schema.Struct {
		return
	}
	eachStruct(t, value, func(t *schema.Type, fields map[string]any) {
		for i := range t.Fields {
			f := &t.Fields[i]
			if len(f.Was) == 0 {
				eachRenamed(&f.Type, fields[f.Name], visit)
				continue
			}
			names := append([]string{f.Name}, f.Was...)
			if at := slices.IndexFunc(names, func(name string) bool { _, has := fields[name]; return has }); at >= 0 {
				eachRenamed(&f.Type, fields[names[at]], visit)
				visit(fields, names, names[at])
			}
		}
	})
}

// rename gives stored fields their present names. If a save has two names of one field, the other
// stays, as data that has no place.
func rename(t *schema.Type, fields map[string]any) {
	eachRenamed(t, fields, func(fields map[string]any, names []string, stored string) {
		value := fields[stored]
		delete(fields, stored)
		fields[names[0]] = value
	})
}

// alias makes each renamed field answer to all its names, since a migration may have been written
// before the rename or after it. The result undoes that, and keeps a value that was set under
// any name. Deleting only an earlier name deletes nothing: that is how a migration that renames ends.
func alias(t *schema.Type, fields map[string]any) (undo func()) {
	var undos []func()
	eachRenamed(t, fields, func(fields map[string]any, names []string, stored string) {
		original := fields[stored]
		names = slices.DeleteFunc(names, func(name string) bool { _, has := fields[name]; return has && name != stored })
		for _, name := range names {
			fields[name] = original
		}
		undos = append(undos, func() {
			value, kept := fields[names[0]]
			for _, name := range slices.Backward(names) {
				if now, has := fields[name]; has && !reflect.DeepEqual(now, original) {
					value, kept = now, true
				}
				delete(fields, name)
			}
			if kept {
				fields[names[0]] = value
			}
		})
	})
	return func() {
		for _, undo := range undos {
			undo()
		}
		rename(t, fields)
	}
}
