package patch

import (
	"encoding/json"
	"reflect"
	"slices"
	"strconv"
)

// A migration that edits the stored fields itself does not say which it takes.

// edit runs such a migration.
func (t Target) edit(step func(map[string]any) error, fields map[string]any) error {
	return contain(func() error {
		defer alias(t.Type, fields)()
		return step(fields)
	})
}

// uses reports whether what a migration writes elsewhere depends on the field at path. It may copy a
// field without deleting it, so that is found by running it again on other values.
func (t Target) uses(r run, path []string) bool {
	name := path[len(path)-1]
	remove := func(fields map[string]any) { delete(fields, name) }
	rest, failures := edited(r.out, path, remove), 0
	others := []func(any) any{zeroed, altered}
	for _, other := range others {
		fields := edited(r.in, path, func(fields map[string]any) { fields[name] = other(fields[name]) })
		if t.edit(r.Edit, fields) != nil {
			failures++
		} else if !reflect.DeepEqual(edited(fields, path, remove), rest) {
			return true
		}
	}
	// One that takes no other value looks it up, as in a table of items.
	return failures == len(others) && !reflect.DeepEqual(edited(r.in, path, remove), rest)
}

func (t Target) setsConstant(r run, path []string) bool {
	set := find(r.out, path)
	fields, _ := altered(r.in).(map[string]any)
	return len(set) > 0 && t.edit(r.Edit, fields) == nil && reflect.DeepEqual(find(fields, path), set)
}

// holders calls visit with every struct in a value that has the field at path.
func holders(value any, path []string, visit func(fields map[string]any)) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			holders(item, path, visit)
		}
	case map[string]any:
		if inner, has := value[path[0]]; has && len(path) == 1 {
			visit(value)
		} else if has {
			holders(inner, path[1:], visit)
		}
	}
}

func find(value any, path []string) (found []any) {
	holders(value, path, func(fields map[string]any) { found = append(found, fields[path[len(path)-1]]) })
	return found
}

// edited returns a copy of a value, with a change to every struct that has the field at path.
func edited(value any, path []string, change func(fields map[string]any)) map[string]any {
	fields, _ := clone(value).(map[string]any)
	holders(fields, path, change)
	return fields
}

func clone(value any) any { return mapLeaves(value, func(leaf any) any { return leaf }) }

// zeroed returns a value of the same shape that holds nothing.
func zeroed(value any) any {
	return mapLeaves(value, func(leaf any) any {
		switch leaf.(type) {
		case bool:
			return false
		case json.Number:
			return json.Number("0")
		case string:
			return ""
		}
		return nil
	})
}

// altered returns a value of the same shape, in which every part differs.
func altered(value any) any {
	return mapLeaves(value, func(leaf any) any {
		switch leaf := leaf.(type) {
		case bool:
			return !leaf
		case json.Number:
			const far = 1_000_003 // so that it shows through a division
			n, _ := leaf.Int64()
			return json.Number(strconv.FormatInt(n+far, 10))
		case string:
			return leaf + "?"
		}
		return nil
	})
}

func mapLeaves(value any, f func(leaf any) any) any {
	switch value := value.(type) {
	case []any:
		items := slices.Clone(value)
		for i := range items {
			items[i] = mapLeaves(items[i], f)
		}
		return items
	case map[string]any:
		fields := make(map[string]any, len(value))
		for name, inner := range value {
			fields[name] = mapLeaves(inner, f)
		}
		return fields
	}
	return f(value)
}
