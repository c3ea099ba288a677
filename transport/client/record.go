package client

import (
	"iter"
	"reflect"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
)

type (
	// ID names an entity. It is the same type as region.ID.
	ID = ident.ID
	// Tick counts the server's simulation steps. It is the same type as region.Tick.
	Tick = ident.Tick
)

// Record is a set of named fields: an entity's state, a component, a notice or an input. The server
// describes them at login, so a client needs none of the game's code. An entity's record shares its memory
// with the replica, even if it is copied: use Decode to keep the values.
//
// A getter returns zero if there is no such field of its type. If no other kind (or notice, or input)
// has one either, and it is not a field that the server keeps to itself, Handlers.Mistake is told.
type Record struct {
	schema *recordType
	// values has each field packed.
	values [][]byte
}

func newRecord(t *recordType) Record { return recordOf(t, make([]byte, t.MinSize())) }

// recordOf keeps data.
func recordOf(t *recordType, data []byte) Record {
	r := Record{t, make([][]byte, len(t.Fields))}
	for i := range t.Fields {
		r.values[i], data = t.Fields[i].Cut(data)
	}
	return r
}

func (r Record) packed() []byte { return slices.Concat(r.values...) }

// Decode copies the fields to those of the same name in the struct that target points at. It leaves
// its other fields alone, and tells Handlers.Mistake of one that looks misspelt. A collection goes into a
// slice, a native map or a region.Map, and an optional value into a pointer.
//
// For a message that is a bare value, such as a string, target points at such a value. Getters find it
// under the name "Value".
func (r Record) Decode(target any) error {
	if r.schema == nil {
		return nil
	}
	from := formOf(r.schema.Type, target)
	err := from.Into(r.packed(), target)
	if err == nil {
		r.schema.checkTarget(from, reflect.TypeOf(target))
	}
	return err
}

// formOf returns the type of a bare message's value, unless the Go value has that as a field. The two
// pack alike.
func formOf(t *schema.Type, value any) *schema.Type {
	if !t.Bare {
		return t
	}
	inner, v := &t.Fields[0].Type, reflect.Indirect(reflect.ValueOf(value))
	wraps := v.Kind() == reflect.Map
	if v.Kind() == reflect.Struct {
		_, wraps = v.Type().FieldByName(schema.BareField)
	}
	if wraps && inner.Base != schema.Map && inner.Base != schema.Optional {
		return t
	}
	return inner
}

// Has reports whether the record has a field, for a client that serves several builds of a game.
func (r Record) Has(name string) bool { return r.schema != nil && r.schema.Field(name) != nil }

// Fields yields each field's name and value, in the order of their declaration. A value is a
// bool, int64, uint64, float64, ID, string, []byte, []any, map[string]any or nil.
func (r Record) Fields() iter.Seq2[string, any] {
	return func(yield func(string, any) bool) {
		for i := 0; r.schema != nil && i < len(r.schema.Fields); i++ {
			if f := &r.schema.Fields[i]; !yield(f.Name, f.Value(r.values[i], 0)) {
				return
			}
		}
	}
}

func (r Record) field(getter, name string, bases ...schema.Base) (*schema.Field, []byte) {
	if r.schema == nil {
		return nil, nil
	}
	for i := range r.schema.Fields {
		if f := &r.schema.Fields[i]; f.Name == name && slices.Contains(bases, f.Base) {
			return f, r.values[i]
		}
	}
	r.schema.checkMiss(getter, name, bases)
	return nil, nil
}

// Int returns an integer field, or the tick on which a timer is due.
func (r Record) Int(name string) int64 {
	f, mem := r.field("Int", name, schema.Int, schema.Uint, schema.Timer)
	switch {
	case f == nil:
		return 0
	case f.Base == schema.Int:
		return f.Int(mem)
	}
	return int64(f.Uint(mem))
}

// Float returns a float field.
func (r Record) Float(name string) float64 {
	if f, mem := r.field("Float", name, schema.Float); f != nil {
		return f.Float(mem)
	}
	return 0
}

// Bool returns a bool field.
func (r Record) Bool(name string) bool {
	f, mem := r.field("Bool", name, schema.Bool)
	return f != nil && mem[0] != 0
}

// Text returns a string or text field. It may be another player's words: show it as text, never as markup.
func (r Record) Text(name string) string {
	if f, mem := r.field("Text", name, schema.Text, schema.String); f != nil {
		return string(f.Bytes(mem))
	}
	return ""
}

// Ref returns a field that holds an id.
func (r Record) Ref(name string) ID {
	if f, mem := r.field("Ref", name, schema.ID); f != nil {
		return ID(f.Uint(mem))
	}
	return 0
}

// Bytes returns a copy of a field of bytes.
func (r Record) Bytes(name string) []byte {
	if f, mem := r.field("Bytes", name, schema.Bytes); f != nil {
		return slices.Clone(f.Bytes(mem))
	}
	return nil
}

// Len returns how many items a slice, an array or a map has.
func (r Record) Len(name string) int {
	if f, mem := r.field("Len", name, schema.Slice, schema.Array, schema.Map); f != nil {
		return f.Count(mem)
	}
	return 0
}
