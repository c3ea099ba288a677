package sim

import (
	"bytes"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// referenceWorld is every entity as its owner published it, in one flat list. Views are held against it
// with no grid, ghost or change stamp, so that it shares no mistake with the server.
type referenceWorld struct {
	rules *world.Rules
	tick  world.Tick
	byID  map[world.ID]*entity
	all   []*entity
	// ground has the position of each of all, packed for the test of every pair.
	ground [][2]float64
	// ownedEntities are by owner. past has their recent states, since distant owners hear late.
	ownedEntities map[world.ID][]*entity
	past          map[world.ID][]state
	// looks counts the looks that were judged, to mark entities with.
	looks uint64
	// sent has, by kind, a struct of all the fields that clients get, with names such as "bag.Items" for
	// those of components.
	sent []*schema.Type
	// packed is memory for packing entities.
	packed []byte
	sight  *sightRecord
}

// entity lasts from an arrival in the world to the next departure.
type entity struct {
	state
	id world.ID
	// focus is the avatar that it has engaged.
	focus world.ID
	kind  *world.Kind
	row   world.Row
	// packed is its state and components.
	packed []byte
	// public are the fields as strangers should have them, and forTeam as its team should.
	public, forTeam fields
	// since is its first tick, and changedTeam the last on which it did that.
	since, changedTeam world.Tick
	// sides are those whose viewpoints see it, and sidesBefore those that did on the tick before.
	sides, sidesBefore []world.Side
	// shown and shownBefore are the last look that had it in view, and had it before.
	shown, shownBefore uint64
}

// state is what an entity's owner should be told of one tick.
type state struct {
	tick   world.Tick
	owner  world.ID
	team   world.Team
	pos    geom.Vec3
	yaw    float64
	fields fields
}

// fields are an entity's sent fields in wire form. Comparing digests spares a cache miss.
type fields struct {
	digest uint64
	wire   []byte
}

func fieldsOf(wire []byte) fields { return fields{xxhash.Sum64(wire), wire} }

func newReference(rules *world.Rules) referenceWorld {
	t := referenceWorld{rules: rules, byID: map[world.ID]*entity{}, ownedEntities: map[world.ID][]*entity{}, past: map[world.ID][]state{}}
	for _, kind := range rules.Kinds {
		var sent []schema.Field
		eachSentField(kind, kind.Whole.Zero(), func(component string, f *schema.Field, _ []byte) {
			sent = append(sent, *f)
			sent[len(sent)-1].Name = fieldPath(component, f.Name)
		})
		if t.sent = append(t.sent, schema.NewStruct(sent)); kind.Sight > 0 || kind.LandmarkDistance > 0 {
			t.sight = &sightRecord{history: map[world.ID][]seenState{}}
		}
	}
	return t
}

func fieldPath(component, field string) string { return strings.TrimPrefix(component+"."+field, ".") }

// eachSentField goes by the tags alone, and not by how the server has divided the fields.
func eachSentField(kind *world.Kind, packed []byte, visit func(component string, f *schema.Field, value []byte)) {
	for f, value := range kind.Whole.FieldValues(packed) {
		if kind.State.Field(f.Name) != nil {
			if f.Audience != schema.Nobody {
				visit("", f, value)
			}
			continue
		}
		for inner, value := range f.FieldValues(value) {
			if inner.Audience != schema.Nobody {
				visit(f.Name, inner, value)
			}
		}
	}
}

// reportTicks is the oldest that an owner's news of a distant owned entity may be. A report takes
// the far path, and one that comes while the owner teleports is missed. If that was the last,
// the server finds out only by the silence.
func (t *referenceWorld) reportTicks(owner *entity) world.Tick {
	if owner.row.Meta().Arrived+t.silenceTicks() >= t.tick {
		return t.silenceTicks()
	}
	return t.rules.FarTicks + world.ReportEvery + world.Tick(t.rules.SnapshotEvery)
}

func (t *referenceWorld) silenceTicks() world.Tick {
	return 3*(t.rules.FarTicks+world.ReportEvery) + world.Tick(t.rules.SnapshotEvery)
}

func (t *referenceWorld) update(m *tickState) {
	t.tick, t.all, t.ground = m.tick, t.all[:0], t.ground[:0]
	clear(t.ownedEntities)
	for _, h := range m.owned {
		head := h.row.Head()
		e := t.byID[head.ID]
		if e == nil {
			e = &entity{id: head.ID, kind: t.rules.KindOf(h.row), since: m.tick}
			t.byID[head.ID] = e
		}
		if t.packed = e.kind.Pack(t.packed[:0], h.row); e.row.IsZero() || !bytes.Equal(e.packed, t.packed) {
			e.packed = append(e.packed[:0], t.packed...)
			e.encode()
		}
		e.owner, e.tick, e.pos, e.yaw, e.focus, e.row = head.Owner, m.tick, head.Pos, head.Yaw, head.Focus, h.row
		if e.team != head.Team {
			e.team, e.changedTeam = head.Team, m.tick
		}
		t.all, t.ground = append(t.all, e), append(t.ground, [2]float64{e.pos.X, e.pos.Y})
		if e.owner != 0 && !head.IsAvatar() && !e.kind.OwnerSeesNearOnly {
			t.ownedEntities[e.owner] = append(t.ownedEntities[e.owner], e)
			t.past[e.id] = append(t.past[e.id], e.state)
		}
	}
	maps.DeleteFunc(t.byID, func(_ world.ID, e *entity) bool { return e.tick != m.tick })
	if t.sight != nil {
		t.updateSight()
	}
	for id, states := range t.past {
		if recent := slices.IndexFunc(states, func(s state) bool { return s.tick+t.silenceTicks() >= m.tick }); recent < 0 {
			delete(t.past, id)
		} else {
			t.past[id] = states[recent:]
		}
	}
}

func (e *entity) encode() {
	all, forTeam, public := make([]byte, 0, len(e.fields.wire)), e.forTeam.wire[:0], e.public.wire[:0]
	eachSentField(e.kind, e.packed, func(_ string, f *schema.Field, value []byte) {
		if all = f.AppendWire(all, value); f.Audience == schema.Owner {
			value = f.Zero()
		}
		if forTeam = f.AppendWire(forTeam, value); f.Audience != schema.Everyone {
			value = f.Zero()
		}
		public = f.AppendWire(public, value)
	})
	e.fields, e.forTeam, e.public = fieldsOf(all), fieldsOf(forTeam), fieldsOf(public)
}

// within reports whether e is in a viewer's range, multiplied by factor and widened by slack.
func (t *referenceWorld) within(viewer, e *entity, factor, slack float64) bool {
	return t.inShape(e.pos.Sub(viewer.pos), e.kind.ViewDistance, factor, slack)
}

func (t *referenceWorld) inShape(apart geom.Vec3, radius, factor, slack float64) bool {
	radius = radius*factor + slack
	if !t.rules.Sphere {
		if height := t.rules.ViewHeight; height > 0 && math.Abs(apart.Z) > height*factor+slack {
			return false
		}
		apart.Z = 0
	}
	return apart.Dot(apart) <= radius*radius
}

// hidden reports whether the game's filter keeps e from a viewer.
func hidden(viewer, e *entity) (is bool) {
	if e.kind.Filter == nil {
		return false
	}
	defer func() { is = recover() != nil || is }()
	return !e.kind.Filter(viewer.row, e.row)
}
