package patch

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// NoEntry begins the stored form of an index that is outside its list, such as -1 for none. A bare
// number is from a build that did not know the field for an index.
const NoEntry = "#"

// EachInteger calls visit for the type of every integer in a struct. Its path is that of its field, with
// " key" added for each map down to the one that it is the key of.
func EachInteger(t *schema.Type, visit func(path string, integer *schema.Type)) {
	try := func(path string, t *schema.Type) {
		if t.Base == schema.Int || t.Base == schema.Uint {
			visit(path, t)
		}
	}
	t.Walk(func(path string, f *schema.Field) {
		try(path, f.Item())
		for in := &f.Type; in.Base.HasItems(); in = in.Elem {
			if in.Base == schema.Map {
				path += " key"
				try(path, in.Key)
			}
		}
	})
}

// ListsOf returns the list of each integer that indexes one, by its path as from EachInteger.
func ListsOf(t *schema.Type) map[string]string {
	lists := map[string]string{}
	EachInteger(t, func(path string, integer *schema.Type) {
		if integer.List != "" {
			lists[path] = integer.List
		}
	})
	return lists
}

func (s storer) integer(t *schema.Type, number string) any {
	list := s.lists[t.List]
	if list == nil {
		return json.Number(number)
	}
	if i, err := strconv.Atoi(number); err == nil && i >= 0 && i < len(list.Entries) {
		return list.Entries[i]
	}
	return NoEntry + number
}

// zeroIsEntry reports whether the zero value holds an index that stands for something.
func (s storer) zeroIsEntry(t *schema.Type) bool {
	if list := s.lists[t.List]; list != nil {
		return len(list.Entries) > 0 && list.Entries[0] != ""
	}
	if t.Base == schema.Array {
		return s.zeroIsEntry(t.Elem)
	}
	return slices.ContainsFunc(t.Fields, func(f schema.Field) bool { return s.zeroIsEntry(&f.Type) })
}

// resolve returns the present index for a stored name or number.
func (t Target) resolve(of *schema.Type, value any, from Source) (any, error) {
	switch value := value.(type) {
	case string:
		return t.indexOf(of.List, value)
	case json.Number:
		if i, err := value.Int64(); err == nil {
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
