package schema

import (
	"bytes"
	"cmp"
	"encoding"
	"errors"
	"fmt"
	"reflect"
)

// Into copies a value to the Go value that target points at, which is of another type. It matches the
// fields of a struct by name, and leaves alone those that either side lacks.
func (t *Type) Into(data []byte, target any) error {
	v := reflect.ValueOf(target)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return errors.New("the target must be a pointer")
	}
	return t.into(data, v.Elem())
}

func (t *Type) into(data []byte, v reflect.Value) error {
	switch kind := v.Kind(); {
	case t.Base == Unknown:
	case t.Base == Optional && data[0] == 0:
		v.SetZero()
	case t.Base == Optional:
		return t.Elem.into(data[1:], v)
	case kind == reflect.Interface && v.NumMethod() == 0:
		v.Set(reflect.ValueOf(t.Value(data, 0)))
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		return t.into(data, v.Elem())
	case t.Base <= Timer:
		return t.scalarInto(data, v)
	case t.Base == Text || t.Base == String:
		return t.textInto(t.Bytes(data), v)
	case t.Base == Bytes && kind == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
		v.SetBytes(bytes.Clone(t.Bytes(data)))
	case (t.Base == Array || t.Base == Slice) && (kind == reflect.Slice || kind == reflect.Array):
		return t.itemsInto(data, v)
	case t.Base == Map && isMap(v.Type()):
		return t.itemsInto(data, mapEntries(v))
	case t.Base == Map && kind == reflect.Map:
		return t.entriesInto(data, v)
	case t.Base == Struct && kind == reflect.Struct:
		for f, value := range t.FieldValues(data) {
			if field := v.FieldByName(f.Name); field.CanSet() {
				if err := f.into(value, field); err != nil {
					return fmt.Errorf("field %s: %w", f.Name, err)
				}
			}
		}
	default:
		return t.errTarget(v)
	}
	return nil
}

func (t *Type) scalarInto(data []byte, v reflect.Value) error {
	switch unsigned := t.Base == Uint || t.Base == ID || t.Base == Timer; {
	case t.Base == Bool && v.Kind() == reflect.Bool:
		v.SetBool(data[0] != 0)
	case t.Base == Int && v.CanInt() && !v.OverflowInt(t.Int(data)):
		v.SetInt(t.Int(data))
	case unsigned && v.CanUint() && !v.OverflowUint(t.Uint(data)):
		v.SetUint(t.Uint(data))
	case t.Base == Uint && v.CanInt() && int64(t.Uint(data)) >= 0 && !v.OverflowInt(int64(t.Uint(data))):
		v.SetInt(int64(t.Uint(data)))
	case t.Base == Float && v.CanFloat():
		v.SetFloat(t.Float(data))
	case t.Base == Timer && v.Kind() == reflect.Struct:
		// A game's own timer means nothing outside its region.
	default:
		return t.errTarget(v)
	}
	return nil
}

func (t *Type) errTarget(v reflect.Value) error {
	return fmt.Errorf("this %s does not fit in a %s", t.Base, v.Type())
}

func (t *Type) textInto(text []byte, v reflect.Value) error {
	if unmarshaler, ok := reflect.TypeAssert[encoding.TextUnmarshaler](v.Addr()); ok {
		return unmarshaler.UnmarshalText(text)
	}
	switch {
	case v.Kind() == reflect.String:
		v.SetString(string(text))
	case v.Kind() == reflect.Array && v.Type().Elem().Kind() == reflect.Uint8 && v.Len() >= len(text):
		v.SetZero()
		copy(v.Bytes(), text)
	default:
		return t.errTarget(v)
	}
	return nil
}

func (t *Type) itemsInto(data []byte, v reflect.Value) error {
	n := t.used(data, (*Type).IsZero)
	if v.SetZero(); v.Kind() == reflect.Slice && (n > 0 || t.Base == Array) {
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	}
	if n > v.Len() {
		return t.errTarget(v)
	}
	_, data = t.open(data)
	for i := range n {
		if err := t.item.into(data, v.Index(i)); err != nil {
			return t.errItem(i, err)
		}
		data = t.item.skip(data)
	}
	return nil
}

func (t *Type) entriesInto(data []byte, v reflect.Value) error {
	v.Set(reflect.MakeMapWithSize(v.Type(), t.Count(data)))
	for key, value := range t.Items(data) {
		k, item := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		if err := cmp.Or(t.Key.into(key, k), t.Elem.into(value, item)); err != nil {
			return fmt.Errorf("key %q: %w", t.Key.KeyText(key), err)
		}
		v.SetMapIndex(k, item)
	}
	return nil
}
