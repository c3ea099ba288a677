package schema

import (
	"encoding"
	"errors"
	"fmt"
	"reflect"
)

// Into copies the value in mem to the Go value that target points at. It matches the fields of a
// struct by name, and leaves alone those that either side lacks.
func (t *Type) Into(mem []byte, target any) error {
	v := reflect.ValueOf(target)
	if v.Kind() != reflect.Pointer || v.IsNil() {
		return errors.New("the target must be a pointer")
	}
	return t.into(mem, v.Elem())
}

func (t *Type) into(mem []byte, v reflect.Value) error {
	switch unsigned := t.Base == Uint || t.Base == ID || t.Base == Timer; {
	case v.Kind() == reflect.Interface && v.NumMethod() == 0:
		v.Set(reflect.ValueOf(t.Value(mem, 0)))
	case t.Base == Bool && v.Kind() == reflect.Bool:
		v.SetBool(mem[0] != 0)
	case t.Base == Int && v.CanInt() && !v.OverflowInt(t.Int(mem)):
		v.SetInt(t.Int(mem))
	case unsigned && v.CanUint() && !v.OverflowUint(t.Uint(mem)):
		v.SetUint(t.Uint(mem))
	case t.Base == Uint && v.CanInt() && int64(t.Uint(mem)) >= 0 && !v.OverflowInt(int64(t.Uint(mem))):
		v.SetInt(int64(t.Uint(mem)))
	case t.Base == Float && v.CanFloat():
		v.SetFloat(t.Float(mem))
	case t.Base == Timer && v.Kind() == reflect.Struct:
		// A game's own timer means nothing outside its region.
	case t.Base == Text:
		return t.textInto(TextIn(mem[:t.Size]), v)
	case t.Base == Array && (v.Kind() == reflect.Slice || v.Kind() == reflect.Array):
		return t.itemsInto(mem, v)
	case t.Base == Struct && v.Kind() == reflect.Struct:
		for i := range t.Fields {
			f := &t.Fields[i]
			if field := v.FieldByName(f.Name); field.CanSet() {
				if err := f.into(f.In(mem), field); err != nil {
					return fmt.Errorf("field %s: %w", f.Name, err)
				}
			}
		}
	default:
		return t.errTarget(v)
	}
	return nil
}

func (t *Type) errTarget(v reflect.Value) error {
	return fmt.Errorf("this %s does not fit in a %s", baseNames[t.Base], v.Type())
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

func (t *Type) itemsInto(mem []byte, v reflect.Value) error {
	n := t.usedLen(mem)
	if v.SetZero(); v.Kind() == reflect.Slice {
		v.Set(reflect.MakeSlice(v.Type(), n, n))
	}
	if n > v.Len() {
		return t.errTarget(v)
	}
	for i := range n {
		if err := t.Elem.into(t.elem(mem, i), v.Index(i)); err != nil {
			return fmt.Errorf("item %d: %w", i, err)
		}
	}
	return nil
}
