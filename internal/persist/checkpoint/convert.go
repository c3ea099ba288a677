package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
)

// decoder maps what a checkpoint declares to what the game now does.
type decoder struct {
	rules          *world.Rules
	onlyCharacters bool
	format         byte

	// The header and the conversions are those of the part that is being read.
	header
	lists             map[string]*world.List
	kinds, eventTypes []conversion

	before Before
	notes  []string
}

// conversion reads values of a declaration.
type conversion struct {
	declaration
	decoder *decoder
	// what is "kind", "event", "service" or "command", and name is as the game's author knows it.
	what, name string
	// index is that of its successor in the game, or -1. If it has none, dropped says that it may go.
	index   int
	dropped bool
	target  patch.Target
	source  patch.Source
	// same is set if the stored bytes mean what they did, and bare if they hold indexes of which the
	// checkpoint does not name the entries.
	same, bare bool
	// saved is the part of the type that characters kept. unsaved is set if they no longer keep some of that.
	saved   *schema.Type
	unsaved bool
	noted   bool
}

// begin prepares for a part.
func (d *decoder) begin(h header) error {
	rules := d.rules
	if h.Game != rules.Game {
		return fmt.Errorf("it belongs to the game %q: give each game its own store", h.Game)
	}
	d.header, d.kinds, d.eventTypes, d.lists = h, nil, nil, map[string]*world.List{}
	d.before.Size, d.before.Characters, d.before.Source = h.Size, h.Characters, patch.Source{Period: h.Period, Lists: h.Lists}
	for name, entries := range h.Lists {
		d.lists[name] = &world.List{Entries: entries}
	}
	if h.Period != 0 && h.Period != rules.Period {
		d.note("world.tick has changed from %v to %v, and timers keep the time that they have left", h.Period, rules.Period)
	}
	var errs []error
	for _, old := range h.Kinds {
		c := conversion{declaration: old, decoder: d, what: "kind", name: old.Name, dropped: slices.Contains(rules.DroppedKinds, old.Name)}
		c.index = slices.IndexFunc(rules.Kinds, func(k *world.Kind) bool { return k.Name == old.Name || slices.Contains(k.Was, old.Name) })
		if c.index >= 0 {
			c.target = patch.ForKind(rules, rules.Kinds[c.index])
		}
		if old.Avatar {
			d.before.Source.Orders = old.Orders
		}
		errs = append(errs, c.compare())
		d.kinds = append(d.kinds, c)
	}
	for _, old := range h.Events {
		c := conversion{declaration: old, decoder: d, dropped: slices.Contains(rules.DroppedEvents, old.Name)}
		c.what, c.name = patch.Declared(old.Name, old.Type)
		c.index = slices.IndexFunc(rules.Events, func(m *world.Message) bool { return m.Name == old.Name || slices.Contains(m.Was, old.Name) })
		if c.index >= 0 {
			c.target = patch.ForEvent(rules, c.index)
		}
		errs = append(errs, c.compare())
		d.eventTypes = append(d.eventTypes, c)
	}
	return errors.Join(errs...)
}

func (d *decoder) drop(format string, args ...any) {
	if what := fmt.Sprintf(format, args...); !slices.Contains(d.before.Dropped, what) {
		d.before.Dropped = append(d.before.Dropped, what)
		d.note("what is stored of %s is dropped, as the game declares", what)
	}
}

func (d *decoder) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(d.notes, note) {
		d.notes = append(d.notes, note)
	}
}

// unknownType is how a type of a later release reads once it is written again.
var unknownType = fmt.Appendf(nil, `"type":%q`, schema.Unknown)

