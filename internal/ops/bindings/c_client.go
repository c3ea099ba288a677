package bindings

import (
	"fmt"
	"strings"
)

// cDispatcher takes the place of one of the library's handlers, and passes each call on to the typed ones.
type cDispatcher struct {
	name, parameters, arguments string
	calls                       []cCall
}

// cCall is made if the game has set the handler, and the condition holds.
type cCall struct{ handler, condition, arguments string }

func (d *cDispatcher) add(handler, condition string, arguments ...string) {
	d.calls = append(d.calls, cCall{"on->" + handler, condition, strings.Join(arguments, ", ")})
}

func isNamed(text, name string) string { return fmt.Sprintf("strcmp(%s, %s) == 0", text, quoteC(name)) }

func (w cHeader) client(g *game) {
	enter := &cDispatcher{name: "enter", parameters: "wm_client *client, wm_entity *entity", arguments: "entity"}
	leave := &cDispatcher{name: "leave", parameters: enter.parameters + ", wm_reason reason", arguments: "entity, reason"}
	changed := &cDispatcher{name: "change", parameters: enter.parameters + ", const wm_change *change", arguments: "entity, change"}
	global := &cDispatcher{name: "global", parameters: "wm_client *client, const char *name, const wm_value *before, const wm_value *value", arguments: "name, before, value"}
	notice := &cDispatcher{name: "notice", parameters: "wm_client *client, const wm_notice *notice", arguments: "notice"}
	predict := &cDispatcher{name: "predict", parameters: "const wm_client *client, wm_body *body, const wm_value *input", arguments: "body, input"}

	handlers := w.prefix + "handlers"
	w.typedef(handlers, func() {
		w.line("// Any may be NULL. Each runs after the handler of the same event in the options.")
		members := w.newScope(cReserved)
		for _, kind := range g.kinds {
			name := w.member(members, kind.words, kind.what)
			w.block("struct {", "} "+name+";", func() { w.kindHandlers(kind, name+".", enter, leave, changed) })
		}
		for _, r := range g.globals {
			name := w.member(members, r.words.with("changed"), r.what)
			w.linef("void (*%s)(wm_client *client, %s value, %[2]s before);", name, w.names[r])
			global.add(name, isNamed("name", r.name), w.readers[r]+"(value)", w.readers[r]+"(before)")
		}
		for _, r := range g.notices {
			name := w.member(members, r.words.with("received"), r.what)
			w.linef("void (*%s)(wm_client *client, %s fields, const wm_notice *notice);", name, w.names[r])
			notice.add(name, isNamed("notice->name", r.name), w.readers[r]+"(notice->fields)", "notice")
		}
		for _, r := range g.predicted() {
			name := w.member(members, words{"predict"}.with(r.words...), r.what)
			w.linef("void (*%s)(const wm_client *client, wm_body *body, %s input);", name, w.names[r])
			predict.add(name, isNamed("wm_type_of(input)->name", r.name), "body", w.readers[r]+"(input)")
		}
	})
	var dispatchers []*cDispatcher
	for _, d := range []*cDispatcher{enter, leave, changed, global, notice, predict} {
		if len(d.calls) > 0 {
			dispatchers = append(dispatchers, d)
			w.dispatcher(d, handlers)
		}
	}
	w.function("wm_client *", w.prefix+"client_new", "const wm_options *options, const "+handlers+" *on", func() {
		w.line("// As wm_client_new. It copies the handlers, which may be NULL. A server that does not fit ends it with WM_CODE_MISMATCH.")
		w.block("static const wm_binding parts[] = {", "};", func() {
			for _, p := range g.parts {
				w.linef("{%s, %s, %s},", quoteC(p.sort), quoteC(p.name), quoteC(p.described))
			}
		})
		w.line("wm_bindings bindings = {parts, sizeof parts / sizeof *parts, on, sizeof *on, options->handlers};")
		w.line("wm_options own = *options;")
		// Only what is handled is taken over: without a rule of movement, for one, the library predicts nothing.
		for _, d := range dispatchers {
			for _, call := range d.calls {
				w.linef("if (on && %s) own.handlers.%s = %son_%[2]s;", call.handler, d.name, w.prefix)
			}
		}
		w.line("return wm_client_new_bound(&own, &bindings);")
	})
}

func (w cHeader) kindHandlers(kind *record, path string, enter, leave, changed *cDispatcher) {
	name, members := w.names[kind], w.newScope(cReserved)
	ofKind, entity := isNamed("entity->kind->name", kind.name), w.readers[kind]+"(entity)"
	w.linef("void (*enter)(wm_client *client, %s entity);", name)
	w.linef("void (*leave)(wm_client *client, %s entity, wm_reason reason);", name)
	enter.add(path+"enter", ofKind, entity)
	leave.add(path+"leave", ofKind, entity, "reason")
	for _, c := range kind.changes() {
		handler, ofComponent := w.member(members, c.path.with("changed"), c.what), "!change->component"
		if c.component != nil {
			ofComponent = "change->component && " + isNamed("change->component->name", c.component.name)
		}
		w.linef("void (*%s)(wm_client *client, %s entity, %s);", handler, name, declaration(w.typeOf(c.valueType), "before"))
		changed.add(path+handler, ofKind+" && "+ofComponent+" && "+isNamed("change->field->name", c.name), entity, w.read(c.valueType, "change->before"))
	}
}

func (w cHeader) dispatcher(d *cDispatcher, handlers string) {
	w.function("void", w.prefix+"on_"+d.name, d.parameters, func() {
		w.line("const wm_bindings *bindings = wm_client_bindings(client);")
		w.linef("const %s *on = (const %[1]s *)bindings->typed;", handlers)
		w.linef("if (bindings->untyped.%s) bindings->untyped.%[1]s(client, %s);", d.name, d.arguments)
		for _, call := range d.calls {
			w.linef("if (%s && %s)", call.handler, call.condition)
			w.linef("%s%s(client, %s);", w.indent, call.handler, call.arguments)
		}
	})
}
