package schema

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/ident"
)

// maxSize bounds a type, whether it comes from a game or over the network.
const maxSize = 1 << 16

// Of describes a Go struct. It refuses anything but plain data, because a value that points at
// other memory could not be copied across a border, saved or hashed.
func Of(goType reflect.Type) (*Type, error) {
	if goType.Kind() != reflect.Struct {
		return nil, fmt.Errorf("%s is not a struct: wrap it in one", goType)
	}
	if goType.Size() > maxSize {
		return nil, fmt.Errorf("%s takes %d bytes: the most is %d", goType, goType.Size(), maxSize)
	}
	t, err := derive(goType, tag{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", goType, err)
	}
	if t.Base != Struct {
		return nil, fmt.Errorf("%s has no fields: wrap it in a struct", goType)
	}
	return &t, nil
}

// tag is a parsed `mesh:"..."` struct tag.
type tag struct {
	audience Audience
	saved    bool
	step     float64
	base     Base
	was      []string
	list     string
}

func parseTag(text string) (tag, error) {
	var t tag
	for word := range strings.SplitSeq(text, ",") {
		switch word = strings.TrimSpace(word); word {
		case "":
		case string(Everyone), string(Owner):
			if t.audience != Nobody && t.audience != Audience(word) {
				return t, errors.New("the tag has both all and owner: choose one")
			}
			t.audience = Audience(word)
		case "saved":
			t.saved = true
		case "text":
			t.base = Text
		case "timer":
			t.base = Timer
		default:
			if name, is := strings.CutPrefix(word, "was="); is && name != "" {
				t.was = append(t.was, name)
				continue
			}
			if name, is := strings.CutPrefix(word, "list="); is && name != "" {
				t.list = name
				continue
			}
			number, isStep := strings.CutPrefix(word, "step=")
			step, err := strconv.ParseFloat(number, 64)
			if !isStep || err != nil || !validStep(step) {
				return t, fmt.Errorf("unknown tag %q: use all, owner, saved, text, was=OldName, list=name or a step from step=0.000001 up", word)
			}
			t.step = step
		}
	}
	return t, nil
}

// validStep keeps every value within Limit countable in an int64.
func validStep(step float64) bool { return step >= 1e-6 && step <= Limit }

func derive(goType reflect.Type, how tag) (Type, error) {
	t := Type{Size: int(goType.Size())}
	switch kind := goType.Kind(); {
	case how.list != "" && kind != reflect.Array && (kind < reflect.Int || kind > reflect.Uint64 || goType == reflect.TypeFor[ident.ID]()),
		how.list != "" && how.base != 0:
		return t, errors.New("the tag list belongs on an integer, or an array of them")
	case how.base == Text && kind == reflect.Array && goType.Elem().Kind() == reflect.Uint8:
		t.Base = Text
	case how.base == Timer && kind == reflect.Uint64:
		t.Base = Timer
	case how.base != 0:
		return t, errors.New("the tag text belongs on an array of bytes")
	case goType == reflect.TypeFor[ident.ID]():
		t.Base = ID
	case kind == reflect.Bool:
		t.Base = Bool
	case kind >= reflect.Int && kind <= reflect.Int64:
		t.Base, t.List = Int, how.list
	case kind >= reflect.Uint && kind <= reflect.Uint64:
		t.Base, t.List = Uint, how.list
	case kind == reflect.Float32 || kind == reflect.Float64:
		t.Base, t.Step = Float, how.step
	case kind == reflect.Array:
		elem, err := derive(goType.Elem(), how)
		t.Base, t.Len, t.Elem = Array, goType.Len(), &elem
		return t, err
	case kind == reflect.Struct:
		return deriveStruct(goType, how.step)
	case kind == reflect.String:
		return t, errors.New("a string is not plain data: use region.Text")
	default:
		return t, fmt.Errorf("%s is not plain data: use numbers, ids, fixed arrays and structs of them", goType)
	}
	return t, nil
}

func deriveStruct(goType reflect.Type, step float64) (Type, error) {
	t := Type{Base: Struct, Size: int(goType.Size())}
	for field := range goType.Fields() {
		how, err := parseTag(field.Tag.Get("mesh"))
		if how.step == 0 {
			how.step = step
		}
		var inner Type
		if err == nil {
			inner, err = derive(field.Type, how)
		}
		if err != nil {
			return t, fmt.Errorf("field %s: %w", field.Name, err)
		}
		if how.base != 0 && !field.IsExported() && goType.NumField() == 1 {
			return inner, nil // an opaque wrapper, such as region.Text
		}
		if field.Name != "_" {
			t.Fields = append(t.Fields, Field{
				Name: field.Name, Type: inner, Audience: how.audience, Saved: how.saved, Offset: int(field.Offset), Was: how.was,
			})
		}
	}
	return t, t.checkEarlierNames()
}

// checkEarlierNames refuses a name that two fields answer to, since a save does not say which it means.
func (t *Type) checkEarlierNames() error {
	for i := range t.Fields {
		f := &t.Fields[i]
		for _, name := range f.Was {
			if t.Field(name) != nil || t.Successor(name) != f {
				return fmt.Errorf("field %s: was=%s names a field that is still there, or that another was too: move the value with Migrate instead", f.Name, name)
			}
		}
	}
	return nil
}

// CheckNesting refuses a tag inside a field that asks for what the field does not do, since a
// field is sent and saved whole.
func (t *Type) CheckNesting() error {
	for i := range t.Fields {
		if path := t.Fields[i].dissenter(&t.Fields[i]); path != "" {
			return fmt.Errorf("field %s%s has a tag that cannot apply, since %[1]s is sent and saved whole: move the field out, or make the tags agree",
				t.Fields[i].Name, path)
		}
	}
	return nil
}

// dissenter returns the path of the first field within t whose tag disagrees with outer's.
func (t *Type) dissenter(outer *Field) string {
	if t.Base == Array {
		return t.Elem.dissenter(outer)
	}
	for i := range t.Fields {
		f := &t.Fields[i]
		if path := f.dissenter(outer); path != "" || f.Audience != Nobody && f.Audience != outer.Audience || f.Saved && !outer.Saved {
			return "." + f.Name + path
		}
	}
	return ""
}

// Arrange checks a description that came over the network and gives it a packed memory layout.
func (t *Type) Arrange() error {
	valid := false
	switch t.Base {
	case Bool:
		valid = t.Size == 1
	case Int, Uint:
		valid = t.Size == 1 || t.Size == 2 || t.Size == 4 || t.Size == 8
	case Float:
		valid = (t.Size == 4 || t.Size == 8) && (t.Step == 0 || validStep(t.Step))
	case ID, Timer:
		valid = t.Size == 8
	case Text:
		valid = t.Size >= 0
	case Array:
		if valid = t.Elem != nil && t.Len >= 0 && t.Len <= maxSize; valid {
			if err := t.Elem.Arrange(); err != nil {
				return err
			}
			t.Size = t.Len * t.Elem.Size
		}
	case Struct:
		valid, t.Size = true, 0
		for i := range t.Fields {
			f := &t.Fields[i]
			if err := f.Arrange(); err != nil {
				return fmt.Errorf("field %q: %w", f.Name, err)
			}
			f.Offset = t.Size
			t.Size += f.Size
		}
	}
	if !valid || t.Size > maxSize {
		return fmt.Errorf("a %s of %d bytes is not a valid type", baseNames[t.Base], t.Size)
	}
	return nil
}
