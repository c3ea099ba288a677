package replay

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Entity is one entity at the end of a tick. It belongs to its Result.
type Entity struct {
	ID        world.ID      `json:"id"`
	Kind      string        `json:"kind"`
	Tick      world.Tick    `json:"tick"`
	BelongsTo world.ID      `json:"belongs_to,omitempty"`
	InTransit bool          `json:"in_transit"`
	Body      adminapi.Body `json:"body"`
	// State holds the game's fields. A timer is the ticks that it has left.
	State map[string]any `json:"state"`
	// Namesake is the avatar of a player whose name is this entity's id.
	Namesake world.ID `json:"namesake,omitempty"`
	// Fields are all of the above as text, in order.
	Fields []Field `json:"-"`
}

// Field is a named part of an entity. It is a plain value.
type Field struct{ Name, Value string }

// Difference is how a replay and a checkpoint of its recording disagree. It is a plain value.
type Difference struct {
	// Tick is the checkpoint's. Entities is how many differ by then; the rest describes one.
	Tick     world.Tick `json:"tick"`
	Entities int        `json:"entities"`
	Entity   world.ID   `json:"entity"`
	Kind     string     `json:"kind"`
	Field    string     `json:"field"`
	Recorded string     `json:"recorded"`
	Replayed string     `json:"replayed"`
}

// located is an entity's row and where it is. The zero value is one that does not exist.
type located struct {
	row       world.Row
	inTransit bool
}

func locateAll(rules *world.Rules, state *tickio.State) map[world.ID]located {
	all := map[world.ID]located{}
	for i, row := range state.Entities(rules) {
		all[row.Head().ID] = located{row, i >= len(state.Rows)}
	}
	return all
}

// fields describes an entity, with timers counted from epoch. The first two fields say where and
// what it is, so entities that agree on those have the same fields.
func (b located) fields(rules *world.Rules, epoch world.Tick) []Field {
	if b.row == nil {
		return []Field{{"place", "absent"}}
	}
	kind, head := rules.KindOf(b.row), b.row.Head()
	fields := []Field{{"place", "in the world"}, {"kind", kind.Name}}
	if b.inTransit {
		fields[0].Value = "in transit"
	}
	for i := range kind.State.Fields {
		f := &kind.State.Fields[i]
		fields = append(fields, Field{f.Name, text(f.Value(f.In(b.row.State()), epoch))})
	}
	body := bodyOf(head)
	return append(fields, Field{"position", text(body.Pos)}, Field{"velocity", text(body.Vel)}, Field{"yaw", text(body.Yaw)},
		Field{"belongs to", head.Owner.String()}, Field{"engaged with", head.Focus.String()})
}

func text(value any) string {
	if data, err := json.Marshal(value); err == nil {
		return string(data)
	}
	return fmt.Sprint(value)
}

func bodyOf(head *world.Head) adminapi.Body {
	return adminapi.Body{Pos: [3]float64{head.Pos.X, head.Pos.Y, head.Pos.Z}, Vel: [3]float64{head.Vel.X, head.Vel.Y, head.Vel.Z}, Yaw: head.Yaw}
}

func find(rules *world.Rules, state *tickio.State, wanted *subject) *Entity {
	all := locateAll(rules, state)
	for _, id := range wanted.ids() {
		if b, ok := all[id]; ok {
			kind, head := rules.KindOf(b.row), b.row.Head()
			e := &Entity{
				ID: id, Kind: kind.Name, Tick: state.Tick, BelongsTo: head.Owner, InTransit: b.inTransit,
				Body: bodyOf(head), Fields: b.fields(rules, state.Tick),
			}
			e.State, _ = kind.State.Value(b.row.State(), state.Tick).(map[string]any)
			if _, both := all[wanted.avatar]; both && id != wanted.avatar {
				e.Namesake = wanted.avatar
			}
			return e
		}
	}
	return nil
}

// compare describes the differing entity with the lowest id, or returns nil if there is none.
func compare(rules *world.Rules, recorded, replayed *tickio.State) *Difference {
	then, now := locateAll(rules, recorded), locateAll(rules, replayed)
	either := maps.Clone(now)
	maps.Copy(either, then)
	var d *Difference
	for _, id := range slices.Sorted(maps.Keys(either)) {
		a, b := then[id].fields(rules, 0), now[id].fields(rules, 0)
		if slices.Equal(a, b) {
			continue
		}
		if d == nil {
			i := 0
			for a[i] == b[i] {
				i++
			}
			d = &Difference{
				Tick: recorded.Tick, Entity: id, Kind: rules.KindOf(either[id].row).Name,
				Field: a[i].Name, Recorded: a[i].Value, Replayed: b[i].Value,
			}
		}
		d.Entities++
	}
	return d
}
