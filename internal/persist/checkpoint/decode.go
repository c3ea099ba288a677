package checkpoint

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Decode reads a checkpoint into the game as it now is. The notes say what was converted, or dropped
// as the game declares. The error is a patch.Refusal if the checkpoint is sound, and this build or
// these settings cannot load all of it.
func Decode(rules *world.Rules, data []byte) (c *Checkpoint, notes []string, err error) {
	d := &decoder{rules: rules}
	if c, err = d.decode(data); err != nil {
		return nil, nil, err
	}
	if d.format > 1 && d.Seed != rules.Seed {
		return nil, nil, patch.Refusef("it was made with world.seed = %d, not %d, and a game may derive its map from that: set it again", d.Seed, rules.Seed)
	}
	return c, d.notes, c.reconcile(rules, d.FarTicks)
}

// Characters keeps nothing of a checkpoint but its characters, as if all had logged out. They are in
// Departed, and the State has only the tick and the durable messages. Errors are as for Decode.
func Characters(rules *world.Rules, data []byte) (*Checkpoint, error) {
	d := &decoder{rules: rules, onlyCharacters: true}
	c, err := d.decode(data)
	if err != nil {
		return nil, err
	}
	then := *rules
	then.FarTicks = d.FarTicks
	if err := c.DepartAll(&then); err != nil {
		return nil, err
	}
	state := &tickio.State{Tick: d.Tick, Held: c.State.Carry(&then, d.Tick)}
	return &Checkpoint{State: state, Departed: c.Departed, Running: c.Running, Before: c.Before}, nil
}

// DepartAll adds the character of every avatar to Departed. The State stays as it is.
func (c *Checkpoint) DepartAll(rules *world.Rules) (err error) {
	for _, row := range c.State.Entities(rules) {
		switch head := row.Head(); {
		case !head.IsAvatar():
		case c.Names[head.ID] == "":
			return fmt.Errorf("it does not name the player of the avatar %s", head.ID)
		default:
			name := c.Names[head.ID]
			if c.Departed[name], err = character.Encode(rules, row, c.State.Tick); err != nil {
				return fmt.Errorf("keeping the character of %q: %w", name, err)
			}
		}
	}
	return nil
}

func (d *decoder) decode(data []byte) (*Checkpoint, error) {
	if parts, is := bytes.CutPrefix(data, bundlePrefix); is {
		return d.decodeBundle(parts)
	}
	return d.decodeWhole(data)
}

func (d *decoder) decodeWhole(data []byte) (*Checkpoint, error) {
	body, err := unpack(data)
	if err != nil {
		return nil, err
	}
	d.format = data[len(magic)]
	var parts []*Checkpoint
	for r := codec.NewReader(body); r.Len() > 0 || len(parts) == 0; {
		var h header
		if err := json.Unmarshal(r.Bytes(), &h); err != nil {
			return nil, fmt.Errorf("its header is damaged: %w", err)
		}
		if len(parts) > 0 && (h.Tick != d.Tick || h.FarTicks != d.FarTicks) {
			return nil, errors.New("its parts are of different times")
		}
		if err := d.begin(h); err != nil {
			return nil, err
		}
		state := &tickio.State{Tick: h.Tick, Steps: h.Steps, Rows: d.rows(&r), Events: d.events(&r), DeadLetters: d.events(&r)}
		if state.Published = codec.ReadList(&r, d.farEntry); d.format > 1 {
			state.Held, state.Shared = d.events(&r), d.events(&r)
		}
		if r.Err() != nil {
			return nil, r.Err()
		}
		parts = append(parts, &Checkpoint{State: state, Names: h.Names, Departed: h.Departed, Running: h.Running, Layout: h.Layout})
	}
	c := Merge(parts)
	c.Before = d.before
	return c, nil
}

