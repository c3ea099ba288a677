// Package character turns an avatar into the record that is saved, and back.
//
// A record is JSON with fields by name, so that a game can add and remove saved fields freely,
// and an operator can read one.
package character

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Format is the version of the record's layout.
const Format = 1

type record struct {
	Format int    `json:"format"`
	Game   string `json:"game"`
	// Version is how many of the game's migrations the fields have been through.
	Version int            `json:"version"`
	Pos     [3]float64     `json:"pos"`
	Yaw     float64        `json:"yaw"`
	Fields  map[string]any `json:"fields"`
}

// New returns the avatar of a player who has no record, unless the game's start hook fails.
func New(rules *world.Rules, name string) (row world.Row, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the start hook panicked: %v", cause)
		}
	}()
	row = rules.NewAvatar(name)
	pos := row.Head().Pos
	return row, (&record{Pos: [3]float64{pos.X, pos.Y, pos.Z}}).checkBody()
}

// Encode returns the record of an avatar as it was on tick. Equal avatars give equal bytes.
func Encode(rules *world.Rules, row world.Row, tick world.Tick) ([]byte, error) {
	head, kind := row.Head(), rules.Avatar
	fields, _ := kind.Saved.Value(row.State(), tick).(map[string]any)
	r := record{
		Format: Format, Game: rules.Game, Version: len(kind.Migrations),
		Pos: [3]float64{head.Pos.X, head.Pos.Y, head.Pos.Z}, Yaw: head.Yaw, Fields: fields,
	}
	if err := r.checkBody(); err != nil {
		return nil, err
	}
	if err := kind.Saved.Check(row.State()); err != nil {
		return nil, err
	}
	return json.Marshal(r)
}

// Decode returns the avatar in a record. Its timers hold the ticks that they have left.
func Decode(rules *world.Rules, name string, data []byte) (world.Row, error) {
	var r record
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&r); err != nil {
		return nil, fmt.Errorf("it is not a character record: %w", err)
	}
	kind := rules.Avatar
	switch {
	case r.Format != Format:
		return nil, fmt.Errorf("it has format %d, and this server reads format %d", r.Format, Format)
	case r.Game != rules.Game:
		return nil, fmt.Errorf("it belongs to the game %q: give each game its own store", r.Game)
	}
	if err := r.checkBody(); err != nil {
		return nil, err
	}
	if r.Fields == nil {
		r.Fields = map[string]any{}
	}
	if err := kind.Migrate(r.Version, r.Fields); err != nil {
		return nil, err
	}
	id := ident.OfPlayer(name)
	row := kind.NewRow(id, id, geom.Body{Pos: geom.Vec3{X: r.Pos[0], Y: r.Pos[1], Z: r.Pos[2]}, Yaw: r.Yaw})
	if err := kind.Saved.Set(row.State(), r.Fields, false); err != nil {
		return nil, fmt.Errorf("%w (if the field has changed its type, add a migration)", err)
	}
	return row, nil
}

func (r *record) checkBody() error {
	for _, v := range append(r.Pos[:], r.Yaw) {
		if !schema.InRange(v) {
			return fmt.Errorf("its position or facing holds %g, which is not a number within ±%g", v, schema.Limit)
		}
	}
	return nil
}
