package bindings

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
)

// game is what clients are sent of a game, with a name for every type.
type game struct {
	words                           words
	kinds, globals, inputs, notices []*record
	avatar                          *record
	// shared has the names of the static data of all spaces.
	shared []string
	// types are the structs and collections in the records' fields. Each comes after those that it holds.
	types []*valueType
	parts []part

	// named has the types by their name in snake case, and nil for the names of records.
	named map[string]*valueType
}

// record is a kind, a component, a global, an input or a notice.
type record struct {
	name string
	// words is the name alone, and typeWords that of its type, such as "hero bag component".
	words, typeWords words
	// what names it in an error.
	what       string
	fields     []field
	components []*record
	reliable   bool
}

type field struct {
	name  string
	words words
	what  string
	*valueType
}

// valueType is a type as a client's code sees it: a text is a string, an array is a list, and there are no limits.
type valueType struct {
	base      schema.Base
	bits      int
	key, item *valueType
	fields    []field
	typeWords words
	typeWhat  string
	// shape is the same for two types that can share their code.
	shape string
	// sent is set if an input holds the type.
	sent bool
}

// part is a line of the list that a client compares with the server. A component belongs to the kind before it, and a
// field, whose name is a path through structs and collections, to the record before it.
type part struct{ sort, name, described string }

func newGame(rules *world.Rules, name string) *game {
	g, described := &game{words: split(name), named: map[string]*valueType{}}, protocol.Describe(rules)
	// The records take their names first, so that no Go type can take one from them.
	var fills []func()
	add := func(sort, name, flavour string, fields []schema.Field, kind *record) *record {
		r := &record{name: name, words: split(name), what: fmt.Sprintf("the %s %q", sort, name)}
		switch sort {
		case "kind":
			r.typeWords = r.words.with("entity")
		case "component":
			r.typeWords, r.what = kind.words.with(r.words.with(sort)...), r.what+" of "+kind.what
		default:
			r.typeWords = r.words.with(sort)
		}
		g.named[r.typeWords.snake()] = nil
		g.parts = append(g.parts, part{sort, name, flavour})
		(&schema.Type{Fields: fields}).Walk(func(path string, f *schema.Field) {
			g.parts = append(g.parts, part{"field", path, describe(&f.Type)})
		})
		fills = append(fills, func() { r.fields = g.fieldsOf(fields, r.typeWords, r.what, sort == "input") })
		return r
	}
	for _, k := range described.Kinds {
		kind := add("kind", k.Name, choose(k.Avatar, "the avatar", "not the avatar"), k.Fields, nil)
		for _, c := range k.Components {
			kind.components = append(kind.components, add("component", c.Name, "", c.Fields, kind))
		}
		if g.kinds = append(g.kinds, kind); k.Avatar {
			g.avatar = kind
		}
	}
	for _, global := range described.Globals {
		g.globals = append(g.globals, add("global", global.Name, "", global.Fields, nil))
	}
	for _, m := range described.Inputs {
		input := add("input", m.Name, choose(m.Reliable, "reliable", "per-tick")+choose(m.Bare, " and bare", ""), m.Fields, nil)
		input.reliable = m.Reliable
		g.inputs = append(g.inputs, input)
	}
	for _, m := range described.Notices {
		g.notices = append(g.notices, add("notice", m.Name, "", m.Fields, nil))
	}
	for _, fill := range fills {
		fill()
	}

	g.shared = slices.Collect(maps.Keys(rules.Shared))
	for _, space := range rules.Spaces {
		g.shared = slices.AppendSeq(g.shared, maps.Keys(space.Shared))
	}
	slices.Sort(g.shared)
	g.shared = slices.Compact(g.shared)
	return g
}

// describe returns a type in the words of a mismatch, which each client library also makes of the server's types.
func describe(t *schema.Type) string {
	switch t.Base {
	case schema.Int, schema.Uint, schema.Float:
		return fmt.Sprintf("%s%d", t.Base, 8*t.Size)
	case schema.Text:
		return "string"
	case schema.Array:
		return fmt.Sprintf("array of %d %s", t.Len, describe(t.Elem))
	case schema.Slice:
		return "list of " + describe(t.Elem)
	case schema.Map:
		return "map of " + describe(t.Key) + " to " + describe(t.Elem)
	case schema.Optional:
		return "optional " + describe(t.Elem)
	default:
		return t.Base.String()
	}
}