func unpack(data []byte) ([]byte, error) {
	packed, ok := bytes.CutPrefix(data, []byte(magic))
	if !ok || len(packed) == 0 {
		return nil, errors.New("it is not a checkpoint")
	}
	if packed[0] < 1 || packed[0] > Format {
		return nil, patch.Refusef("it has format %d, and this server reads formats 1 to %d: start the build that wrote it", packed[0], Format)
	}
	z, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxBytes))
	if err != nil {
		return nil, err
	}
	defer z.Close()
	// Streamed, so that memory follows what is there and not what a damaged frame claims. The parts of
	// format 1 may add up to more than maxBytes.
	var body bytes.Buffer
	if err = z.Reset(bytes.NewReader(packed[1:])); err == nil {
		_, err = body.ReadFrom(z)
	}
	if err != nil {
		return nil, fmt.Errorf("it is damaged: %w", err)
	}
	return body.Bytes(), nil
}

// reconcile makes sure that an engine can start from the checkpoint.
func (c *Checkpoint) reconcile(rules *world.Rules, farTicks world.Tick) error {
	state, present := c.State, map[world.ID]bool{}
	for _, far := range state.Published {
		switch {
		case far.Tick > state.Tick || state.Tick-far.Tick >= 2*farTicks:
			return errors.New("it has a message from another time")
		case farTicks != rules.FarTicks && len(far.Travellers)+len(far.Events) > 0:
			return patch.Refusef("it has messages under way that were sent with world.far_ticks = %d: set that again", farTicks)
		}
	}
	if farTicks != rules.FarTicks {
		state.Published = nil
	}
	for i, row := range state.Entities(rules) {
		head := row.Head()
		if _, twice := present[head.ID]; twice || head.ID == 0 {
			return fmt.Errorf("it has the entity %s twice", head.ID)
		}
		if present[head.ID] = i < len(state.Rows); head.IsAvatar() != (rules.KindOf(row) == rules.Avatar) {
			return patch.Refusef("the kind of the players' avatars has changed to %q: call Avatar on the one that they were", rules.Avatar.Name)
		}
	}
	// An event for an entity whose kind is gone goes back, as if that had despawned.
	deliverable := state.Events[:0]
	for _, e := range state.Events {
		switch {
		case present[e.Target]:
			deliverable = append(deliverable, e)
		case present[e.Sender] && !e.Returned:
			deliverable = append(deliverable, e.Back())
		default:
			state.DeadLetters = append(state.DeadLetters, e)
		}
	}
	state.Events = deliverable
	return nil
}

func readVec3(r *codec.Reader) geom.Vec3 {
	return geom.Vec3{X: readFloat(r), Y: readFloat(r), Z: readFloat(r)}
}

func readFloat(r *codec.Reader) float64 {
	v := r.F64()
	if !schema.InRange(v) {
		r.Fail(fmt.Errorf("a position holds %g, which is not a number within ±%g", v, schema.Limit))
		return 0
	}
	return v
}

func (d *decoder) rows(r *codec.Reader) []world.Row {
	return slices.DeleteFunc(codec.ReadList(r, d.row), func(row world.Row) bool { return row.IsZero() })
}

