package patch

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A character's record does not describe its types. So no two of them that mean something different
// may look alike there, and whatever is not zero must be seen to hold data.
const (
	// A map is a list of entries, each a struct of these two fields.
	entryKey, entryValue = "Key", "Value"
	// bytesMark is the only field of a byte string, which it has in base64.
	bytesMark = "$bytes"
	// presentMark is the only field of an optional that is there and zero.
	presentMark = "$present"
)

// Fields returns a struct as it is to be stored. Timers have the ticks that are left after tick,
// indexes are the names of their entries, and arrays lack the zeros at their end.
func Fields(t *schema.Type, data []byte, tick world.Tick, lists map[string]*world.List) map[string]any {
	return storer{tick, lists}.fields(t, data)
}

type storer struct {
	tick  world.Tick
	lists map[string]*world.List
}

func (s storer) fields(t *schema.Type, data []byte) map[string]any {
	fields := make(map[string]any, len(t.Fields))
	for f, value := range t.FieldValues(data) {
		fields[f.Name] = s.value(&f.Type, value)
	}
	return fields
}

func (s storer) value(t *schema.Type, data []byte) any {
	switch t.Base {
	case schema.Struct:
		return s.fields(t, data)
	case schema.Array, schema.Slice, schema.Map:
		return s.items(t, data)
	case schema.Optional:
		for _, item := range t.Items(data) {
			if value := s.value(t.Elem, item); holdsData(value) || !bytes.Equal(item, t.Elem.Zero()) {
				return value
			}
			return map[string]any{presentMark: true}
		}
		return nil
	case schema.Bytes:
		if content := t.Bytes(data); len(content) > 0 {
			return map[string]any{bytesMark: base64.StdEncoding.EncodeToString(content)}
		}
		return []any{}
	case schema.Int:
		return s.integer(t, strconv.FormatInt(t.Int(data), 10))
	case schema.Uint:
		return s.integer(t, strconv.FormatUint(t.Uint(data), 10))
	case schema.ID:
		return world.ID(t.Uint(data)).String()
	case schema.Float, schema.Timer:
		text, _ := json.Marshal(t.Value(data, s.tick)) // data has passed Check, so it is finite
		return json.Number(text)
	default:
		return t.Value(data, s.tick)
	}
}

func (s storer) items(t *schema.Type, data []byte) []any {
	n := t.Count(data)
	if t.Base == schema.Array && !s.zeroIsEntry(t) {
		n = used(t, data)
	}
	items := make([]any, 0, n)
	for key, item := range t.Items(data) {
		switch {
		case len(items) == n:
			return items
		case t.Base == schema.Map:
			items = append(items, map[string]any{entryKey: s.value(t.Key, key), entryValue: s.value(t.Elem, item)})
		default:
			items = append(items, s.value(t.Elem, item))
		}
	}
	return items
}

// used returns the length of an array without the zeros at its end.
func used(t *schema.Type, data []byte) (n int) {
	i := 0
	for _, item := range t.Items(data) {
		if i++; !bytes.Equal(item, t.Elem.Zero()) {
			n = i
		}
	}
	return n
}

// isMarked tells a byte string or a present zero from a struct.
func isMarked(fields map[string]any) bool {
	return len(fields) == 1 && (fields[bytesMark] != nil || fields[presentMark] != nil)
}

func asStruct(value any) (map[string]any, bool) {
	fields, is := value.(map[string]any)
	return fields, is && !isMarked(fields)
}

// eachStruct calls visit for a stored value if it is a struct, or else for the structs that are its
// innermost items. It passes over whatever does not have the shape of t.
func eachStruct(t *schema.Type, value any, visit func(t *schema.Type, fields map[string]any)) {
	switch items, _ := value.([]any); t.Base {
	case schema.Struct:
		if fields, is := asStruct(value); is {
			visit(t, fields)
		}
	case schema.Optional:
		eachStruct(t.Elem, value, visit)
	case schema.Array, schema.Slice:
		for _, item := range items {
			eachStruct(t.Elem, item, visit)
		}
	case schema.Map:
		for _, item := range items {
			entry, _ := item.(map[string]any)
			eachStruct(t.Elem, entry[entryValue], visit)
		}
	default:
	}
}

