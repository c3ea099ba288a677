package client

import (
	"cmp"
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
	kinds                    []kindType
	inputs, notices, globals []recordType
	// hasStates is set if any kind has components or large fields, or there are globals.
	hasStates bool

	onMistake func(error)
	// checked has the reads that have been looked into, and reported the texts that onMistake has had.
	checked, reported sync.Map
}

// recordType is a kind, a component, a global, an input or a notice.
type recordType struct {
	*schema.Type
	game *description
	// sort is which of the five it is. siblings are all of that sort, or for a component those of its name.
	sort, name string
	siblings   []recordType
}

type kindType struct {
	*protocol.Kind
	state      *recordType
	components []*recordType
	// small and large are the indexes of the fields that come in snapshots, and in state messages.
	small, large []int
}

func (d *description) describeKinds() {
	states, components := make([]recordType, len(d.world.Kinds)), map[string][]recordType{}
	for i := range states {
		described := &d.world.Kinds[i]
		states[i] = recordType{described.Type, d, "kind", described.Name, states}
		kind := kindType{Kind: described, state: &states[i]}
		for n := range described.Fields {
			if slices.Contains(described.Large, described.Fields[n].Name) {
				kind.large = append(kind.large, n)
			} else {
				kind.small = append(kind.small, n)
			}
		}
		for _, c := range described.Components {
			t := recordType{c.Type, d, "component", c.Name, nil}
			kind.components, components[c.Name] = append(kind.components, &t), append(components[c.Name], t)
		}
		d.kinds, d.hasStates = append(d.kinds, kind), d.hasStates || len(kind.large)+len(kind.components) > 0
	}
	for _, kind := range d.kinds {
		for _, c := range kind.components {
			c.siblings = components[c.name]
		}
	}
}

func describe(w *protocol.World, onMistake func(error)) *description {
	d := &description{world: w, onMistake: onMistake}
	d.describeKinds()
	d.describeGlobals()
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

// getters names the method that reads a base. Decode reads the others.
var getters = map[schema.Base]string{
	schema.Bool: "Bool", schema.Int: "Int", schema.Uint: "Int", schema.Timer: "Int", schema.Float: "Float",
	schema.ID: "Ref", schema.Text: "Text", schema.String: "Text", schema.Bytes: "Bytes",
}

// checkMiss looks into a getter that has found nothing. That is no mistake if it would have on
// another kind, as in a loop over all entities, or if the field is one that the server keeps to itself.
func (t *recordType) checkMiss(getter, name string, bases []schema.Base) {
	if !t.game.isFirst(&t.siblings[0], getter, name) {
		return
	}
	remedy := fmt.Sprintf("no %s has a field of that name; this one has %s", t.sort, t.fieldNames())
	if t.sort == "component" || t.sort == "global" {
		remedy = fmt.Sprintf("it has no field of that name, only %s", t.fieldNames())
	} else if t.sort == "kind" && t.game.hasComponent(name) {
		remedy = "read that with Component"
	}
	for i := range t.siblings {
		if f := t.siblings[i].Field(name); f != nil && slices.Contains(bases, f.Base) {
			return
		} else if f != nil {
			remedy = "read that field with " + cmp.Or(getters[f.Base], "Decode")
		}
	}
	if t.Field(name) != nil || !t.isUnsent(name) {
		t.game.report(fmt.Errorf("%s(%q) on the %s %q: %s", getter, name, t.sort, t.name, remedy))
	}
}

// isFirst reports whether a read of some siblings, which their first stands for, has yet to be looked into.
func (d *description) isFirst(siblings *recordType, getter, name string) bool {
	type read struct {
		siblings     *recordType
		getter, name string
	}
	if _, done := d.checked.Load(read{siblings, getter, name}); done {
		return false
	}
	d.checked.Store(read{siblings, getter, strings.Clone(name)}, nil)
	return true
}

// checkComponent is checkMiss for a component that the kind lacks.
func (k *kindType) checkComponent(name string) {
	if d := k.state.game; d.isFirst(nil, "Component", name) && !d.hasComponent(name) && !k.state.isUnsent(name) {
		names := []string{}
		for _, c := range k.components {
			names = append(names, c.name)
		}
		d.report(fmt.Errorf("reading Component(%q) of the kind %q: no kind has a component of that name; this one has %s", name, k.Name, names))
	}
}

func (d *description) hasComponent(name string) bool {
	return slices.ContainsFunc(d.kinds, func(k kindType) bool {
		return slices.ContainsFunc(k.components, func(c *recordType) bool { return c.name == name })
	})
}

func (t *recordType) isUnsent(name string) bool {
	return (t.sort == "kind" || t.sort == "component" || t.sort == "global") && slices.Contains(t.game.world.Unsent, protocol.NameHash(name))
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
func (t *recordType) checkTarget(from *schema.Type, target reflect.Type) {
	type decode struct {
		from *recordType
		into reflect.Type
	}
	if _, done := t.game.checked.Load(decode{t, target}); !done {
		t.game.checked.Store(decode{t, target}, nil)
		t.checkFields(from, target.Elem())
	}
}

func (t *recordType) checkFields(from *schema.Type, into reflect.Type) {
	switch kind := into.Kind(); {
	case from.Base == schema.Optional:
		t.checkFields(from.Elem, into)
	case kind == reflect.Pointer && into.Elem().Kind() != reflect.Pointer:
		t.checkFields(from, into.Elem())
	case from.Base.HasItems() && (kind == reflect.Array || kind == reflect.Slice || kind == reflect.Map):
		t.checkFields(from.Elem, into.Elem())
	case from.Base == schema.Map && kind == reflect.Struct:
		if get, found := into.MethodByName("Get"); found && get.Type.NumOut() > 0 { // a region.Map
			t.checkFields(from.Elem, get.Type.Out(0))
		}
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
