// Package schema describes a game's types, and drives every encoding of them from that one
// description: the wire, links, saves, the world hash, differences and inspection.
//
// Outside game code a value is held packed: its fields back to back without padding, with a count
// before whatever varies in length. Equal values pack to equal bytes, and the zero value to zeros.
// memory.go converts between that and Go values, and every other file works on the packed form.
// Only Check and the functions that take a codec.Reader accept bytes that may be malformed.
//
// A Type is immutable once made, and any goroutine may use it.
package schema

import (
	"reflect"
	"slices"
)

// Base is what a type is made of.
type Base uint8

// The bases. Int, Uint and Float come in several sizes. Text has a fixed size, and String does not.
const (
	Bool Base = iota + 1
	Int
	Uint
	Float
	ID
	Timer
	Text
	String
	Bytes
	// Unknown is any type of a later protocol. It is a length and that many bytes, so it can be skipped.
	Unknown
	Struct
	Array
	Slice
	Map
	Optional
)

var baseNames = []string{
	"", "bool", "int", "uint", "float", "id", "timer", "text", "string", "bytes", "unknown", "struct", "array", "list", "map", "optional",
}

// String returns the base's name in the protocol.
func (b Base) String() string { return baseNames[b] }

// MarshalText returns the base's name in the protocol.
func (b Base) MarshalText() ([]byte, error) { return []byte(b.String()), nil }

// UnmarshalText reads what MarshalText wrote. Any other name is Unknown.
func (b *Base) UnmarshalText(text []byte) error {
	if *b = Unknown; slices.Contains(baseNames, string(text)) {
		*b = Base(slices.Index(baseNames, string(text)))
	}
	return nil
}

// HasItems reports whether the base is Array, Slice, Map or Optional, whose Elem is the type of each item.
func (b Base) HasItems() bool { return b >= Array }

// Audience is who a field is sent to.
type Audience string

// The audiences.
const (
	Nobody   Audience = ""
	Owner    Audience = "owner"
	Team     Audience = "team"
	Everyone Audience = "all"
)

// Type describes a value. Its JSON form is what clients receive at login.
type Type struct {
	Base Base `json:"type"`
	// Size is the bytes in memory of a value of fixed size. For a text, that is its capacity.
	Size int `json:"size"`
	// Step, if not zero, is the multiple that a float is rounded to on the wire.
	Step float64 `json:"step,omitempty"`
	// Len is an array's length. Max is the most bytes of a string, or items of a slice, map or optional.
	Len    int     `json:"len,omitempty"`
	Max    int     `json:"max,omitempty"`
	Key    *Type   `json:"key,omitempty"`
	Elem   *Type   `json:"of,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	// Bare marks a struct that only wraps a message which is no struct, in the field BareField.
	Bare bool `json:"bare,omitempty"`
	// AnyFloat exempts a float from Limit. No client is sent such a type.
	AnyFloat bool `json:"any,omitempty"`
	// List names the game's list that an integer is an index into, if it is one.
	List string `json:"-"`

	// item is Elem, or for a map a struct of the key and the value. A map is then a slice in key order.
	item *Type
	// least is the packed size of the zero value, and of every value unless variable is set.
	least    int
	variable bool
	// rounds is set if it holds a float with a step, and checked if it holds anything that can be invalid.
	rounds, checked bool

	// The rest is set for a type that Of has made. dense is set if its memory is its packed form.
	goType  reflect.Type
	memory  int
	dense   bool
	strings int
	// runs are the stretches of memory between the padding of a small value of fixed size, or else nil.
	runs []run
}

type run struct{ start, end int }

// BareField is the name under which a bare message has its value.
const BareField = "Value"

// Field is a named part of a struct.
type Field struct {
	Name string `json:"name"`
	Type
	Audience Audience `json:"audience,omitempty"`
	Saved    bool     `json:"-"`
	Offset   int      `json:"-"`
	// Was has the names that earlier builds saved the field under.
	Was []string `json:"-"`

	// firstString is how many strings of its struct come before it.
	firstString int
}

// NewStruct returns the struct of some fields. It has no Go type, so its values exist only packed.
func NewStruct(fields []Field) *Type {
	t := &Type{Base: Struct, Fields: fields}
	t.measure()
	return t
}

// Select returns the struct of the fields that keep accepts.
func (t *Type) Select(keep func(*Field) bool) *Type {
	return NewStruct(slices.DeleteFunc(slices.Clone(t.Fields), func(f Field) bool { return !keep(&f) }))
}

// measure derives what follows from a type's parts, which have been measured.
func (t *Type) measure() {
	switch t.Base {
	case Struct:
		t.least = 0
		for i := range t.Fields {
			f := &t.Fields[i]
			t.least, t.variable, t.rounds, t.checked = t.least+f.least, t.variable || f.variable, t.rounds || f.rounds, t.checked || f.checked
		}
	case Array:
		t.item = t.Elem
		t.least, t.variable, t.rounds, t.checked = t.Len*t.Elem.least, t.Elem.variable, t.Elem.rounds, t.Elem.checked
	case Slice, Map, Optional:
		if t.Base != Map {
			t.item = t.Elem
		}
		t.least, t.variable, t.rounds, t.checked = 1, true, t.Elem.rounds, true
	case String, Bytes, Unknown:
		t.least, t.variable, t.checked = 1, true, true
	default:
		t.least, t.rounds, t.checked = t.Size, t.Base == Float && t.Step != 0, t.Base == Bool || t.Base == Float || t.Base == Text
	}
}

// setEntry makes a struct of two fields the entry of a map.
func (t *Type) setEntry(entry *Type) {
	t.item, t.Key, t.Elem = entry, &entry.Fields[0].Type, &entry.Fields[1].Type
}

// Variable reports whether values differ in their packed size.
func (t *Type) Variable() bool { return t.variable }

// CanBeInvalid reports whether Check can fail on a Go value of the type.
func (t *Type) CanBeInvalid() bool { return t.checked }

// GoName returns the name of the Go type that the type was derived from, or "" if it has none.
func (t *Type) GoName() string {
	if t.goType == nil {
		return ""
	}
	return t.goType.Name()
}

// MinSize returns the packed size of the zero value, than which none is smaller.
func (t *Type) MinSize() int { return t.least }

// Field returns the field of that name, or nil.
func (t *Type) Field(name string) *Field {
	for i := range t.Fields {
		if t.Fields[i].Name == name {
			return &t.Fields[i]
		}
	}
	return nil
}

// Successor returns the field that has or once had that name, or nil.
func (t *Type) Successor(name string) *Field {
	for i := range t.Fields {
		if f := &t.Fields[i]; f.Name == name || slices.Contains(f.Was, name) {
			return f
		}
	}
	return nil
}

// Item returns the type of the innermost items, or t if it has no items. A map's items are its values.
func (t *Type) Item() *Type {
	for t.Base.HasItems() {
		t = t.Elem
	}
	return t
}

// Walk calls visit for every field at any depth, with a path such as "Bag.Count". A path passes
// through items without an index.
func (t *Type) Walk(visit func(path string, f *Field)) {
	fields := t.Item().Fields
	for i := range fields {
		f := &fields[i]
		visit(f.Name, f)
		f.Walk(func(path string, inner *Field) { visit(f.Name+"."+path, inner) })
	}
}
