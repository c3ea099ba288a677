package schema

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/ident"
)

// Of describes a Go struct. It refuses what could not be copied across a border, saved or hashed,
// with the field's path and what to use instead.
func Of(goType reflect.Type) (*Type, error) {
	t, err := OfMessage(goType)
	if err == nil && t.Bare {
		return nil, fmt.Errorf("%s is not a struct: wrap it in one", goType)
	}
	return t, err
}

// OfMessage is Of for a type that need not be a struct. One that is none is described as Bare.
func OfMessage(goType reflect.Type) (*Type, error) {
	t, err := derive(goType, tag{}, nil)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", goType, err)
	}
	if t.Base != Struct {
		t = Type{Base: Struct, Bare: true, Fields: []Field{{Name: BareField, Type: t}}}
		t.bind(goType)
	}
	return &t, nil
}

// CheckRow refuses what an entity's row cannot hold. A row is copied on every tick, and only a
// string can be shared between the copies.
func (t *Type) CheckRow() (err error) {
	t.Walk(func(path string, f *Field) {
		in := &f.Type
		for in.Base == Array {
			in = in.Elem
		}
		if err == nil && (in.Base.HasItems() || in.Base == Bytes) {
			err = fmt.Errorf("field %s: %s cannot be in a kind's own state: put it in a component (region.NewComponent)", path, in.goType)
		}
	})
	return err
}

// derive describes a Go type. outer has those that it lies within.
func derive(goType reflect.Type, how tag, outer []reflect.Type) (t Type, err error) {
	switch {
	case slices.Contains(outer, goType):
		return t, fmt.Errorf("%s contains itself: keep the parts in one slice, and refer to them by index", goType)
	case len(outer) > MaxDepth:
		return t, fmt.Errorf("it is nested more than %d deep: flatten it", MaxDepth)
	case goType.Size() > MaxFixedBytes:
		return t, fmt.Errorf("%s takes %d bytes, and the most is %d: use a slice", goType, goType.Size(), MaxFixedBytes)
	case goType == reflect.TypeFor[time.Time]():
		return t, errors.New("a time.Time points at a time zone: use an int64 from its Unix method")
	}
	outer = append(outer, goType)
	switch kind := goType.Kind(); {
	case isMap(goType):
		t, err = deriveMap(goType.Field(0).Type, how, outer)
	case how.base == 0 && (kind == reflect.Array || kind == reflect.Pointer || kind == reflect.Slice && !isBytes(goType, how)):
		t, err = deriveItems(goType, how, outer)
	default:
		t, err = deriveSingle(goType, how, outer)
	}
	if err == nil && t.goType == nil {
		t.bind(goType)
	}
	return t, err
}

// isMap recognises region.Map, which this package cannot import.
func isMap(goType reflect.Type) bool {
	return goType.Kind() == reflect.Struct && goType.NumField() == 1 && goType.Field(0).Tag == `mesh:"map"`
}

func isBytes(goType reflect.Type, how tag) bool {
	return goType.Elem() == reflect.TypeFor[byte]() && how.list == ""
}

func deriveSingle(goType reflect.Type, how tag, outer []reflect.Type) (t Type, err error) {
	switch kind := goType.Kind(); {
	case how.list != "" && (kind < reflect.Int || kind > reflect.Uint64 || goType == reflect.TypeFor[ident.ID]() || how.base != 0):
		return t, errors.New("the tag list belongs on an integer, or a collection of them")
	case how.keyList != "":
		return t, errors.New("the tag keylist belongs on a region.Map whose keys are integers")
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
	case kind == reflect.String:
		t.Base = String
		t.Max, how = how.ceiling(DefaultStringBytes)
	case kind == reflect.Slice:
		t.Base = Bytes
		t.Max, how = how.ceiling(DefaultBytes)
	case kind == reflect.Struct:
		t, err = deriveStruct(goType, how.step, outer)
	default:
		return t, fmt.Errorf("%s %s", goType, whyNot(kind))
	}
	if err == nil && len(how.max) > 0 {
		err = errors.New("the tag has a max too many: each belongs to one string, slice or map, from the outside in")
	}
	return t, err
}

