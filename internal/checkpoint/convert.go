package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/codec"
	"github.com/worldmesh/worldmesh/internal/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// decoder maps what a checkpoint declares to what the game now does.
type decoder struct {
	rules             *world.Rules
	tick              world.Tick
	kinds, eventTypes []conversion
	notes             []string
}

// conversion reads values of a declaration.
type conversion struct {
	declaration
	what string
	// index is that of the same name in the game, or -1. now is its type, and kind it if it is one.
	index int
	now   *schema.Type
	kind  *world.Kind
	same  bool
}

func newDecoder(rules *world.Rules, h *header) (*decoder, error) {
	if h.Game != rules.Game {
		return nil, fmt.Errorf("it belongs to the game %q: give each game its own store", h.Game)
	}
	d := &decoder{rules: rules, tick: h.Tick}
	var errs []error
	for _, old := range h.Kinds {
		c := conversion{declaration: old, what: "kind"}
		if c.index = slices.IndexFunc(rules.Kinds, func(k *world.Kind) bool { return k.Name == old.Name }); c.index >= 0 {
			c.kind, c.now = rules.Kinds[c.index], rules.Kinds[c.index].State
		}
		errs = append(errs, d.compare(&c))
		d.kinds = append(d.kinds, c)
	}
	for _, old := range h.Events {
		c := conversion{declaration: old, what: "event"}
		if c.index = slices.IndexFunc(rules.Events, func(m *world.Message) bool { return m.Name == old.Name }); c.index >= 0 {
			c.now = rules.Events[c.index].Type
		}
		errs = append(errs, d.compare(&c))
		d.eventTypes = append(d.eventTypes, c)
	}
	return d, errors.Join(errs...)
}

func (d *decoder) compare(c *conversion) error {
	if c.Type == nil || c.Type.Base != schema.Struct {
		return fmt.Errorf("the %s %q is not described", c.what, c.Name)
	}
	was, err := json.Marshal(c.Type)
	if err != nil {
		return err
	}
	is, _ := json.Marshal(c.now)
	switch c.same = bytes.Equal(was, is) && (c.kind == nil || c.Version == len(c.kind.Migrations)); {
	case c.index < 0:
		d.notes = append(d.notes, fmt.Sprintf("the game no longer has the %s %q, so any of it is dropped", c.what, c.Name))
	case !c.same:
		d.notes = append(d.notes, fmt.Sprintf("the %s %q has changed, and is converted by field name", c.what, c.Name))
	}
	return c.Type.Arrange()
}

// read decodes one value into mem. One whose type has changed goes the way of a saved character:
// through JSON and the game's migrations.
func (c *conversion) read(r *codec.Reader, mem []byte, tick world.Tick) {
	var err error
	if c.same {
		c.now.ReadExact(r, mem)
		err = c.now.Check(mem)
	} else if old := r.Take(c.Type.Size); r.Err() == nil {
		err = c.convert(old, mem, tick)
	}
	if err != nil {
		r.Fail(fmt.Errorf("the %s %q: %w", c.what, c.Name, err))
	}
}

func (c *conversion) convert(old, mem []byte, tick world.Tick) error {
	text, err := json.Marshal(c.Type.Value(old, tick))
	if err != nil {
		return err
	}
	var fields map[string]any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err = decoder.Decode(&fields); err == nil && c.kind != nil {
		err = c.kind.Migrate(c.Version, fields)
	}
	if err != nil {
		return err
	}
	if err := c.now.Set(mem, fields, false); err != nil {
		return fmt.Errorf("%w (if the field has changed its type, rename it or add a migration)", err)
	}
	c.now.StartTimers(mem, tick)
	return nil
}
