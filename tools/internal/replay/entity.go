package replay

import (
	"encoding/json"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/tools/internal/diff"
)

// Entity is one entity at the end of a tick. It belongs to its Result.
type Entity struct {
	ID        world.ID      `json:"id"`
	Kind      string        `json:"kind"`
	Tick      world.Tick    `json:"tick"`
	BelongsTo world.ID      `json:"belongs_to,omitempty"`
	InTransit bool          `json:"in_transit"`
	Body      adminapi.Body `json:"body"`
	adminapi.GameData
	// Namesake is the avatar of a player whose name is this entity's id.
	Namesake world.ID `json:"namesake,omitempty"`
	// Facts are all but its game data as text, in order.
	Facts []Fact `json:"-"`
}

// Fact is a named part of an entity. It is a plain value.
type Fact struct{ Name, Value string }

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

func entitiesOf(rules *world.Rules, state *tickio.State) diff.World {
	all, place := diff.World{}, diff.InWorld
	for i, row := range state.Entities(rules) {
		if i == len(state.Rows) {
			place = "in transit"
		}
		all[row.Head().ID] = diff.Entity{Row: row, Place: place}
	}
	return all
}

func text(value any) string {
	if data, err := json.Marshal(value); err == nil {
		return string(data)
	}
	return fmt.Sprint(value)
}

func find(rules *world.Rules, state *tickio.State, wanted *subject) *Entity {
	all := entitiesOf(rules, state)
	for _, id := range wanted.ids() {
		if found, ok := all[id]; ok {
			e := describe(rules, found, state.Tick)
			if _, both := all[wanted.avatar]; both && id != wanted.avatar {
				e.Namesake = wanted.avatar
			}
			return e
		}
	}
	return nil
}

func describe(rules *world.Rules, found diff.Entity, tick world.Tick) *Entity {
	kind, head := rules.KindOf(found.Row), found.Row.Head()
	e := &Entity{
		ID: head.ID, Kind: kind.Name, Tick: tick, BelongsTo: head.Owner, InTransit: found.Place != diff.InWorld,
		Body:     adminapi.Body{Pos: [3]float64{head.Pos.X, head.Pos.Y, head.Pos.Z}, Vel: [3]float64{head.Vel.X, head.Vel.Y, head.Vel.Z}, Yaw: head.Yaw},
		GameData: adminapi.GameDataOf(kind, found.Row, tick),
	}
	e.Facts = []Fact{
		{"place", found.Place}, {"kind", kind.Name}, {"position", text(e.Body.Pos)}, {"velocity", text(e.Body.Vel)}, {"yaw", text(head.Yaw)},
		{"belongs to", head.Owner.String()}, {"engaged with", head.Focus.String()},
	}
	return e
}

// compare describes the differing entity with the lowest id, or returns nil if there is none.
func compare(rules *world.Rules, recorded, replayed *tickio.State) *Difference {
	d, count := diff.Worlds(rules, entitiesOf(rules, recorded), entitiesOf(rules, replayed))
	if count == 0 {
		return nil
	}
	return &Difference{recorded.Tick, count, d.Entity, d.Kind, d.Field, d.Values[0], d.Values[1]}
}
