package schema

import (
	"encoding"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/base/ident"
)

// Value returns the value in mem as a bool, int64, uint64, float64, ident.ID, string, []any or
// map[string]any. An array leaves out its trailing zero values. A running timer is given as its
// tick less epoch, and at least 1, so that a save holds the time that is left.
func (t *Type) Value(mem []byte, epoch ident.Tick) any {
	switch t.Base {
	case Bool:
		return mem[0] != 0
	case Int:
		return t.Int(mem)
	case Float:
		return t.Float(mem)
	case ID:
		return ident.ID(t.Uint(mem))
	case Timer:
		if due := t.Uint(mem); due != 0 {
			return max(due, uint64(epoch)+1) - uint64(epoch)
		}
	case Text:
		return string(TextIn(mem[:t.Size]))
	case Array:
		items := make([]any, t.exactLen(mem))
		for i := range items {
			items[i] = t.Elem.Value(t.elem(mem, i), epoch)
		}
		return items
	case Struct:
		fields := make(map[string]any, len(t.Fields))
		for i := range t.Fields {
			f := &t.Fields[i]
			fields[f.Name] = f.Value(f.In(mem), epoch)
		}
		return fields
	case Uint:
	}
	return t.Uint(mem)
}

// StartTimers turns each timer in mem from the ticks that are left into a tick after now.
func (t *Type) StartTimers(mem []byte, now ident.Tick) {
	switch t.Base {
	case Timer:
		if left := t.Uint(mem); left != 0 {
			t.putUint(mem, uint64(now)+left)
		}
	case Array:
		for i := range t.Len {
			t.Elem.StartTimers(t.elem(mem, i), now)
		}
	case Struct:
		for i := range t.Fields {
			t.Fields[i].StartTimers(t.Fields[i].In(mem), now)
		}
	default:
	}
}

// ScaleTimers multiplies the ticks that each timer in mem has left. One that runs keeps running.
func (t *Type) ScaleTimers(mem []byte, factor float64) {
	const longest = 1 << 62 // so that adding a tick cannot overflow
	t.Leaves(mem, func(t *Type, mem []byte) {
		if t.Base == Timer && t.Uint(mem) != 0 {
			t.putUint(mem, uint64(min(max(math.Round(float64(t.Uint(mem))*factor), 1), longest)))
		}
	})
}

// Set stores a Go value in mem, which must be zero. It takes what Value returns, what JSON
// decodes to, and structs, whose fields it matches by name. A field that the value lacks stays
// zero; one that the type lacks is an error if strict is set, and otherwise ignored.
func (t *Type) Set(mem []byte, value any, strict bool) error {
	return t.set(mem, reflect.ValueOf(value), strict)
}

func (t *Type) set(mem []byte, v reflect.Value, strict bool) error {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch {
	case !v.IsValid():
		return nil
	case t.Base == Bool && v.Kind() == reflect.Bool:
		if v.Bool() {
			mem[0] = 1
		}
		return nil
	case t.Base == ID && v.Kind() == reflect.String:
		var id ident.ID
		err := id.UnmarshalText([]byte(v.String()))
		t.putUint(mem, uint64(id))
		return err
	case t.Base >= Int && t.Base <= Timer:
		return t.setNumber(mem, v)
	case t.Base == Text:
		return t.setText(mem, v)
	case t.Base == Array && (v.Kind() == reflect.Slice || v.Kind() == reflect.Array):
		return t.setItems(mem, v, strict)
	case t.Base == Struct && v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			if err := t.setField(mem, v.Type().Field(i).Name, v.Field(i), strict); err != nil {
				return err
			}
		}
		return nil
	case t.Base == Struct && v.Kind() == reflect.Map && v.Type().Key().Kind() == reflect.String:
		for entry := v.MapRange(); entry.Next(); {
			if err := t.setField(mem, entry.Key().String(), entry.Value(), strict); err != nil {
				return err
			}
		}
		return nil
	}
	return t.errMismatch(v)
}

func (t *Type) errMismatch(v reflect.Value) error {
	return fmt.Errorf("want a value of type %s, not %s", baseNames[t.Base], v.Type())
}

func (t *Type) setField(mem []byte, name string, v reflect.Value, strict bool) error {
	f := t.Field(name)
	if f == nil {
		if strict && name != "_" {
			return fmt.Errorf("there is no field %q", name)
		}
		return nil
	}
	if err := f.set(f.In(mem), v, strict); err != nil {
		return fmt.Errorf("field %s: %w", name, err)
	}
	return nil
}

func (t *Type) setItems(mem []byte, v reflect.Value, strict bool) error {
	if v.Len() > t.Len {
		return fmt.Errorf("%d items do not fit in an array of %d", v.Len(), t.Len)
	}
	for i := range v.Len() {
		if err := t.Elem.set(t.elem(mem, i), v.Index(i), strict); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}

func (t *Type) setText(mem []byte, v reflect.Value) error {
	switch {
	case v.Kind() == reflect.String && v.Type() != reflect.TypeFor[json.Number]():
		return t.putText(mem, []byte(v.String()))
	case v.Kind() == reflect.Array && v.Type().Elem().Kind() == reflect.Uint8:
		text := make([]byte, v.Len())
		for i := range text {
			text[i] = byte(v.Index(i).Uint())
		}
		return t.putText(mem, TextIn(text))
	case v.CanInterface():
		if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok {
			text, err := marshaler.MarshalText()
			if err != nil {
				return err
			}
			return t.putText(mem, text)
		}
	}
	return t.errMismatch(v)
}

// setNumber converts between kinds of number only where that loses nothing but precision.
func (t *Type) setNumber(mem []byte, v reflect.Value) error {
	switch {
	case v.CanInt():
		return t.setInt(mem, v.Int())
	case v.CanUint():
		return t.setUint(mem, v.Uint())
	case v.CanFloat():
		return t.setFloat(mem, v.Float())
	case v.Type() != reflect.TypeFor[json.Number]():
		return t.errMismatch(v)
	}
	if t.Base == Float && v.String() == "-0" {
		return t.putFloat(mem, math.Copysign(0, -1))
	}
	if n, err := strconv.ParseInt(v.String(), 10, 64); err == nil {
		return t.setInt(mem, n)
	}
	if n, err := strconv.ParseUint(v.String(), 10, 64); err == nil {
		return t.setUint(mem, n)
	}
	n, err := strconv.ParseFloat(v.String(), 64)
	if err != nil {
		return fmt.Errorf("%s is not a number within ±%g", v.String(), Limit)
	}
	return t.setFloat(mem, n)
}

func (t *Type) setInt(mem []byte, n int64) error {
	switch {
	case t.Base == Float:
		return t.putFloat(mem, float64(n))
	case t.Base == Int:
		return t.putInt(mem, n)
	case n < 0:
		return fmt.Errorf("%d is negative", n)
	}
	return t.putUnsigned(mem, uint64(n))
}

func (t *Type) setUint(mem []byte, n uint64) error {
	switch {
	case n <= math.MaxInt64:
		return t.setInt(mem, int64(n))
	case t.Base == Int || t.Base == Float:
		return fmt.Errorf("%d is too large", n)
	}
	return t.putUnsigned(mem, n)
}

func (t *Type) setFloat(mem []byte, n float64) error {
	switch {
	case t.Base == Float:
		return t.putFloat(mem, n)
	case n != math.Trunc(n) || !InRange(n):
		return fmt.Errorf("%g is not a whole number within ±%g", n, Limit)
	}
	return t.setInt(mem, int64(n))
}
