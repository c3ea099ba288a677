package bindings

import (
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

func eventsOf(kind *record) string { return kind.typeWords.with("events").pascal() }

// entity writes a kind's view, and the class of its events.
func (w csharp) entity(kind *record) {
	name := w.views[kind]
	w.declare("readonly struct", name, "Entity From get_Entity set_Entity", func(members *scope) {
		w.linef("internal %s(Mesh::Entity entity) => Entity = entity;", name)
		w.line("public Mesh::Entity Entity { get; }")
		w.line("/// <summary>Returns null for null, and for an entity of another kind.</summary>")
		w.linef("public static %s? From(Mesh::Entity? entity) => entity?.Kind.Name == %s ? new %[1]s(entity) : default(%[1]s?);", name, quote(kind.name))
		w.properties(members, kind.fields, "Entity")
		for _, c := range kind.components {
			w.linef("public %s %s => new %[1]s(Entity.Component(%[3]s));", w.views[c], member(members, kind.memberWords(c).pascal(), c.what), quote(c.name))
		}
	})
	w.declare("sealed class", w.top.claim(eventsOf(kind), kind.what), "", func(members *scope) {
		w.linef("public event Sys::Action<%s>? Entered;", name)
		w.linef("public event Sys::Action<%s, Mesh::LeaveReason>? Left;", name)
		w.linef("public event Sys::Action<%s>? Changed;", name)
		w.line("// A field's event gets the entity, and the value from before.")
		var cases []string
		for _, c := range kind.changes() {
			event, handler := members.claim(c.path.with("changed").pascal(), c.what), fmt.Sprintf("Sys::Action<%s, %s>", name, w.readType(c.valueType))
			if !c.isScalar() || c.base == schema.Bytes { // a ref struct cannot be a type argument
				handler = members.claim(c.path.with("handler").pascal(), c.what)
				w.linef("public delegate void %s(%s entity, %s before);", handler, name, w.readType(c.valueType))
			}
			w.linef("public event %s? %s;", handler, event)
			component := "null"
			if c.component != nil {
				component = quote(c.component.name)
			}
			cases = append(cases, fmt.Sprintf("case (%s, %s): %s?.Invoke(entity, %s); break;", component, quote(c.name), event, w.read(c.valueType, "change.Before")))
		}
		w.linef("internal void OnEntered(%s entity) => Entered?.Invoke(entity);", name)
		w.linef("internal void OnLeft(%s entity, Mesh::LeaveReason reason) => Left?.Invoke(entity, reason);", name)
		w.linef("internal void OnChange(%s entity) => Changed?.Invoke(entity);", name)
		w.braces(fmt.Sprintf("internal void OnField(%s entity, Mesh::FieldChange change)", name), func() {
			w.cases("change.Component, change.Field", cases)
		})
	})
}

// cases writes a switch, unless it would be empty.
func (w csharp) cases(on string, cases []string) {
	if len(cases) > 0 {
		w.braces("switch ("+on+")", func() {
			for _, c := range cases {
				w.line(c)
			}
		})
	}
}

// dispatcher is a handler of one of the replica's events, which passes it on by name.
type dispatcher struct {
	event, parameters, on string
	cases                 []string
}

func (d *dispatcher) addf(r *record, format string, args ...any) {
	d.cases = append(d.cases, "case "+quote(r.name)+": "+fmt.Sprintf(format, args...)+"; break;")
}

func (w csharp) client(g *game) {
	entered, left := &dispatcher{"Entered", "entity", "entity.Kind.Name", nil}, &dispatcher{"Left", "(entity, reason)", "entity.Kind.Name", nil}
	changed, fields := &dispatcher{"Changed", "entity", "entity.Kind.Name", nil}, &dispatcher{"FieldChanged", "(entity, change)", "entity.Kind.Name", nil}
	globals, notices := &dispatcher{"GlobalChanged", "state", "state.Name", nil}, &dispatcher{"NoticeReceived", "notice", "notice.Name", nil}

	w.line("/// <summary>A client with the game's own types. Add handlers, and poll <see cref=\"Client\"/> on every frame, all on one thread.</summary>")
	w.braces("public sealed class GameClient : Sys::IDisposable", func() {
		members := w.newScope(csharpObjectMembers, "GameClient Client Replica Self Send Dispose")
		w.line("public Mesh::Client Client { get; }")
		w.line("public Mesh::Replica Replica => Client.Replica;")
		w.linef("public %s? Self => %s.From(Replica.Self);", w.views[g.avatar], "global::"+g.words.with("bindings").pascal()+"."+w.views[g.avatar])
		w.line("public void Dispose() => Client.Dispose();")
		for _, kind := range g.kinds {
			events, entity := members.claim(words{"on"}.with(kind.words...).pascal(), kind.what), "new "+w.views[kind]+"(entity)"
			w.linef("public %s %s { get; } = new %[1]s();", eventsOf(kind), events)
			entered.addf(kind, "%s.OnEntered(%s)", events, entity)
			left.addf(kind, "%s.OnLeft(%s, reason)", events, entity)
			changed.addf(kind, "%s.OnChange(%s)", events, entity)
			fields.addf(kind, "%s.OnField(%s, change)", events, entity)
		}
		for _, r := range g.globals {
			event := members.claim(r.words.with("changed").pascal(), r.what)
			w.line("")
			w.linef("public %s %s => new %[1]s(Replica.Global(%[3]s));", w.views[r], members.claim(r.words.pascal(), r.what), quote(r.name))
			w.linef("public event Sys::Action<%s>? %s;", w.views[r], event)
			globals.addf(r, "%s?.Invoke(new %s(state))", event, w.views[r])
		}
		for _, r := range g.notices {
			event, handler := members.claim(r.words.with("received").pascal(), r.what), members.claim(r.words.with("handler").pascal(), r.what)
			w.line("")
			w.linef("public delegate void %s(%s notice, Mesh::EntityId source, long tick);", handler, w.views[r])
			w.linef("public event %s? %s;", handler, event)
			notices.addf(r, "%s?.Invoke(new %s(notice.Fields), notice.Source, notice.Tick)", event, w.views[r])
		}
		for _, r := range g.inputs {
			w.line("")
			w.linef("private readonly Mesh::GameInput _%s = new Mesh::GameInput(%s);", w.data[r], quote(r.name))
			w.linef("public void Send(in %s input) => Replica.Send(input.Fill(_%[1]s));", w.data[r])
		}
		w.prediction(g, members)
		w.constructor(g, entered, left, changed, fields, globals, notices)
	})
}

func (w csharp) prediction(g *game, members *scope) {
	var cases []string
	for _, r := range g.predicted() {
		rule := members.claim(r.words.with("rule").pascal(), r.what)
		w.line("")
		w.linef("public delegate Mesh::Body %s(Mesh::Body body, %s input);", rule, w.views[r])
		w.linef("private %s? _%[1]s;", rule)
		w.line("/// <summary>Makes the avatar answer this input at once. It replaces a rule given to the replica.</summary>")
		w.braces(fmt.Sprintf("public void %s(%s rule)", members.claim(words{"predict"}.with(r.words...).pascal(), r.what), rule), func() {
			w.linef("_%s = rule;", rule)
			w.line("Replica.Predict(_predict);")
		})
		cases = append(cases, fmt.Sprintf("case %s when _%s != null: return _%[2]s(body, new %s(input.Fields));", quote(r.name), rule, w.views[r]))
	}
	if len(cases) > 0 {
		w.line("")
		w.braces("private Mesh::Body _predict(Mesh::Body body, Mesh::Message input)", func() {
			w.cases("input.Name", cases)
			w.line("return body;")
		})
	}
}

func (w csharp) constructor(g *game, dispatchers ...*dispatcher) {
	w.line("")
	w.line("/// <summary>A server that these bindings do not fit ends the client with the code Mismatch.</summary>")
	w.braces("public GameClient(Mesh::ClientOptions options)", func() {
		w.block("Client = new Mesh::Bindings(new[] {", "}).NewClient(options);", func() {
			for _, p := range g.parts {
				w.linef("(%s, %s, %s),", quote(p.sort), quote(p.name), quote(p.described))
			}
		})
		for _, d := range dispatchers {
			if len(d.cases) > 0 {
				w.linef("Replica.%s += %s =>", d.event, d.parameters)
				w.block("{", "};", func() { w.cases(d.on, d.cases) })
			}
		}
	})
}