func (c *conversion) compare() error {
	if c.Type == nil || c.Type.Base != schema.Struct {
		return fmt.Errorf("the %s %q is not described", c.what, c.name)
	}
	was, err := json.Marshal(c.Type)
	if bytes.Contains(was, unknownType) {
		return patch.Refusef("the %s %q has a field of a type that this server does not know: start the build that wrote it", c.what, c.name)
	}
	if err == nil {
		err = c.Type.Arrange()
	}
	if err != nil {
		return err
	}
	d, now := c.decoder, c.target.Type
	what, name := c.what, c.name
	c.source = patch.Source{Version: c.Version, Period: d.Period, Lists: d.Lists, Orders: c.Orders, Dropped: func(path string) {
		d.drop("the field %s of the %s %q", path, what, name)
	}}
	patch.EachInteger(c.Type, func(path string, integer *schema.Type) { integer.List = c.Lists[path] })
	c.saved = c.savedPart()
	if c.index < 0 {
		return nil
	}
	is, _ := json.Marshal(now) // a type holds nothing that JSON cannot
	lists := patch.ListsOf(now)
	c.bare = d.format == 1 && len(lists) > 0
	c.same = bytes.Equal(was, is) && c.target.Unchanged(c.source) && (c.bare || maps.Equal(c.Lists, lists))
	c.unsaved = c.what == "kind" && slices.ContainsFunc(c.Saved, func(path string) bool {
		return patch.FieldAt(now, path) != nil && patch.FieldAt(d.rules.Kinds[c.index].Saved, path) == nil
	})
	return nil
}

// skip passes over a value of something that the game no longer has, if that may go.
func (c *conversion) skip(r *codec.Reader) {
	switch c.Type.ReadPacked(r); {
	case c.decoder.onlyCharacters:
	case !c.dropped:
		r.Fail(patch.Lacks(c.what, c.name))
	case !c.noted:
		c.noted = true
		c.decoder.drop("the %s %q", c.what, c.name)
	}
}

// read returns one value, packed as the game now has it. One whose type has changed is converted like a
// saved character. The result means nothing if the reader has failed.
func (c *conversion) read(r *codec.Reader) []byte {
	old := c.readStored(r)
	switch {
	case r.Err() != nil:
		return nil
	case c.same && !c.unsaved:
		if c.bare {
			c.fail(r, c.target.CheckIndexes(old))
		}
		return old
	case !c.noted:
		c.noted, c.decoder.before.Converted = true, true
		c.decoder.note("the %s %q has changed, and is converted by name", c.what, c.name)
	}
	data := c.convert(r, c.Type, old, c.target)
	if len(c.Saved) > 0 { // what is no longer saved, or has moved to such a field, would be lost at the logout
		c.convertSaved(r, old)
	}
	return data
}

func (c *conversion) readStored(r *codec.Reader) []byte {
	rest := *r
	data := c.Type.ReadPacked(&rest)
	if c.fail(r, rest.Err()); rest.Err() == nil {
		*r = rest
	}
	return data
}

// readCharacter gives an avatar its saved fields.
func (c *conversion) readCharacter(r *codec.Reader, row *world.Row) {
	rules := c.decoder.rules
	switch old := c.readStored(r); {
	case r.Err() != nil:
	case c.Avatar:
		if saved := c.convertSaved(r, old); r.Err() == nil {
			rules.Avatar.UnpackSaved(row, saved)
		}
	default: // format 1 does not say which are saved, so all must load
		if whole := c.convert(r, c.Type, old, patch.ForKind(rules, rules.Avatar)); r.Err() == nil {
			rules.Avatar.Unpack(row, whole)
		}
	}
}

func (c *conversion) convertSaved(r *codec.Reader, old []byte) []byte {
	return c.convert(r, c.saved, c.saved.AppendFrom(nil, c.Type, old), patch.ForCharacter(c.decoder.rules))
}

func (c *conversion) savedPart() *schema.Type {
	var fields []schema.Field
	for _, f := range c.Type.Fields {
		if !slices.Contains(c.Saved, f.Name) {
			continue
		}
		if part := f.Select(func(inner *schema.Field) bool { return slices.Contains(c.Saved, f.Name+"."+inner.Name) }); len(part.Fields) > 0 {
			f.Type = *part
		}
		fields = append(fields, f)
	}
	return schema.NewStruct(fields)
}

func (c *conversion) fail(r *codec.Reader, err error) {
	if err != nil {
		r.Fail(fmt.Errorf("the %s %q: %w", c.what, c.name, err))
	}
}

func (c *conversion) convert(r *codec.Reader, from *schema.Type, old []byte, to patch.Target) []byte {
	d := c.decoder
	data, err := to.Load(patch.Fields(from, old, d.Tick, d.lists), c.source)
	if c.fail(r, err); err == nil {
		to.Type.StartTimers(data, d.Tick)
	}
	return data
}
