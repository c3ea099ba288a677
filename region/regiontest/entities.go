package regiontest

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/region"
)

// Entity is a copy of an entity whose state is a T. It is a plain value.
type Entity[T any] struct {
	ID, Owner region.ID
	Team      region.Team
	region.Body
	State T
	// Asleep is set from the tick on which it calls Ctx.Sleep until one on which it is woken and does not.
	Asleep bool
	// Region is the number of the region that owns it.
	Region int
}

// Spawn puts an entity of the named kind into w's space on the next tick, and returns its id.
// It takes the Owner, Team, Body and State from e.
func Spawn[T any](w *World, kind string, e Entity[T]) region.ID {
	w.t.Helper()
	w.spawned++
	row := kindOf[T](w, kind).NewRow(ident.OfSpawn(0, 0, w.Tick(), w.spawned), e.Owner, e.Body)
	row.Head().Team = world.Team(e.Team)
	w.must(world.SetState(kindOf[T](w, kind), &row, &e.State, new([]byte)))
	w.must(w.engine.Join(tickio.Join{Row: row}, nil))
	return row.Head().ID
}

// Find returns an entity, in whichever space it is, unless it is in none or is in the middle of a teleport.
func Find[T any](w *World, id region.ID) (Entity[T], bool) {
	w.t.Helper()
	s, h := w.owner(id)
	if s == nil {
		return Entity[T]{}, false
	}
	kindOf[T](w, s.Region().Frame().Kind(h).Name)
	return copyOf[T](s, h), true
}

// Get is Find for an entity that must be there.
func Get[T any](w *World, id region.ID) Entity[T] {
	w.t.Helper()
	e, ok := Find[T](w, id)
	if !ok {
		w.t.Fatalf("tick %d: entity %s is not in the world", w.Tick(), id)
	}
	return e
}

// All returns the entities of the named kind in w's space, in order of id.
func All[T any](w *World, kind string) []Entity[T] {
	w.t.Helper()
	var all []Entity[T]
	k := kindOf[T](w, kind)
	for _, s := range w.engine.Runners() {
		for h := range s.Region().Frame().Owned(k) {
			all = append(all, copyOf[T](s, h))
		}
	}
	slices.SortFunc(all, func(a, b Entity[T]) int { return cmp.Compare(a.ID, b.ID) })
	return all
}

// Component returns a copy of an entity's component of that name, which must be a T.
func Component[T any](w *World, id region.ID, name string) T {
	w.t.Helper()
	c, row := componentOf[T](w, id, name)
	return schema.Unpack[T](c.Type, row.Blob(c).Data)
}

// Edit has fn change an entity's component of that name at the start of the next tick, as As does its state.
func Edit[T any](w *World, id region.ID, name string, fn func(c *region.Ctx, value *T)) {
	w.t.Helper()
	c, _ := componentOf[T](w, id, name)
	component, _ := c.Handle.(*region.Component[T])
	w.visit(id, func(c *region.Ctx, _ world.Draft) { fn(c, component.Edit(c)) })
}

func componentOf[T any](w *World, id region.ID, name string) (*world.Component, world.Row) {
	w.t.Helper()
	s, h := w.owner(id)
	if s == nil {
		w.t.Fatalf("tick %d: entity %s is not in the world", w.Tick(), id)
	}
	f := s.Region().Frame()
	for _, c := range f.Kind(h).Declared {
		if _, is := c.Handle.(*region.Component[T]); is && c.Name == name {
			return c, f.Row(h)
		}
	}
	w.t.Fatalf("the kind %q has no component %q that is a %s", f.Kind(h).Name, name, reflect.TypeFor[T]())
	return nil, world.Row{}
}

// As runs fn as an entity, at the start of the next tick, as if it were the game's own code.
func As[T any](w *World, id region.ID, fn func(c *region.Ctx, state *T)) {
	w.t.Helper()
	Get[T](w, id)
	w.visit(id, func(c *region.Ctx, draft world.Draft) { fn(c, world.DraftState[T](draft)) })
}

func (w *World) visit(id region.ID, fn func(*region.Ctx, world.Draft)) {
	w.t.Helper()
	s, _ := w.owner(id)
	w.space(s.Region().Frame().Rules().Space).replays.visited = true
	w.must(s.Enqueue(func(s *engine.Runner) {
		s.Visit(tickio.Visit{Entity: id, Run: func(ctx any, draft world.Draft) {
			c, _ := ctx.(*region.Ctx)
			fn(c, draft)
		}})
	}))
}

func (w *World) owner(id region.ID) (*engine.Runner, frame.Handle) {
	for _, space := range w.spaces {
		for _, s := range space.engine.Runners() {
			if f := s.Region().Frame(); f.Owns(f.Lookup(id)) {
				return s, f.Lookup(id)
			}
		}
	}
	return nil, 0
}

func copyOf[T any](s *engine.Runner, h frame.Handle) Entity[T] {
	row := s.Region().Frame().Row(h)
	head := row.Head()
	return Entity[T]{
		ID: head.ID, Owner: head.Owner, Team: region.Team(head.Team), Body: head.Body, State: world.StateOf[T](s.Region().Frame().Kind(h), row),
		Asleep: head.Sleep.Asleep(), Region: int(s.Block().ID),
	}
}

// kindOf returns the named kind, whose state must be a T.
func kindOf[T any](w *World, name string) *world.Kind {
	w.t.Helper()
	for _, kind := range w.engine.Rules().Kinds {
		if kind.Name == name && kind.GoType == reflect.TypeFor[T]() {
			return kind
		}
	}
	w.t.Fatalf("the game has no kind %q whose state is a %s", name, reflect.TypeFor[T]())
	return nil
}
