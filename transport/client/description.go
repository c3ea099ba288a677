package client

import (
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/protocol"
)

// description is the game as one build of the server describes it. Records and inputs point at it,
// so any goroutine may use it.
type description struct {
	world *protocol.World
	// These are indexed as in world.
	kinds, inputs, notices []recordType

	onMistake func(error)
	// checked has the reads that have been looked into, and reported the texts that onMistake has had.
	checked, reported sync.Map
}

// recordType is a kind, an input or a notice.
type recordType struct {
	*schema.Type
	game *description
	// sort is which of the three it is, and siblings are all of that sort.
	sort, name string
	siblings   []recordType
}

func describe(w *protocol.World, onMistake func(error)) *description {
	d := &description{world: w, onMistake: onMistake, kinds: make([]recordType, len(w.Kinds))}
	for i, kind := range w.Kinds {
		d.kinds[i] = recordType{kind.Type, d, "kind", kind.Name, d.kinds}
	}
	messages := func(sort string, list []protocol.Message) []recordType {
		types := make([]recordType, len(list))
		for i, message := range list {
			types[i] = recordType{message.Type, d, sort, message.Name, types}
		}
		return types
	}
	d.inputs, d.notices = messages("input", w.Inputs), messages("notice", w.Notices)
	return d
}

// logged is for the whole process, which may have thousands of clients with the same mistake.
var logged sync.Map

func (d *description) report(mistake error) {
	if d.onMistake != nil {
		if _, again := d.reported.LoadOrStore(mistake.Error(), nil); !again {
			d.onMistake(mistake)
		}
	} else if _, again := logged.LoadOrStore(mistake.Error(), nil); !again {
		slog.Error("a mistake in the use of the worldmesh client", "error", mistake)
	}
}

// getters names the method that reads each base.
var getters = map[schema.Base]string{
	schema.Bool: "Bool", schema.Int: "Int", schema.Uint: "Int", schema.Timer: "Int", schema.Float: "Float",
	schema.ID: "Ref", schema.Text: "Text", schema.String: "Text", schema.Array: "Decode", schema.Struct: "Decode",
}

// checkMiss looks into a getter that has found nothing. That is no mistake if it would have on
// another kind, as in a loop over all entities, or if the field is one that the server keeps to itself.
func (t *recordType) checkMiss(getter, name string) {
	type read struct{ sort, getter, name string }
	if _, done := t.game.checked.Load(read{t.sort, getter, name}); done {
		return
	}
	t.game.checked.Store(read{t.sort, getter, strings.Clone(name)}, nil)
	remedy := fmt.Sprintf("no %s has a field of that name; this one has %s", t.sort, t.fieldNames())
	for i := range t.siblings {
		if f := t.siblings[i].Field(name); f != nil && getters[f.Base] == getter {
			return
		} else if f != nil {
			remedy = "read that field with " + getters[f.Base]
		}
	}
	if t.Field(name) != nil || !t.isUnsent(name) {
		t.game.report(fmt.Errorf("%s(%q) on the %s %q: %s", getter, name, t.sort, t.name, remedy))
	}
}

func (t *recordType) isUnsent(name string) bool {
	return t.sort == "kind" && slices.Contains(t.game.world.Unsent, protocol.NameHash(name))
}

func (t *recordType) fieldNames() []string {
	names := make([]string, len(t.Fields))
	for i := range t.Fields {
		names[i] = t.Fields[i].Name
	}
	return names
}

// checkTarget looks for misspelt fields in the target of Decode. A struct may have fields of its
// own, so only one that is a typo away from a field that the struct lacks counts.
func (t *recordType) checkTarget(target reflect.Type) {
	type decode struct {
		from *recordType
		into reflect.Type
	}
	if _, done := t.game.checked.Load(decode{t, target}); !done {
		t.game.checked.Store(decode{t, target}, nil)
		t.checkFields(t.Type, target.Elem())
	}
}

func (t *recordType) checkFields(from *schema.Type, into reflect.Type) {
	if from.Base == schema.Array && (into.Kind() == reflect.Array || into.Kind() == reflect.Slice) {
		t.checkFields(from.Elem, into.Elem())
	}
	for i := 0; into.Kind() == reflect.Struct && i < len(from.Fields); i++ {
		name := from.Fields[i].Name
		if field, found := into.FieldByName(name); found {
			t.checkFields(&from.Fields[i].Type, field.Type)
			continue
		}
		for _, field := range reflect.VisibleFields(into) {
			if field.IsExported() && from.Field(field.Name) == nil && isTypo(field.Name, name) && !t.isKnown(field.Name) {
				t.game.report(fmt.Errorf("decoding the %s %q into %s: there is no field %q, but there is %q", t.sort, t.name, into, field.Name, name))
			}
		}
	}
}

func (t *recordType) isKnown(name string) bool {
	return t.isUnsent(name) || slices.ContainsFunc(t.siblings, func(other recordType) bool { return other.Field(name) != nil })
}

// isTypo reports whether two names differ only in case or, unless they are as short as X and Y, by
// one wrong or missing letter or two swapped ones.
func isTypo(a, b string) bool {
	a, b = strings.ToLower(a), strings.ToLower(b)
	if min(len(a), len(b)) < 4 {
		return a == b
	}
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	for a != "" && b != "" && a[len(a)-1] == b[len(b)-1] {
		a, b = a[:len(a)-1], b[:len(b)-1]
	}
	return len(a) <= 1 && len(b) <= 1 || len(a) == 2 && b == a[1:]+a[:1]
}
