package patch

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// NoEntry begins the stored form of an index that is outside its list, such as -1 for none. A bare
// number is from a build that did not know the field for an index.
const NoEntry = "#"

// ListsOf returns the list of each field that indexes one, by the field's path.
func ListsOf(t *schema.Type) map[string]string {
	lists := map[string]string{}
	t.Walk(func(path string, f *schema.Field) {
		if list := f.Item().List; list != "" {
			lists[path] = list
		}
	})
	return lists
}

// Fields returns a struct as it is to be stored: as from Type.Value, with names in place of indexes.
func Fields(t *schema.Type, data []byte, tick world.Tick, lists map[string]*world.List) map[string]any {
	fields, _ := t.Value(data, tick).(map[string]any)
	if len(lists) > 0 {
		nameEntries(t, fields, lists)
	}
	return fields
}

func nameEntries(t *schema.Type, value any, lists map[string]*world.List) any {
	switch value := value.(type) {
	case map[string]any:
		for i := range t.Fields {
			f := &t.Fields[i]
			value[f.Name] = nameEntries(&f.Type, value[f.Name], lists)
		}
	case []any:
		// Type.Value leaves out the zeros at the end, but here they may stand for an entry.
		if zeroIsEntry(t.Item(), lists) {
			for zero := t.Elem.Zero(); len(value) < t.Len; {
				value = append(value, t.Elem.Value(zero, 0))
			}
		}
		for i := range value {
			value[i] = nameEntries(t.Elem, value[i], lists)
		}
		return value
	default:
		if list := lists[t.List]; list != nil {
			number := fmt.Sprint(value)
			if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(list.Entries) {
				return list.Entries[i]
			}
			return NoEntry + number
		}
	}
	return value
}

func zeroIsEntry(t *schema.Type, lists map[string]*world.List) bool {
	if list := lists[t.List]; list != nil {
		return len(list.Entries) > 0 && list.Entries[0] != ""
	}
	return slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return zeroIsEntry(f.Item(), lists) })
}

// resolve puts present indexes in place of the stored names and numbers in a value.
func (t Target) resolve(of *schema.Type, value any, from Source) (_ any, err error) {
	if len(t.rules.Lists) == 0 {
		return value, nil
	}
	switch value := value.(type) {
	case map[string]any:
		for i := range of.Fields {
			f := &of.Fields[i]
			if value[f.Name], err = t.resolve(&f.Type, value[f.Name], from); err != nil {
				return nil, fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
	case []any:
		for i := 0; of.Base == schema.Array && i < len(value); i++ {
			if value[i], err = t.resolve(of.Elem, value[i], from); err != nil {
				return nil, err
			}
		}
	case string:
		if of.List != "" {
			return t.indexOf(of.List, value)
		}
	case json.Number:
		if i, err := value.Int64(); err == nil && of.List != "" {
			if entries := from.Lists[of.List]; i >= 0 && i < int64(len(entries)) {
				return t.indexOf(of.List, entries[i])
			}
			return value, t.checkIndex(of, i)
		}
	}
	return value, nil
}

func (t Target) indexOf(list, name string) (any, error) {
	if i, has := t.rules.Lists[list].Index[name]; has {
		return i, nil
	}
	if number, is := strings.CutPrefix(name, NoEntry); is {
		return json.Number(number), nil
	}
	return nil, Refusef("it holds %q, which the list %q no longer has: put that entry back, or name the one that replaces it (List.Replace)", name, list)
}

// checkIndex refuses a bare index beyond its list, but for the usual ways to say none.
func (t Target) checkIndex(of *schema.Type, i int64) error {
	largest := ^uint64(0) >> (64 - 8*of.Size)
	if of.Base == schema.Int {
		largest >>= 1
	}
	if n := len(t.rules.Lists[of.List].Entries); i >= int64(n) && uint64(i) != largest {
		return Refusef("it holds entry number %d of the list %q, which has only %d: start once with the list as it was, so that the names are saved", i+1, of.List, n)
	}
	return nil
}

// CheckIndexes is for a value that was stored packed, with bare indexes.
func (t Target) CheckIndexes(data []byte) (err error) {
	t.Type.Leaves(data, func(leaf *schema.Type, data []byte) {
		switch {
		case err != nil || leaf.List == "":
		case leaf.Base == schema.Int:
			err = t.checkIndex(leaf, leaf.Int(data))
		default:
			err = t.checkIndex(leaf, int64(leaf.Uint(data)))
		}
	})
	return err
}

func (t Target) checkOrders(from Source) error {
	if t.kind == nil {
		return nil
	}
	for _, list := range slices.Sorted(maps.Keys(t.kind.Orders)) {
		now := t.kind.Orders[list]
		for i, entry := range from.Orders[list] {
			if i >= len(now) || now[i] != entry {
				return Refusef("it depends on %q being number %d in the list %q, which is now %q: put it back there, and add entries only at the end",
					entry, i+1, list, now)
			}
		}
	}
	return nil
}
