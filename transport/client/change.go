package client

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/schema"
)

// FieldChange is what Handlers.Field gets. It never changes, so any goroutine may keep it.
type FieldChange struct {
	// Component is empty for a field of the entity's own state.
	Component, Field string
	Old, New         Value
}

// ItemChange is one step that turns a slice, an array or a map into its new value. It never changes, so
// any goroutine may keep it.
type ItemChange struct {
	// Component is empty for a field of the entity's own state.
	Component, Field string
	Op               ItemOp
	// Index is the item's position once the steps before it have been made. Key is set only in a map.
	Index int
	// Old is not set for an insertion, nor New for a removal.
	Key, Old, New Value
}

// ItemOp is what has happened to an item.
type ItemOp uint8

// The things that can happen to an item. One of an array only ever changes.
const (
	ItemChanged  = ItemOp(schema.Changed)
	ItemInserted = ItemOp(schema.Inserted)
	ItemRemoved  = ItemOp(schema.Removed)
)

// Value is that of a field, an item or a key, or is not set. It never changes, so any goroutine may keep it.
type Value struct {
	of     *schema.Type
	packed []byte
}

// Any returns the value as [Record.Fields] does, or nil if it is not set.
func (v Value) Any() any {
	if v.packed == nil {
		return nil
	}
	return v.of.Value(v.packed, 0)
}

// Decode copies the value to what target points at, as [Record.Decode] does. One that is not set
// leaves the target alone.
func (v Value) Decode(target any) error {
	if v.packed == nil {
		return nil
	}
	return v.of.Into(v.packed, target)
}

// calls are those of handlers. While wait is set they are queued, so that no handler sees a state
// message or its snapshot without the other.
type calls struct {
	wait   bool
	queued []func()
	// departed are the entities that have left since wait was set. speaker is the source of the notice
	// that is being delivered, if it is one of them.
	departed []*Entity
	speaker  *Entity
	// globals are the numbers of those that have a call queued.
	globals []int
}

func (c *calls) run() {
	c.wait = false
	for _, call := range c.queued {
		call()
	}
	*c = calls{}
}

func (r *Replica) entered(e *Entity) {
	if r.calls.wait {
		r.calls.queued = append(r.calls.queued, func() { r.entered(e) })
	} else if e.entering = false; r.handlers.Enter != nil {
		r.handlers.Enter(e)
	}
}

func (r *Replica) left(e *Entity, reason Reason) {
	if c := &r.calls; c.wait {
		c.queued, c.departed = append(c.queued, func() { r.left(e, reason) }), append(c.departed, e)
	} else if r.handlers.Leave != nil {
		r.handlers.Leave(e, reason)
	}
}

func (r *Replica) relayed(from *Entity, data []byte) {
	if r.calls.wait {
		r.calls.queued = append(r.calls.queued, func() { r.relayed(from, data) })
	} else if r.handlers.Relay != nil {
		r.handlers.Relay(from, data)
	}
}

func (r *Replica) noticed(n Notice) {
	c := &r.calls
	if c.wait {
		c.queued = append(c.queued, func() { r.noticed(n) })
		return
	}
	if i := slices.IndexFunc(c.departed, func(e *Entity) bool { return e.ID == n.Source }); i >= 0 {
		c.speaker = c.departed[i]
	}
	r.handlers.Notice(n)
	c.speaker = nil
}

// wantsOldValues reports whether a handler is given values, which must then never be written over.
func (r *Replica) wantsOldValues() bool { return r.handlers.Field != nil || r.handlers.Item != nil }

// willChange comes before an entity's values are replaced, and changed after.
func (r *Replica) willChange(e *Entity) {
	if e.before == nil && !e.entering && r.wantsOldValues() {
		e.before = slices.Clone(e.values)
		for _, c := range e.components {
			e.before = append(e.before, c.values...)
		}
	}
}

func (r *Replica) changed(e *Entity) {
	switch {
	case e.entering:
	case r.calls.wait:
		e.queuedChanges++
		r.calls.queued = append(r.calls.queued, func() {
			if e.queuedChanges--; e.queuedChanges == 0 {
				r.changed(e)
			}
		})
	default:
		if e.before != nil {
			rest := r.compare(e, "", e.Record, e.before)
			for _, c := range e.components {
				rest = r.compare(e, c.schema.name, c, rest)
			}
			e.before = nil
		}
		if r.handlers.Change != nil {
			r.handlers.Change(e)
		}
	}
}

// compare tells the handlers how a record differs from the first values of before, and returns the rest.
func (r *Replica) compare(e *Entity, component string, now Record, before [][]byte) [][]byte {
	for i, value := range now.values {
		f := &now.schema.Fields[i]
		if f.Base == schema.Unknown || f.Same(before[i], value) {
			continue
		}
		if r.handlers.Item != nil && f.Base.HasItems() && f.Base != schema.Optional {
			for c := range f.Changes(before[i], value) {
				r.handlers.Item(e, ItemChange{component, f.Name, ItemOp(c.Op), c.Index, Value{f.Key, c.Key}, Value{f.Elem, c.Old}, Value{f.Elem, c.New}})
			}
		}
		if r.handlers.Field != nil {
			r.handlers.Field(e, FieldChange{component, f.Name, Value{&f.Type, before[i]}, Value{&f.Type, value}})
		}
	}
	return before[len(now.values):]
}
