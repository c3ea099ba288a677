package bindings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// cReserved has the keywords of C and C++, and the macros in lower case that compilers and common headers define.
const cReserved = `alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return
	co_yield compl concept const const_cast consteval constexpr constinit continue contract_assert decltype default delete do
	double dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace new
	noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires restrict return
	short signed sizeof static static_assert static_cast struct switch template this thread_local throw true try typedef typeid
	typename typeof typeof_unqual union unsigned using virtual void volatile while xor xor_eq
	cdecl complex environ errno far hyper i386 imaginary interface linux math_errhandling near noreturn pascal small stderr stdin stdout unix`

// cHeader has one plain struct for each type, which is both read and sent.
type cHeader struct {
	*source
	prefix string
	top    *scope
	// names has the struct of each record and value, and readers and writers the functions that convert it.
	names, readers, writers map[any]string
}

func writeC(out *source, g *game) {
	out.indent = "    "
	w := cHeader{source: out, prefix: g.words.snake() + "_", names: map[any]string{}, readers: map[any]string{}, writers: map[any]string{}}
	if strings.HasPrefix(w.prefix, "wm_") || strings.HasPrefix(w.prefix, "wmi_") {
		w.failf("the prefix %s would mix with the library's own: choose another with --name", w.prefix)
	}
	w.top = out.newScope(cReserved)
	for name := range strings.FieldsSeq("handlers client_new on_enter on_leave on_change on_global on_notice on_predict") {
		w.top.reserved = append(w.top.reserved, w.prefix+name)
	}

	guard := strings.ToUpper(w.prefix) + "BINDINGS_H"
	w.line("// What is read points into the client, and lasts as the wm_value that it was read from does.")
	w.linef("#ifndef %s\n#define %[1]s\n\n#include <string.h>\n\n#include <worldmesh.h>", guard)
	for _, t := range g.types {
		w.name(t, t.typeWords, t.typeWhat)
		switch t.base {
		case schema.Struct:
			w.plainStruct(t, t.fields, t.sent)
		case schema.Optional:
			w.optional(t)
		default:
			w.collection(t)
		}
	}
	for _, r := range g.records() {
		if w.name(r, r.typeWords, r.what); slices.Contains(g.kinds, r) {
			w.entity(r)
		} else {
			w.plainStruct(r, r.fields, slices.Contains(g.inputs, r))
		}
	}
	for _, r := range g.globals {
		w.function(w.names[r], w.claim(words{"get"}.with(r.words...), r.what), "const wm_client *client", func() {
			w.linef("return %s(wm_global(client, %s));", w.readers[r], quoteC(r.name))
		})
	}
	for _, r := range g.inputs {
		w.function("bool", w.claim(words{"send"}.with(r.words...), r.what), "wm_client *client, "+w.names[r]+" input", func() {
			w.linef("wm_draft to = wm_input(client, %s);", quoteC(r.name))
			w.linef("%s(to, input);", w.writers[r])
			w.line("return wm_send(to);")
		})
	}
	w.client(g)
	w.line("\n#endif")
}

func (w cHeader) claim(name words, what string) string {
	return w.top.claim(words{w.prefix[:len(w.prefix)-1]}.with(name...).snake(), what)
}

func (w cHeader) name(of any, name words, what string) {
	w.names[of] = w.claim(name, what)
	w.readers[of], w.writers[of] = w.claim(words{"read"}.with(name...), what), w.claim(words{"write"}.with(name...), what)
}

// member names a member of a struct. In C++ one with the name of a type would hide that type.
func (w cHeader) member(in *scope, name words, what string) string {
	text := name.snake()
	mayBeType := strings.HasSuffix(text, "_t") || strings.HasPrefix(text, "wm_") || w.top.owners[text] != ""
	return in.claim(text+choose(mayBeType, "_", ""), what)
}

func (w cHeader) typedef(name string, body func()) {
	w.line("")
	w.block("typedef struct "+name+" {", "} "+name+";", body)
}

func (w cHeader) function(result, name, parameters string, body func()) {
	w.line("")
	w.block(fmt.Sprintf("static inline %s(%s) {", declaration(result, name), parameters), "}", body)
}

func declaration(cType, name string) string {
	return cType + choose(strings.HasSuffix(cType, "*"), "", " ") + name
}

func (w cHeader) typeOf(t *valueType) string {
	switch t.base {
	case schema.Bool:
		return "bool"
	case schema.Int:
		return fmt.Sprintf("int%d_t", t.bits)
	case schema.Uint, schema.Timer:
		return fmt.Sprintf("uint%d_t", t.bits)
	case schema.Float:
		return choose(t.bits == 32, "float", "double")
	case schema.ID:
		return "wm_id"
	case schema.String:
		return "const char *"
	case schema.Bytes:
		return "wm_bytes"
	default:
		return w.names[t]
	}
}

// cAccessors has the end of the names of the library's functions that read and set each scalar.
var cAccessors = map[schema.Base]string{
	schema.Bool: "bool", schema.Int: "int", schema.Uint: "uint", schema.Timer: "uint", schema.ID: "uint", schema.Float: "float", schema.String: "text",
}

// read returns the expression that reads a wm_value.
func (w cHeader) read(t *valueType, value string) string {
	switch {
	case !t.isScalar():
		return w.readers[t] + "(" + value + ")"
	case t.base == schema.Bytes:
		return "wm_bytes_of(" + value + ")"
	}
	narrow := t.bits < 64 && (t.base == schema.Int || t.base == schema.Uint || t.base == schema.Float)
	return choose(narrow, "("+w.typeOf(t)+")", "") + "wm_" + cAccessors[t.base] + "(" + value + ")"
}

