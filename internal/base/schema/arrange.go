package schema

import "fmt"

// Arrange checks a description that was read from JSON, and makes it ready for use. It has no Go
// type, so its values exist only packed.
func (t *Type) Arrange() error { return t.arrange(0) }

func (t *Type) arrange(depth int) error {
	if depth > MaxDepth+2 { // a bare message and an entity each add a struct
		return fmt.Errorf("a type is nested more than %d deep", MaxDepth)
	}
	if t.Base != Struct {
		t.Fields = nil
	}
	for i := range t.Fields {
		if err := t.Fields[i].arrange(depth + 1); err != nil {
			return fmt.Errorf("field %q: %w", t.Fields[i].Name, err)
		}
	}
	if t.Base.HasItems() && t.Elem != nil {
		if err := t.Elem.arrange(depth + 1); err != nil {
			return err
		}
	}
	if !t.valid() {
		return fmt.Errorf("this %s is not a valid type", t.Base)
	}
	if t.Base == Map {
		t.Key.measure()
		t.setEntry(NewStruct([]Field{{Name: "Key", Type: *t.Key}, {Name: "Value", Type: *t.Elem}}))
	}
	if t.measure(); t.least > maxPackedBytes {
		return fmt.Errorf("this %s takes more than %d bytes", t.Base, maxPackedBytes)
	}
	return nil
}

func (t *Type) valid() bool {
	bounded := t.Max >= 1 && t.Max <= MaxLength
	switch t.Base {
	case Bool:
		return t.Size == 1
	case Int, Uint:
		return t.Size == 1 || t.Size == 2 || t.Size == 4 || t.Size == 8
	case Float:
		return (t.Size == 4 || t.Size == 8) && (t.Step == 0 || validStep(t.Step))
	case ID, Timer:
		return t.Size == 8
	case Text:
		return t.Size >= 0 && t.Size <= MaxFixedBytes
	case String, Bytes:
		return bounded
	case Unknown:
		t.Max = MaxLength
		return true
	case Struct:
		return !t.Bare || len(t.Fields) == 1
	case Array:
		return t.Elem != nil && t.Len >= 0 && t.Len*max(t.Elem.least, 1) <= MaxFixedBytes && t.Len <= MaxFixedBytes
	case Slice:
		return t.Elem != nil && bounded && t.Elem.least > 0
	case Optional:
		return t.Elem != nil && t.Max == 1 && t.Elem.Base != Optional
	case Map:
		return t.Elem != nil && bounded && t.Key != nil && (t.Key.Base == Int || t.Key.Base == Uint || t.Key.Base == ID || t.Key.Base == String) && t.Key.valid()
	}
	return false
}
