package bindings

import (
	"fmt"
	"regexp"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// typeScript writes only types and the list of parts, since the library's values are already plain objects.
type typeScript struct {
	*source
	names map[any]string
}

func writeTypeScript(out *source, g *game) {
	out.indent = "  "
	w := typeScript{out, map[any]string{}}
	top := out.newScope("Game Client Replica Entity Handlers Notice Input Extract Promise Record ReadonlyMap Uint8Array")
	for _, r := range g.records() {
		w.names[r] = top.claim(r.typeWords.pascal(), r.what)
	}
	w.line(`import * as mesh from "@worldmesh/client";`)
	for _, t := range g.types {
		if t.base == schema.Struct {
			w.names[t] = top.claim(t.typeWords.pascal(), t.typeWhat)
			w.declare(w.names[t], t.fields)
		}
	}
	for _, kind := range g.kinds {
		for _, c := range kind.components {
			w.declare(w.names[c], c.fields)
		}
	}
	for _, records := range [][]*record{g.globals, g.inputs, g.notices} {
		for _, r := range records {
			w.declare(w.names[r], r.fields)
		}
	}
	w.game(g)

	w.line("")
	for _, name := range []string{"Client", "Replica", "Entity", "Handlers", "Notice", "Input"} {
		w.linef("export type %[1]s = mesh.%[1]s<Game>;", name)
	}
	for _, kind := range g.kinds {
		w.linef("export type %s = Extract<Entity, { kind: %s }>;", w.names[kind], quote(kind.name))
	}
	w.line("")
	w.block("const bindings: mesh.Bindings = [", "];", func() {
		for _, p := range g.parts {
			w.linef("[%s, %s, %s],", quote(p.sort), quote(p.name), quote(p.described))
		}
	})
	w.line("")
	w.line(`/** Logs in. A server that these bindings do not fit ends the client with the code "mismatch". */`)
	w.block("export function connect<G extends Game = Game>(options: mesh.Options<G>): Promise<mesh.Client<G>> {", "}", func() {
		w.line("return mesh.connect({ ...options, bindings });")
	})
}

func (w typeScript) game(g *game) {
	w.line("")
	w.block("export interface Game {", "}", func() {
		w.object("kinds", len(g.kinds), func() {
			for _, kind := range g.kinds {
				w.object(property(kind.name), len(kind.fields), func() { w.fields(kind.fields) })
			}
		})
		w.object("components", len(g.kinds), func() {
			for _, kind := range g.kinds {
				w.byName(property(kind.name), kind.components)
			}
		})
		w.byName("globals", g.globals)
		w.byName("inputs", g.inputs)
		w.byName("notices", g.notices)
		w.object("shared", len(g.shared), func() {
			for _, name := range g.shared {
				w.linef("%s: unknown;", property(name))
			}
		})
	})
}

func (w typeScript) byName(name string, records []*record) {
	w.object(name, len(records), func() {
		for _, r := range records {
			w.linef("%s: %s;", property(r.name), w.names[r])
		}
	})
}

func (w typeScript) object(name string, members int, body func()) {
	if members == 0 {
		w.linef("%s: object;", name)
	} else {
		w.block(name+": {", "};", body)
	}
}

func (w typeScript) declare(name string, fields []field) {
	if w.line(""); len(fields) == 0 {
		w.linef("export type %s = object;", name)
	} else {
		w.block("export interface "+name+" {", "}", func() { w.fields(fields) })
	}
}

func (w typeScript) fields(fields []field) {
	for _, f := range fields {
		w.linef("%s: %s;", property(f.name), w.typeOf(f.valueType))
	}
}

var bareProperty = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func property(name string) string { return choose(bareProperty.MatchString(name), name, quote(name)) }

func (w typeScript) typeOf(t *valueType) string {
	switch t.base {
	case schema.Bool:
		return "boolean"
	case schema.Int, schema.Uint:
		return choose(t.bits == 64, "mesh.Integer", "number")
	case schema.ID:
		return "mesh.Id"
	case schema.String:
		return "string"
	case schema.Bytes:
		return "Uint8Array"
	case schema.Struct:
		return w.names[t]
	case schema.Slice:
		compound := t.item.base == schema.Slice || t.item.base == schema.Optional
		return fmt.Sprintf(choose(compound, "readonly (%s)[]", "readonly %s[]"), w.typeOf(t.item))
	case schema.Map:
		return fmt.Sprintf("ReadonlyMap<%s, %s>", w.typeOf(t.key), w.typeOf(t.item))
	case schema.Optional:
		return w.typeOf(t.item) + " | null"
	default: // a float or a timer
		return "number"
	}
}