func (g *game) fieldsOf(fields []schema.Field, owner words, what string, sent bool) (all []field) {
	for i := range fields {
		f := field{name: fields[i].Name, words: split(fields[i].Name), what: "the field " + fields[i].Name + " of " + what}
		f.valueType = g.typeOf(&fields[i].Type, owner.with(f.words...), f.what, sent)
		all = append(all, f)
	}
	return all
}

// packagePath matches what comes before the name of a generic type's argument.
var packagePath = regexp.MustCompile(`[^\[\], *]*\.`)

// typeOf names a struct after its Go type. If it has none, or another type has that name, it is named after its place.
func (g *game) typeOf(t *schema.Type, place words, what string, sent bool) *valueType {
	v := &valueType{base: t.Base, bits: 8 * t.Size, typeWhat: "the type of " + what}
	switch t.Base {
	case schema.Struct:
		if v.typeWords = split(packagePath.ReplaceAllString(t.GoName(), "")); len(v.typeWords) == 0 {
			v.typeWords = place
		}
		v.fields = g.fieldsOf(t.Fields, v.typeWords, what, sent)
		for _, f := range v.fields {
			v.shape += f.name + " " + f.identity() + ";"
		}
	case schema.Array, schema.Slice:
		v.base, v.item = schema.Slice, g.typeOf(t.Elem, place.with("item"), what, sent)
		v.typeWords, v.shape = words{"list", "of"}.with(v.item.typeWords...), "[]"+v.item.identity()
	case schema.Map:
		v.key, v.item = g.typeOf(t.Key, place, what, sent), g.typeOf(t.Elem, place.with("item"), what, sent)
		v.typeWords = slices.Concat(words{"map", "of"}, v.key.typeWords, words{"to"}, v.item.typeWords)
		v.shape = "[" + v.key.identity() + "]" + v.item.identity()
	case schema.Optional:
		v.item = g.typeOf(t.Elem, place.with("value"), what, sent)
		v.typeWords, v.shape = words{"optional"}.with(v.item.typeWords...), "*"+v.item.identity()
	default:
		if v.typeWords, v.shape = (words{describe(t)}), "scalar"; t.Base == schema.Text {
			v.base = schema.String
		}
		return v
	}
	for _, name := range []words{v.typeWords, place} {
		v.typeWords = name
		if known, taken := g.named[name.snake()]; !taken {
			g.named[name.snake()] = v
			break
		} else if known != nil && known.shape == v.shape {
			known.sent = known.sent || sent
			return known
		}
	}
	v.sent, g.types = sent, append(g.types, v)
	return v
}

func (t *valueType) identity() string { return strings.Join(t.typeWords, " ") + "(" + t.shape + ")" }

func (t *valueType) isScalar() bool { return t.base < schema.Struct }

// memberWords names a kind's component beside the kind's fields, one of which may have its name.
func (r *record) memberWords(component *record) words {
	if slices.ContainsFunc(r.fields, func(f field) bool { return f.words.snake() == component.words.snake() }) {
		return component.words.with("component")
	}
	return component.words
}

// change is a field of a kind or of one of its components, which has a handler of its own.
type change struct {
	field
	// component is nil for a field of the kind itself.
	component *record
	path      words
}

func (r *record) changes() (all []change) {
	for _, f := range r.fields {
		all = append(all, change{f, nil, f.words})
	}
	for _, c := range r.components {
		for _, f := range c.fields {
			all = append(all, change{f, c, r.memberWords(c).with(f.words...)})
		}
	}
	return all
}

// predicted returns the inputs that a client can predict.
func (g *game) predicted() []*record {
	return slices.DeleteFunc(slices.Clone(g.inputs), func(r *record) bool { return r.reliable })
}

// records returns all of them, each kind after its components.
func (g *game) records() (all []*record) {
	for _, kind := range g.kinds {
		all = append(append(all, kind.components...), kind)
	}
	return slices.Concat(all, g.globals, g.inputs, g.notices)
}

func choose(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}