// write returns the statement that sets a wm_draft.
func (w cHeader) write(t *valueType, draft, value string) string {
	switch {
	case !t.isScalar():
		return fmt.Sprintf("%s(%s, %s);", w.writers[t], draft, value)
	case t.base == schema.Bytes:
		return fmt.Sprintf("wm_set_bytes(%s, %s.data, %[2]s.size);", draft, value)
	}
	return fmt.Sprintf("wm_set_%s(%s, %s);", cAccessors[t.base], draft, value)
}

// members declares fields, and returns their names.
func (w cHeader) members(in *scope, fields []field) (names []string) {
	for i, f := range fields {
		names = append(names, w.member(in, f.words, f.what))
		w.line(declaration(w.typeOf(f.valueType), names[i]) + ";")
	}
	return names
}

func (w cHeader) readFields(fields []field, names []string, from string) {
	for i, f := range fields {
		w.linef("value.%s = %s;", names[i], w.read(f.valueType, fmt.Sprintf("wm_field_at(%s, %d, %s)", from, i, quoteC(f.name))))
	}
}

// reader writes the function that fills in value.
func (w cHeader) reader(of any, parameter string, body func()) {
	w.function(w.names[of], w.readers[of], parameter, func() {
		w.linef("%s value;", w.names[of])
		body()
		w.line("return value;")
	})
}

func (w cHeader) writer(of any, sent bool, body func()) {
	if sent {
		w.function("void", w.writers[of], "wm_draft to, "+w.names[of]+" value", body)
	}
}

func (w cHeader) plainStruct(of any, fields []field, sent bool) {
	var names []string
	w.typedef(w.names[of], func() {
		if names = w.members(w.newScope(cReserved), fields); len(fields) == 0 {
			w.line("char unused; // C has no empty struct")
		}
	})
	w.reader(of, "const wm_value *from", func() {
		if w.readFields(fields, names, "from"); len(fields) == 0 {
			w.line("(void)from;")
			w.line("value.unused = 0;")
		}
	})
	w.writer(of, sent, func() {
		for i, f := range fields {
			w.line(w.write(f.valueType, "wm_at(to, "+quoteC(f.name)+")", "value."+names[i]))
		}
		if len(fields) == 0 {
			w.line("(void)to;")
			w.line("(void)value;")
		}
	})
}

func (w cHeader) entity(kind *record) {
	var names []string
	w.typedef(w.names[kind], func() {
		members := w.newScope(cReserved, "entity")
		w.line("wm_entity *entity;")
		names = w.members(members, kind.fields)
		for _, c := range kind.components {
			names = append(names, w.member(members, kind.memberWords(c), c.what))
			w.linef("%s %s;", w.names[c], names[len(names)-1])
		}
	})
	w.reader(kind, "wm_entity *from", func() {
		w.line("value.entity = from;")
		w.readFields(kind.fields, names, "from->fields")
		for i, c := range kind.components {
			w.linef("value.%s = %s(wm_field_at(from->components, %d, %s));", names[len(kind.fields)+i], w.readers[c], i, quoteC(c.name))
		}
	})
	w.function("bool", w.claim(words{"as"}.with(kind.words...), kind.what), "wm_entity *entity, "+w.names[kind]+" *to", func() {
		w.linef("if (!entity || strcmp(entity->kind->name, %s) != 0) return false;", quoteC(kind.name))
		w.linef("*to = %s(entity);", w.readers[kind])
		w.line("return true;")
	})
}

func (w cHeader) optional(t *valueType) {
	w.typedef(w.names[t], func() {
		w.line("bool present;")
		w.line(declaration(w.typeOf(t.item), "value;"))
	})
	w.reader(t, "const wm_value *from", func() {
		w.line("value.present = wm_count(from) > 0;")
		w.linef("value.value = %s;", w.read(t.item, "wm_item(from, 0)"))
	})
	w.writer(t, t.sent, func() { w.line("if (value.present) " + w.write(t.item, "wm_add(to)", "value.value")) })
}

// collection writes a list or a map. One that was read converts an item only when it is asked for.
func (w cHeader) collection(t *valueType) {
	item, at := w.typeOf(t.item), w.claim(t.typeWords.with("at"), t.typeWhat)
	if t.key != nil {
		item = w.claim(t.typeWords.with("entry"), t.typeWhat)
		w.typedef(item, func() {
			w.line(declaration(w.typeOf(t.key), "key;"))
			w.line(declaration(w.typeOf(t.item), "value;"))
		})
	}
	w.typedef(w.names[t], func() {
		w.linef("%s; // Set it to send. To read, call %s.", declaration(item, "const *items"), at)
		w.line("size_t count;")
		w.line("const wm_value *received;")
	})
	w.reader(t, "const wm_value *from", func() {
		w.line("value.items = NULL;")
		w.line("value.count = wm_count(from);")
		w.line("value.received = from;")
	})
	w.function(item, at, w.names[t]+" value, size_t index", func() {
		w.line("if (value.items && index < value.count) return value.items[index];")
		if t.key == nil {
			w.linef("return %s;", w.read(t.item, "wm_item(value.received, index)"))
			return
		}
		w.linef("%s entry;", item)
		w.linef("entry.key = %s;", w.read(t.key, "wm_key(value.received, index)"))
		w.linef("entry.value = %s;", w.read(t.item, "wm_item(value.received, index)"))
		w.line("return entry;")
	})
	w.writer(t, t.sent, func() {
		w.block("for (size_t i = 0; i < value.count; i++) {", "}", func() {
			w.linef("%s = %s(value, i);", declaration(item, "item"), at)
			if w.line(w.write(t.item, "wm_add(to)", choose(t.key == nil, "item", "item.value"))); t.key != nil {
				w.line(w.write(t.key, "wm_added_key(to)", "item.key"))
			}
		})
	})
}