var noID = world.ID(0).String()

// holdsData is false for what a field starts as, since a field that comes back would be that again.
func holdsData(value any) bool {
	switch value := value.(type) {
	case nil:
		return false
	case bool:
		return value
	case json.Number:
		n, err := value.Float64()
		return n != 0 || err != nil
	case string:
		return value != "" && value != noID
	case []any:
		return len(value) > 0
	case map[string]any:
		for _, inner := range value {
			if holdsData(inner) {
				return true
			}
		}
		return false
	}
	return true
}

// pack returns stored fields as a packed value of a struct, without those that it lacks. It changes them.
func (t Target) pack(of *schema.Type, fields map[string]any, from Source) ([]byte, error) {
	if _, err := t.plain(of, fields, from); err != nil {
		return nil, err
	}
	return of.AppendValue(nil, fields, false)
}

// plain turns a stored value into what schema.Type.AppendValue takes, which refuses the other mismatches.
func (t Target) plain(of *schema.Type, value any, from Source) (_ any, err error) {
	fields, _ := value.(map[string]any)
	switch items, isList := value.([]any); {
	case value == nil:
	case of.Base == schema.Optional && fields[presentMark] != nil:
		return of.Elem.Value(of.Elem.Zero(), 0), nil
	case of.Base == schema.Optional:
		return t.plain(of.Elem, value, from)
	case isMarked(fields):
		return t.plainBytes(of, fields, from)
	case of.List != "":
		return t.resolve(of, value, from)
	case of.Base == schema.Struct && fields != nil:
		for i := range of.Fields {
			f := &of.Fields[i]
			if fields[f.Name], err = t.plain(&f.Type, fields[f.Name], from); err != nil {
				return nil, fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
	case of.Base == schema.Map:
		return t.plainEntries(of, value, from)
	case of.Base.HasItems() && isList:
		for i := range items {
			if items[i], err = t.plain(of.Elem, items[i], from); err != nil {
				return nil, err
			}
		}
	case of.Base == schema.Bytes:
		if _, isText := value.(string); isText { // which AppendValue would take for base64
			return nil, errors.New("want bytes, not a string")
		}
	}
	return value, nil
}

func (t Target) plainBytes(of *schema.Type, marked map[string]any, from Source) (any, error) {
	text, isBytes := marked[bytesMark].(string)
	content, err := base64.StdEncoding.DecodeString(text)
	switch {
	case !isBytes:
		return nil, errors.New("it is a pointer to zero, which only a pointer can tell from nil")
	case err != nil || of.Base == schema.Bytes:
		return content, err
	case of.Base != schema.Array && of.Base != schema.Slice:
		return nil, fmt.Errorf("want a value of type %s, not bytes", of.Base)
	}
	items := make([]any, len(content))
	for i, b := range content {
		items[i] = json.Number(strconv.Itoa(int(b)))
	}
	return t.plain(of, items, from)
}

func (t Target) plainEntries(of *schema.Type, value any, from Source) (any, error) {
	items, isList := value.([]any)
	if !isList || slices.ContainsFunc(items, isNoEntry) {
		return nil, errors.New("want the entries of a map")
	}
	entries := make(map[any]any, len(items))
	for _, item := range items {
		entry, _ := item.(map[string]any)
		key, err := t.plain(of.Key, entry[entryKey], from)
		if err != nil {
			return nil, err
		}
		if _, twice := entries[key]; twice {
			return nil, fmt.Errorf("the key %q would replace another entry of the map", fmt.Sprint(entry[entryKey]))
		}
		if entries[key], err = t.plain(of.Elem, entry[entryValue], from); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func isNoEntry(item any) bool {
	entry, _ := item.(map[string]any)
	switch _, hasValue := entry[entryValue]; entry[entryKey].(type) {
	case string, json.Number:
		return len(entry) != 2 || !hasValue
	}
	return true
}
