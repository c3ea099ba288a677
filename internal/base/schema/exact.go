package schema

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/worldmesh/worldmesh/internal/base/codec"
)

// AppendExact appends every bit of the value but none of its padding, whose content Go leaves
// undefined. Equal values give equal bytes, so this is what is hashed.
func (t *Type) AppendExact(b, mem []byte) []byte {
	switch {
	case t.Base == Struct:
		for i := range t.Fields {
			b = t.Fields[i].AppendExact(b, t.Fields[i].In(mem))
		}
	case t.Base == Array && t.Elem.Base >= Array:
		for i := range t.Len {
			b = t.Elem.AppendExact(b, t.elem(mem, i))
		}
	default:
		b = append(b, mem[:t.Size]...)
	}
	return b
}

// exactLen is usedLen without the wire's rounding, which must not cost a save its small values.
func (t *Type) exactLen(mem []byte) int {
	var item []byte
	for n := t.Len; n > 0; n-- {
		if item = t.Elem.AppendExact(item[:0], t.elem(mem, n-1)); !bytes.Equal(item, zeros[:len(item)]) {
			return n
		}
	}
	return 0
}

// ReadExact is the inverse of AppendExact.
func (t *Type) ReadExact(r *codec.Reader, mem []byte) {
	switch {
	case t.Base == Struct:
		for i := range t.Fields {
			t.Fields[i].ReadExact(r, t.Fields[i].In(mem))
		}
	case t.Base == Array && t.Elem.Base >= Array:
		for i := range t.Len {
			t.Elem.ReadExact(r, t.elem(mem, i))
		}
	default:
		if copy(mem[:t.Size], r.Take(t.Size)); t.Base == Bool && mem[0] > 1 {
			r.Fail(errors.New("a bool is neither 0 nor 1"))
		}
	}
}

// Check reports the first part of a value that could not be sent or saved: a float that is not
// within Limit, or a text that is not UTF-8.
func (t *Type) Check(mem []byte) error {
	switch t.Base {
	case Float:
		if v := t.Float(mem); !InRange(v) {
			return errRange(v)
		}
	case Text:
		if !utf8.Valid(TextIn(mem[:t.Size])) {
			return errors.New("the text is not UTF-8")
		}
	case Array:
		for i := range t.Len {
			if err := t.Elem.Check(t.elem(mem, i)); err != nil {
				return fmt.Errorf("item %d: %w", i, err)
			}
		}
	case Struct:
		for i := range t.Fields {
			if err := t.Fields[i].Check(t.Fields[i].In(mem)); err != nil {
				return fmt.Errorf("field %s: %w", t.Fields[i].Name, err)
			}
		}
	default:
	}
	return nil
}
