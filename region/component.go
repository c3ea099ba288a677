package region

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Component is a part of an entity's state that is large or grows, such as a bag or a quest log. It
// costs nothing on a tick on which it is not edited, and clients are sent only what changes in it.
// Declare it in the define function. From then on all regions share it.
//
// T is a struct whose fields are tagged as those of a [Kind] are. They may also be slices, a [Map],
// []byte and pointers, at any depth. Every entity of the kind has the component, at first as the zero T.
//
//	type Bag struct {
//		Items  []Item                    `mesh:"owner,saved,max=500"`
//		Quests region.Map[string, Quest] `mesh:"owner,saved"`
//	}
type Component[T any] struct {
	kind      *world.Kind
	component *world.Component
}

// NewComponent declares a component of a kind. Its name is what saves and clients know it by.
func NewComponent[T, State any](kind *Kind[State], name string) *Component[T] {
	g, k := kind.game, kind.kind
	switch {
	case name == "" || strings.Contains(name, "."):
		g.failf("kind %q: a component is named %q: give it a name without a dot", k.Name, name)
	case k.Whole.Successor(name) != nil:
		g.failf("kind %q: %q is already the name of one of its fields or components: rename one", k.Name, name)
	case len(k.Declared) >= world.MaxComponents:
		g.failf("kind %q: the component %q is one too many: the most is %d", k.Name, name, world.MaxComponents)
	}
	t := describe[T](g, "component", name, componentSchema)
	c := k.AddComponent(name, t)
	c.Unpack = func(data []byte) any { return new(schema.Unpack[T](t, data)) }
	c.Pack = func(b []byte, value any) []byte { return schema.Pack(t, b, pointer[T](value)) }
	handle := &Component[T]{k, c}
	c.Handle = handle
	return handle
}

func componentSchema(goType reflect.Type) (*schema.Type, error) {
	t, err := schema.Of(goType)
	if err != nil {
		return nil, err
	}
	return t, t.CheckNesting()
}

func pointer[T any](value any) *T {
	p, _ := value.(*T)
	return p
}

// Readable lets other entities read the component, which they otherwise may only if it has a field
// tagged all. Each change is then copied to the regions nearby. It returns the component.
func (m *Component[T]) Readable() *Component[T] {
	m.component.Readable = true
	return m
}

// Get returns the entity's own value without copying it, with the edits of this tick. It is read-only,
// as are the slices in it: use Edit to change anything. Package regiontest and "sim" catch a write.
func (m *Component[T]) Get(c *Ctx) *T {
	if e := m.editOf(c); e != nil {
		return pointer[T](e.value)
	}
	return m.view(c.region.frame.Row(c.handle), c.region)
}

// Edit returns a private copy of the entity's value to change, and the same one for the rest of the
// tick. A fault undoes the changes with the rest of the entity's tick. Making the copy takes time in
// proportion to its size, so look with Get first.
func (m *Component[T]) Edit(c *Ctx) *T {
	if e := m.editOf(c); e != nil {
		return pointer[T](e.value)
	}
	r, scratch := c.region, c.draft.Scratch()
	value := m.component.Unpack(r.frame.Row(c.handle).Blob(m.component).Data)
	r.edits = append(r.edits, edit{component: m.component, value: value, previous: scratch.LastEdit})
	scratch.LastEdit = int32(len(r.edits))
	return pointer[T](value)
}

// editOf returns the entity's edit of the component, or nil if it has made none on this tick.
func (m *Component[T]) editOf(c *Ctx) *edit {
	if c.handle == 0 || c.draft.Head().Kind != m.kind.Index {
		panic(fmt.Sprintf("the component %q belongs to the kind %q, and this code does not run as one", m.component.Name, m.kind.Name))
	}
	for e := range c.region.editsOf(c.draft) {
		if e.component == m.component {
			return e
		}
	}
	return nil
}

// Read returns another entity's value as of the last tick, if it is of the component's kind. It is
// read-only, as that of Get is. The component must be Readable, or have a field tagged all.
func (m *Component[T]) Read(other Other) (value *T, ok bool) {
	if !m.component.Readable && !m.component.Public {
		panic(fmt.Sprintf("the component %q is private to its entity: call Readable where it is declared", m.component.Name))
	}
	if other.row.IsZero() || other.row.Head().Kind != m.kind.Index {
		return nil, false
	}
	return m.view(other.row, other.reader), true
}

func (m *Component[T]) view(row world.Row, reader *region) *T {
	v := view{m.component, row.Blob(m.component)}
	if reader != nil && reader.rules.CheckViews && !slices.Contains(reader.views, v) {
		reader.views = append(reader.views, v)
	}
	return pointer[T](m.component.View(v.blob))
}

// Init gives the component its first value in an entity that the calling code has spawned on this tick.
func (m *Component[T]) Init(c *Ctx, spawned ID, value T) {
	r := c.region
	for i := range slices.Backward(r.spawns) {
		if s := &r.spawns[i]; s.value.row.Head().ID == spawned && s.by.id == c.ID() && s.value.row.Head().Kind == m.kind.Index {
			r.packed = schema.Pack(m.component.Type, r.packed[:0], &value)
			mustBeValid(checkComponent(m.component, r.packed, 0))
			s.value.row.Extra = s.value.row.Extra.With(m.component, m.component.NewBlob(r.packed))
			return
		}
	}
	panic(fmt.Sprintf("%s is no %q that this entity has spawned on this tick: send it an event instead", spawned, m.kind.Name))
}
