package region

import (
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// Was declares names that earlier builds gave the kind, so that what they stored loads as this one.
// A field declares its own with a tag, as in `mesh:"saved,was=Gold"`.
func (k *Kind[T]) Was(names ...string) { k.kind.Was = append(k.kind.Was, names...) }

// Was declares names that earlier builds gave the component, and returns it.
func (m *Component[T]) Was(names ...string) *Component[T] {
	for _, t := range []*schema.Type{m.kind.Whole, m.kind.Saved} {
		if f := t.Field(m.component.Name); f != nil {
			f.Was = slices.Concat(f.Was, names)
		}
	}
	return m
}

// Was declares names that earlier builds gave the event, so that those under way arrive as this one.
func (e *Event[T]) Was(names ...string) {
	m := e.game.program.rules.Events[e.index]
	m.Was = append(m.Was, names...)
}

// DropFields discards what is stored in fields that the kind no longer has, or no longer saves.
// Without it, a build that would lose such data does not start. A path such as "Bag.Colour" names a
// field of a nested struct, or of the structs in a collection. A component counts as a field of its kind.
func (k *Kind[T]) DropFields(paths ...string) { k.kind.Dropped = append(k.kind.Dropped, paths...) }

// DropFields is Kind.DropFields for the events that are under way.
func (e *Event[T]) DropFields(paths ...string) {
	m := e.game.program.rules.Events[e.index]
	m.Dropped = append(m.Dropped, paths...)
}

// DropKind discards the stored entities of a kind that the game no longer has. Events for them go
// back to their senders.
func (g *Game) DropKind(name string) {
	g.program.rules.DroppedKinds = append(g.program.rules.DroppedKinds, name)
}

// DropEvent discards the events under way of a type that the game no longer has.
func (g *Game) DropEvent(name string) {
	g.program.rules.DroppedEvents = append(g.program.rules.DroppedEvents, name)
}

// List is a list of the game's own, such as its types of monster. Only the define function may use it.
type List struct {
	game *Game
	name string
	list *world.List
}

// List declares the names of a list's entries. An integer field with the tag `mesh:"list=name"` is an
// index into it, as are the keys of a Map with `mesh:"keylist=name"`. An index is stored as the entry's
// name, so that entries can be added and reordered. A build that lacks a stored entry does not start.
// If zero means none, make the first entry "".
func (g *Game) List(name string, entries ...string) *List {
	rules := &g.program.rules
	g.checkName("list", name, slices.Collect(maps.Keys(rules.Lists)))
	list := &world.List{Entries: slices.Clone(entries), Index: map[string]int{}}
	for i, entry := range entries {
		if _, taken := list.Index[entry]; taken || entry == "" && i > 0 {
			g.failf("list %q: the name %q of entry %d is empty or taken: give each a name of its own", name, entry, i+1)
		}
		list.Index[entry] = i
	}
	if rules.Lists == nil {
		rules.Lists = map[string]*world.List{}
	}
	rules.Lists[name] = list
	return &List{g, name, list}
}

// Replace makes what is stored as an entry that has been renamed or removed load as another.
func (l *List) Replace(old, with string) {
	i, has := l.list.Index[with]
	if _, taken := l.list.Index[old]; taken || !has {
		l.game.failf("list %q: %q cannot be replaced by %q: name one that has left the list, once, and then one that is in it", l.name, old, with)
	}
	l.list.Index[old] = i
}

// KeepOrder declares that the kind's state depends on the positions in a list, as an array does that
// has an item for each entry. While any entity or character of the kind is stored, a build starts
// only if it has added entries at the end or left them alone. To change more, pass a new name and
// move the items with Migrate.
func (k *Kind[T]) KeepOrder(name string, entries ...string) {
	k.game.checkName("list", name, slices.Collect(maps.Keys(k.kind.Orders)))
	if k.kind.Orders == nil {
		k.kind.Orders = map[string][]string{}
	}
	k.kind.Orders[name] = slices.Clone(entries)
}

// checkPatches runs after the define function, since declarations may come in any order.
func (g *Game) checkPatches() {
	rules := &g.program.rules
	kinds, events := map[string]string{}, map[string]string{}
	for _, kind := range rules.Kinds {
		kinds[kind.Name] = kind.Name
	}
	for _, event := range rules.Events {
		events[event.Name] = event.Name
	}
	for _, kind := range rules.Kinds {
		kept := kind.Whole
		if kind == rules.Avatar {
			kept = kind.Saved
		}
		g.checkChanges("kind", kind.Name, kind.Changes, kept, kinds)
		g.checkComponentNames(kind)
		g.checkStored("kind", kind.Name, &kind.Changes, patch.ForKind(rules, kind))
	}
	for i, event := range rules.Events {
		g.checkChanges("event", event.Name, event.Changes, event.Type, events)
		g.checkStored("event", event.Name, &event.Changes, patch.ForEvent(rules, i))
	}
}

func (g *Game) checkStored(what, name string, changes *world.Changes, target patch.Target) {
	if err := target.LinkMigrations(); err != nil {
		g.failf("%s %q: %w", what, name, err)
	}
	for _, t := range append(changes.MigrationTypes(), target.Type) {
		g.checkIndexes(what, name, t)
	}
}

func (g *Game) checkComponentNames(kind *world.Kind) {
	for _, c := range kind.Declared {
		f := kind.Whole.Field(c.Name)
		for _, old := range f.Was {
			if kind.Whole.Field(old) != nil || kind.Whole.Successor(old) != f {
				g.failf("kind %q: Was(%q) on the component %q names what another field or component is or was: move the data with a migration instead",
					kind.Name, old, c.Name)
			}
		}
	}
}

// checkChanges refuses what contradicts the present declarations. owners maps each name to the
// declaration that has it.
func (g *Game) checkChanges(what, name string, changes world.Changes, kept *schema.Type, owners map[string]string) {
	for _, old := range changes.Was {
		if owner, taken := owners[old]; taken {
			g.failf("%s %q: Was(%q) names what the %[1]s %[4]q is or was: a stored name can load as only one", what, name, old, owner)
		}
		owners[old] = name
	}
	for _, path := range changes.Dropped {
		if patch.FieldAt(kept, path) != nil {
			g.failf("%s %q: DropFields(%q) names a field that it still has, which would load the old data: remove one of the two", what, name, path)
		}
	}
}

func (g *Game) checkIndexes(what, name string, t *schema.Type) {
	patch.EachInteger(t, func(path string, item *schema.Type) {
		if item.List == "" {
			return
		}
		list := g.program.rules.Lists[item.List]
		if list == nil {
			g.failf("%s %q: field %s indexes the list %q: declare it with g.List", what, name, path, item.List)
		} else if _, err := item.AppendValue(nil, max(len(list.Entries)-1, 0), true); err != nil {
			g.failf("%s %q: field %s cannot index all %d entries of the list %q: make it wider", what, name, path, len(list.Entries), item.List)
		}
	})
}
