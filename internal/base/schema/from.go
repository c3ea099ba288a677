package schema

import (
	"cmp"
	"encoding"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"reflect"
	"slices"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/ident"
)

// AppendValue packs a Go value of another type. It takes what Value returns, what JSON decodes to, and
// structs, whose fields it matches by name. A field that the value lacks is zero; one that the type
// lacks is an error if strict is set, and otherwise ignored.
func (t *Type) AppendValue(b []byte, value any, strict bool) ([]byte, error) {
	return t.from(b, reflect.ValueOf(value), strict)
}

func (t *Type) from(b []byte, v reflect.Value, strict bool) ([]byte, error) {
	for v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		v = v.Elem()
	}
	switch kind := v.Kind(); {
	case len(b) > maxPackedBytes:
		return b, errTooLarge
	case !v.IsValid():
		return append(b, t.Zero()...), nil
	case t.Base == Optional:
		return t.Elem.from(append(b, 1), v, strict)
	case t.Base == Bool && kind == reflect.Bool:
		return codec.AppendBool(b, v.Bool()), nil
	case t.Base == ID && kind == reflect.String:
		var id ident.ID
		err := id.UnmarshalText([]byte(v.String()))
		return t.appendBits(b, uint64(id)), err
	case t.Base >= Int && t.Base <= Timer:
		return t.fromNumber(b, v)
	case t.Base == Text || t.Base == String:
		return t.fromText(b, v)
	case t.Base == Bytes:
		return t.fromBytes(b, v)
	case (t.Base == Array || t.Base == Slice) && (kind == reflect.Slice || kind == reflect.Array):
		return t.fromItems(b, v, strict)
	case t.Base == Map && (kind == reflect.Map || isMap(v.Type())):
		return t.fromEntries(b, v, strict)
	case t.Base == Struct && (kind == reflect.Struct && !isMap(v.Type()) || kind == reflect.Map && v.Type().Key().Kind() == reflect.String):
		return t.fromFields(b, v, strict)
	}
	return b, t.errMismatch(v)
}

func (t *Type) errMismatch(v reflect.Value) error {
	return fmt.Errorf("want a value of type %s, not %s", t.Base, v.Type())
}

func (t *Type) fromFields(b []byte, v reflect.Value, strict bool) (_ []byte, err error) {
	var unused int
	if v.Kind() == reflect.Struct {
		unused = v.NumField()
	} else {
		unused = v.Len()
	}
	for i := range t.Fields {
		field, found := fieldOf(v, t.Fields[i].Name, i)
		if b, err = t.Fields[i].from(b, field, strict); err != nil {
			return b, fmt.Errorf("field %s: %w", t.Fields[i].Name, err)
		}
		if found {
			unused--
		}
	}
	if strict && unused > 0 {
		for _, name := range namesOf(v) {
			if t.Field(name) == nil && name != "_" {
				return b, fmt.Errorf("there is no field %q", name)
			}
		}
	}
	return b, nil
}

// fieldOf returns a field of a struct or a map. In a struct it looks from the likely place on.
func fieldOf(v reflect.Value, name string, likely int) (field reflect.Value, found bool) {
	if v.Kind() == reflect.Struct {
		for n := range v.NumField() {
			if i := (likely + n) % v.NumField(); v.Type().Field(i).Name == name {
				return v.Field(i), true
			}
		}
		return field, false
	}
	if v.CanInterface() {
		if fields, ok := reflect.TypeAssert[map[string]any](v); ok { // as every save is, and many times faster
			value, found := fields[name]
			return reflect.ValueOf(value), found
		}
	}
	field = v.MapIndex(reflect.ValueOf(name).Convert(v.Type().Key()))
	return field, field.IsValid()
}

func namesOf(v reflect.Value) (names []string) {
	if v.Kind() == reflect.Struct {
		for field := range v.Type().Fields() {
			names = append(names, field.Name)
		}
		return names
	}
	for key := range v.Seq() {
		names = append(names, key.String())
	}
	slices.Sort(names)
	return names
}

func (t *Type) fromItems(b []byte, v reflect.Value, strict bool) (_ []byte, err error) {
	if v.Len() > t.capacity() {
		return b, t.errCount(uint64(v.Len()))
	}
	b = t.appendCount(b, v.Len())
	for i := range v.Len() {
		if b, err = t.Elem.from(b, v.Index(i), strict); err != nil {
			return b, t.errItem(i, err)
		}
	}
	if t.Base == Array {
		b = append(b, make([]byte, (t.Len-v.Len())*t.Elem.least)...)
	}
	return b, nil
}

