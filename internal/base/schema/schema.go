// Package schema describes a game's plain-data types, and drives every encoding of them from
// that one description: the wire, saves, the world hash and change detection.
//
// A value is handled as its bytes in memory, so nothing is reflected on per tick. A Type is
// immutable once made, and any goroutine may use it.
package schema

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
)

// Base is what a type is made of.
type Base uint8

// The bases. Int, Uint and Float come in several sizes.
const (
	Bool Base = iota + 1
	Int
	Uint
	Float
	ID
	Timer
	Text
	Array
	Struct
)

var baseNames = []string{"", "bool", "int", "uint", "float", "id", "timer", "text", "array", "struct"}

// MarshalText returns the base's name in the protocol.
func (b Base) MarshalText() ([]byte, error) { return []byte(baseNames[b]), nil }

// UnmarshalText reads what MarshalText wrote.
func (b *Base) UnmarshalText(text []byte) error {
	i := slices.Index(baseNames, string(text))
	if i < 1 {
		return fmt.Errorf("unknown type %q", text)
	}
	*b = Base(i)
	return nil
}

// Audience is who a field is sent to.
type Audience string

// The audiences.
const (
	Nobody   Audience = ""
	Owner    Audience = "owner"
	Everyone Audience = "all"
)

// Limit is the largest magnitude of a float. Anything beyond it, or NaN, is refused: products
// of a few such values still stay finite.
const Limit = 1e12

// Type describes a value. Its JSON form is what clients receive at login.
type Type struct {
	Base Base `json:"type"`
	// Size is the value's bytes in memory; for a text, that is its capacity.
	Size int `json:"size"`
	// Step, if not zero, is the multiple that a float is rounded to on the wire.
	Step   float64 `json:"step,omitempty"`
	Len    int     `json:"len,omitempty"`
	Elem   *Type   `json:"of,omitempty"`
	Fields []Field `json:"fields,omitempty"`
	// List names the game's list that an integer is an index into, if it is one.
	List string `json:"-"`
}

// Field is a named part of a struct.
type Field struct {
	Name string `json:"name"`
	Type
	Audience Audience `json:"audience,omitempty"`
	Saved    bool     `json:"-"`
	Offset   int      `json:"-"`
	// Was has the names that earlier builds saved the field under.
	Was []string `json:"-"`
}

// In returns the field's bytes within those of its struct.
func (f *Field) In(mem []byte) []byte { return mem[f.Offset : f.Offset+f.Size] }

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

// Item returns the type of an array's innermost items, or t if it is no array.
func (t *Type) Item() *Type {
	for t.Base == Array {
		t = t.Elem
	}
	return t
}

// Walk calls visit for every field at any depth, with a path such as "Bag.Count". A path passes
// through arrays without an index.
func (t *Type) Walk(visit func(path string, f *Field)) {
	fields := t.Item().Fields
	for i := range fields {
		f := &fields[i]
		visit(f.Name, f)
		f.Walk(func(path string, inner *Field) { visit(f.Name+"."+path, inner) })
	}
}

// Leaves calls visit for every part of the value in mem that is neither an array nor a struct.
func (t *Type) Leaves(mem []byte, visit func(t *Type, mem []byte)) {
	switch t.Base {
	case Array:
		for i := range t.Len {
			t.Elem.Leaves(t.elem(mem, i), visit)
		}
	case Struct:
		for i := range t.Fields {
			t.Fields[i].Leaves(t.Fields[i].In(mem), visit)
		}
	default:
		visit(t, mem)
	}
}

// Select returns the struct with only the fields that keep accepts, at their old offsets.
func (t *Type) Select(keep func(*Field) bool) *Type {
	part := &Type{Base: Struct, Size: t.Size}
	for i := range t.Fields {
		if keep(&t.Fields[i]) {
			part.Fields = append(part.Fields, t.Fields[i])
		}
	}
	return part
}

func (t *Type) elem(mem []byte, i int) []byte { return mem[i*t.Elem.Size : (i+1)*t.Elem.Size] }

// Uint reads the bits of a value of at most eight bytes.
func (t *Type) Uint(mem []byte) uint64 {
	switch t.Size {
	case 1:
		return uint64(mem[0])
	case 2:
		return uint64(binary.NativeEndian.Uint16(mem))
	case 4:
		return uint64(binary.NativeEndian.Uint32(mem))
	}
	return binary.NativeEndian.Uint64(mem)
}

// Int reads a signed integer.
func (t *Type) Int(mem []byte) int64 {
	unused := 64 - 8*t.Size
	return int64(t.Uint(mem)) << unused >> unused
}

// Float reads a float of either size.
func (t *Type) Float(mem []byte) float64 {
	if t.Size == 4 {
		return float64(math.Float32frombits(binary.NativeEndian.Uint32(mem)))
	}
	return math.Float64frombits(binary.NativeEndian.Uint64(mem))
}

func (t *Type) putUint(mem []byte, v uint64) {
	switch t.Size {
	case 1:
		mem[0] = byte(v)
	case 2:
		binary.NativeEndian.PutUint16(mem, uint16(v))
	case 4:
		binary.NativeEndian.PutUint32(mem, uint32(v))
	default:
		binary.NativeEndian.PutUint64(mem, v)
	}
}

// putInt, putUnsigned and putFloat store a value from outside, if the type can hold it.
func (t *Type) putInt(mem []byte, v int64) error {
	if unused := 64 - 8*t.Size; v<<unused>>unused != v {
		return fmt.Errorf("%d does not fit in %d bits", v, 8*t.Size)
	}
	t.putUint(mem, uint64(v))
	return nil
}

func (t *Type) putUnsigned(mem []byte, v uint64) error {
	if v>>(8*t.Size) != 0 {
		return fmt.Errorf("%d does not fit in %d bits", v, 8*t.Size)
	}
	t.putUint(mem, v)
	return nil
}

func (t *Type) putFloat(mem []byte, v float64) error {
	if !InRange(v) {
		return errRange(v)
	}
	if t.Size == 4 {
		t.putUint(mem, uint64(math.Float32bits(float32(v))))
	} else {
		t.putUint(mem, math.Float64bits(v))
	}
	return nil
}

// InRange reports whether v is a number within Limit.
func InRange(v float64) bool { return math.Abs(v) <= Limit }

func errRange(v float64) error { return fmt.Errorf("%g is not a number within ±%g", v, Limit) }