// row returns the zero Row for an entity that is dropped.
func (d *decoder) row(r *codec.Reader) world.Row {
	from := pick(r, d.kinds, int(r.U8()))
	head := world.Head{ID: world.ID(r.U64()), Owner: world.ID(r.U64()), Focus: world.ID(r.U64())}
	head.Body = geom.Body{Pos: readVec3(r), Vel: readVec3(r), Yaw: readFloat(r)}
	if d.format > 1 {
		head.FaultPoints, head.FaultTick, head.Team = r.U8(), r.U32(), world.Team(r.U16())
	}
	var worldBorn int64
	if d.format > 1 && head.IsAvatar() {
		worldBorn = int64(r.U64())
	} else if d.format > 1 {
		head.Sleep = world.Sleep(readFloat(r))
	}
	epoch := r.U64()
	if r.Err() != nil {
		return world.Row{}
	}
	switch {
	case d.onlyCharacters && head.IsAvatar():
		row := d.rules.Avatar.NewRow(head.ID, head.Owner, head.Body)
		*d.rules.WorldBorn(row) = worldBorn
		row.Head().Team = head.Team
		from.readCharacter(r, &row)
		d.rules.Avatar.ReadHistory(r, row, d.Tick)
		return row
	case from.index < 0 && head.IsAvatar():
		r.Fail(patch.Refusef("the players' avatars are of the kind %q, which the game no longer has: call Was(%[1]q) on their new kind", from.Name))
		return world.Row{}
	case from.index < 0 || d.onlyCharacters:
		from.skip(r)
		new(world.Kind).ReadHistory(r, world.Row{}, d.Tick)
		return world.Row{}
	}
	kind := d.rules.Kinds[from.index]
	head.Pos = d.place(head.Pos)
	row := kind.NewRow(head.ID, head.Owner, head.Body)
	head.Kind = kind.Index
	*row.Head(), row.Meta().Epoch = head, epoch
	if kind == d.rules.Avatar {
		*d.rules.WorldBorn(row) = worldBorn
	}
	if data := from.read(r); r.Err() == nil {
		kind.Unpack(&row, data)
	}
	kind.Arrive(row, d.Tick)
	kind.ReadHistory(r, row, d.Tick)
	return row
}

// place returns the nearest position in the world as it now is.
func (d *decoder) place(pos geom.Vec3) geom.Vec3 {
	d.before.Include(pos)
	inside := d.rules.Grid.Bounds.Clamp(pos)
	if inside != pos {
		d.before.Outside++
	}
	return inside
}

func (d *decoder) events(r *codec.Reader) []world.Event {
	return slices.DeleteFunc(codec.ReadList(r, d.event), func(e world.Event) bool { return e.Payload == nil })
}

// endWithTheWorld are the roles of the events that a new world does not take over.
var endWithTheWorld = []world.Role{world.RoleEvent, world.RoleGlobal, world.RoleClock}

// event has no payload if it is dropped.
func (d *decoder) event(r *codec.Reader) world.Event {
	e := world.Event{EventKey: world.ReadEventKey(r)}
	from := pick(r, d.eventTypes, int(r.U16()))
	if e.Origin = readVec3(r); r.Err() != nil {
		return e
	}
	if e.IsOutgoing() && d.rules.Mail == nil && from.index >= 0 && !from.Spawn {
		r.Fail(patch.Refusef("it holds a message of the %s %q on its way to the store, and only a game with spaces or mail posts those: declare one with region.NewMail", from.what, from.name))
	}
	if from.Spawn {
		return d.spawn(r, e)
	}
	if from.index < 0 || d.onlyCharacters && slices.Contains(endWithTheWorld, d.rules.Events[from.index].Role) {
		from.skip(r)
		return e
	}
	e.Type, e.Payload = uint16(from.index), append([]byte{}, from.read(r)...)
	return e
}

// spawn keeps a refusal for a player as their character is kept, since it may be their refund.
func (d *decoder) spawn(r *codec.Reader, e world.Event) world.Event {
	if e.Returned && e.Seq&world.PlayerSeq != 0 {
		defer func(only bool, outside int) { d.onlyCharacters, d.before.Outside = only, outside }(d.onlyCharacters, d.before.Outside)
		d.onlyCharacters = false
	}
	if row := d.row(r); r.Err() == nil && !row.IsZero() {
		return d.rules.SpawnEvent(e.EventKey, row, nil)
	}
	return e
}

func (d *decoder) farEntry(r *codec.Reader) *border.Far {
	far := &border.Far{Stamp: border.Stamp{Tick: world.Tick(r.U64())}}
	for _, row := range d.rows(r) {
		far.Travellers = append(far.Travellers, border.Transfer{Row: row})
	}
	far.Events, far.Receipts = d.events(r), codec.ReadList(r, world.ReadEventKey)
	return far
}

func pick(r *codec.Reader, conversions []conversion, i int) *conversion {
	if i >= len(conversions) {
		r.Fail(errors.New("it uses a kind or an event that it does not declare"))
		return nil
	}
	return &conversions[i]
}