func (t *Type) fromEntries(b []byte, v reflect.Value, strict bool) ([]byte, error) {
	var entries [][]byte
	size := len(b)
	for key, value := range entriesOf(v) {
		if key.Kind() == reflect.String && (t.Key.Base == Int || t.Key.Base == Uint) {
			key = reflect.ValueOf(json.Number(key.String()))
		}
		entry, err := t.Key.from(nil, key, strict)
		if err == nil {
			entry, err = t.Elem.from(entry, value, strict)
		}
		if size += len(entry); err != nil || size > maxPackedBytes {
			return b, fmt.Errorf("key %q: %w", fmt.Sprint(key), cmp.Or(err, errTooLarge))
		}
		entries = append(entries, entry)
	}
	if len(entries) > t.Max {
		return b, t.errCount(uint64(len(entries)))
	}
	slices.SortFunc(entries, t.Key.compare)
	b = t.appendCount(b, len(entries))
	for i, entry := range entries {
		if i > 0 && t.Key.compare(entries[i-1], entry) == 0 {
			return b, fmt.Errorf("the key %q is there twice", t.Key.KeyText(entry))
		}
		b = append(b, entry...)
	}
	return b, nil
}

// entriesOf yields the entries of a native map or a region.Map.
func entriesOf(v reflect.Value) iter.Seq2[reflect.Value, reflect.Value] {
	if v.Kind() == reflect.Map {
		return v.Seq2()
	}
	return func(yield func(key, value reflect.Value) bool) {
		for _, entry := range v.Field(0).Seq2() {
			if !yield(entry.Field(0), entry.Field(1)) {
				return
			}
		}
	}
}

func (t *Type) fromText(b []byte, v reflect.Value) ([]byte, error) {
	switch {
	case v.Kind() == reflect.String && v.Type() != reflect.TypeFor[json.Number]():
		return t.appendText(b, []byte(v.String()))
	case v.Kind() == reflect.Array && v.Type().Elem().Kind() == reflect.Uint8:
		text := make([]byte, v.Len())
		for i := range text {
			text[i] = byte(v.Index(i).Uint())
		}
		return t.appendText(b, TextIn(text))
	case v.CanInterface():
		if marshaler, ok := reflect.TypeAssert[encoding.TextMarshaler](v); ok {
			text, err := marshaler.MarshalText()
			if err != nil {
				return b, err
			}
			return t.appendText(b, text)
		}
	}
	return b, t.errMismatch(v)
}

// fromBytes takes bytes, a list of numbers, or base64 as JSON has it.
func (t *Type) fromBytes(b []byte, v reflect.Value) (_ []byte, err error) {
	var content []byte
	switch kind := v.Kind(); {
	case kind == reflect.String && v.Type() != reflect.TypeFor[json.Number]():
		if content, err = base64.StdEncoding.DecodeString(v.String()); err != nil {
			return b, fmt.Errorf("want bytes in base64: %w", err)
		}
	case kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		content = v.Bytes()
	case kind == reflect.Slice || kind == reflect.Array:
		one := Type{Base: Uint, Size: 1, least: 1}
		for i := range v.Len() {
			if content, err = one.from(content, v.Index(i), true); err != nil {
				return b, t.errItem(i, err)
			}
		}
	default:
		return b, t.errMismatch(v)
	}
	return t.appendText(b, content)
}

// fromNumber converts between kinds of number only where that loses nothing but precision.
func (t *Type) fromNumber(b []byte, v reflect.Value) ([]byte, error) {
	switch {
	case v.CanInt():
		return t.fromInt(b, v.Int())
	case v.CanUint():
		return t.fromUint(b, v.Uint())
	case v.CanFloat():
		return t.fromFloat(b, v.Float())
	case v.Type() != reflect.TypeFor[json.Number]():
		return b, t.errMismatch(v)
	}
	if t.Base == Float && v.String() == "-0" {
		return t.appendFloat(b, math.Copysign(0, -1))
	}
	if n, err := strconv.ParseInt(v.String(), 10, 64); err == nil {
		return t.fromInt(b, n)
	}
	if n, err := strconv.ParseUint(v.String(), 10, 64); err == nil {
		return t.fromUint(b, n)
	}
	n, err := strconv.ParseFloat(v.String(), 64)
	if err != nil {
		return b, fmt.Errorf("%s is not a number within ±%g", v.String(), Limit)
	}
	return t.fromFloat(b, n)
}

func (t *Type) fromInt(b []byte, n int64) ([]byte, error) {
	switch {
	case t.Base == Float:
		return t.appendFloat(b, float64(n))
	case t.Base == Int:
		return t.appendInt(b, n)
	case n < 0:
		return b, fmt.Errorf("%d is negative", n)
	}
	return t.appendUint(b, uint64(n))
}

func (t *Type) fromUint(b []byte, n uint64) ([]byte, error) {
	switch {
	case n <= math.MaxInt64:
		return t.fromInt(b, int64(n))
	case t.Base == Int || t.Base == Float:
		return b, fmt.Errorf("%d is too large", n)
	}
	return t.appendUint(b, n)
}

func (t *Type) fromFloat(b []byte, n float64) ([]byte, error) {
	switch {
	case t.Base == Float:
		return t.appendFloat(b, n)
	case n != math.Trunc(n) || !InRange(n):
		return b, fmt.Errorf("%g is not a whole number within ±%g", n, Limit)
	}
	return t.fromInt(b, int64(n))
}