func whyNot(kind reflect.Kind) string {
	switch kind {
	case reflect.Map:
		return "has no order, so that a replay would differ: use region.Map"
	case reflect.Interface:
		return "could hold anything: use a struct with a pointer for each case"
	case reflect.Complex64, reflect.Complex128:
		return "is not supported: use a struct of two floats"
	default:
		return "is not data: use a number that stands for it"
	}
}

func deriveItems(goType reflect.Type, how tag, outer []reflect.Type) (t Type, err error) {
	switch goType.Kind() {
	case reflect.Array:
		t.Base, t.Len = Array, goType.Len()
	case reflect.Slice:
		t.Base = Slice
		t.Max, how = how.ceiling(DefaultItems)
	default:
		t.Base, t.Max = Optional, 1
	}
	elem, err := derive(goType.Elem(), how, outer)
	switch t.Elem = &elem; {
	case err != nil:
	case t.Base == Optional && elem.Base == Optional:
		err = fmt.Errorf("%s is optional twice over: use one pointer", goType)
	case t.Base == Slice && elem.least == 0:
		err = fmt.Errorf("the items of %s hold nothing: use a count", goType)
	}
	return t, err
}

// deriveMap takes the slice that a map keeps its entries in.
func deriveMap(entries reflect.Type, how tag, outer []reflect.Type) (t Type, err error) {
	t.Base = Map
	t.Max, how = how.ceiling(DefaultItems)
	key, value := entries.Elem().Field(0), entries.Elem().Field(1)
	keyTag := tag{list: how.keyList}
	if how.keyList = ""; key.Type.Kind() == reflect.String && len(how.max) > 0 {
		keyTag.max, how.max = how.max[:1], how.max[1:]
	}
	entry := &Type{Base: Struct, Fields: []Field{{Name: key.Name}, {Name: value.Name, Offset: int(value.Offset)}}}
	if entry.Fields[0].Type, err = derive(key.Type, keyTag, outer); err != nil {
		return t, fmt.Errorf("its key: %w", err)
	}
	if entry.Fields[1].Type, err = derive(value.Type, how, outer); err != nil {
		return t, err
	}
	entry.bind(entries.Elem())
	t.setEntry(entry)
	t.bind(entries)
	return t, nil
}

func deriveStruct(goType reflect.Type, step float64, outer []reflect.Type) (Type, error) {
	t := Type{Base: Struct}
	for field := range goType.Fields() {
		how, err := parseTag(field.Tag.Get("mesh"))
		if how.step == 0 {
			how.step = step
		}
		var inner Type
		if err == nil {
			inner, err = derive(field.Type, how, outer)
		}
		if err == nil && field.Name == "_" && inner.variable {
			err = errors.New("a blank field holds no data: give it a name")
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

// bind completes a type whose parts are known, with how it lies in memory.
func (t *Type) bind(goType reflect.Type) {
	t.goType, t.memory, t.Size = goType, int(goType.Size()), int(goType.Size())
	t.measure()
	if t.dense = !t.variable && t.least == t.memory; t.variable {
		t.Size = 0
	}
	if !t.variable && t.memory <= maxRunBytes {
		t.runs = t.appendRuns(nil, 0)
	}
	switch t.Base {
	case String:
		t.strings = 1
	case Array:
		t.strings = t.Len * t.Elem.strings
	case Struct:
		for i := range t.Fields {
			t.Fields[i].firstString, t.strings = t.strings, t.strings+t.Fields[i].strings
		}
	default:
	}
}

// maxRunBytes is the size up to which listing a type's runs costs little memory.
const maxRunBytes = 1024

func (t *Type) appendRuns(runs []run, at int) []run {
	switch n := len(runs); {
	case t.memory == 0:
	case t.dense && n > 0 && runs[n-1].end == at:
		runs[n-1].end += t.memory
	case t.dense:
		runs = append(runs, run{at, at + t.memory})
	case t.Base == Array:
		for i := range t.Len {
			runs = t.Elem.appendRuns(runs, at+i*t.Elem.memory)
		}
	default:
		for i := range t.Fields {
			runs = t.Fields[i].appendRuns(runs, at+t.Fields[i].Offset)
		}
	}
	return runs
}
