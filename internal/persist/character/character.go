// Package character turns an avatar into the record that is saved, and back.
//
// A record is JSON with fields by name, so that a later build of the game can load it, and an
// operator can read it.
package character

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/patch"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Format is the version of the record's layout. Format 1 does not say how long its ticks are, and
// has bare indexes where later ones have the names of a list's entries.
const Format = 2

type record struct {
	Format int    `json:"format"`
	Game   string `json:"game"`
	// Version is how many of the game's migrations the fields have been through.
	Version int            `json:"version"`
	Pos     [3]float64     `json:"pos"`
	Yaw     float64        `json:"yaw"`
	Team    world.Team     `json:"team,omitempty"`
	Fields  map[string]any `json:"fields"`
	// Period is the length of the ticks that timers count.
	Period time.Duration       `json:"tick_ns"`
	Orders map[string][]string `json:"orders,omitempty"`
	// WorldBorn is as in world.Rules. It is text, since many readers of JSON would round it.
	WorldBorn int64       `json:"world_born,omitempty,string"`
	Move      *storedMove `json:"move,omitempty"`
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
	return EncodeMove(rules, row, tick, nil)
}

// EncodeMove is Encode for an avatar that has left its space with a move, which may be nil.
func EncodeMove(rules *world.Rules, row world.Row, tick world.Tick, move *world.Move) (data []byte, err error) {
	head, kind := row.Head(), rules.Avatar
	r := record{
		Format: Format, Game: rules.Game, Version: len(kind.Migrations),
		Pos: [3]float64{head.Pos.X, head.Pos.Y, head.Pos.Z}, Yaw: head.Yaw, Team: head.Team, Period: rules.Period, Orders: kind.Orders,
		WorldBorn: *rules.WorldBorn(row),
	}
	if move != nil {
		if r.Move, err = storeMove(rules, move, tick); err != nil {
			return nil, err
		}
	}
	kept, pack := kind.Saved, kind.PackSaved
	if r.Move.keepsAll() {
		kept, pack = kind.Whole, kind.Pack
	}
	packed := pack(nil, row)
	if err := cmp.Or(r.checkBody(), kept.Check(packed)); err != nil {
		return nil, err
	}
	r.Fields = patch.Fields(kept, packed, tick, rules.Lists)
	return json.Marshal(r)
}

// Decode returns the avatar in a record. Its timers hold the ticks that they have left. The error
// is a patch.Refusal if the record is sound, and this build of the game cannot load all of it.
func Decode(rules *world.Rules, name string, data []byte) (world.Row, error) {
	join, err := Load(rules, name, data)
	return join.Row, err
}

// Load is Decode with all that the avatar brings into a space.
func Load(rules *world.Rules, name string, data []byte) (tickio.Join, error) {
	return decode(rules, name, data, patch.Source{})
}

// Try is Load for the first start of a build, which knows what the build before it had. A record that
// omits its tick length or lists may now mean something else, and must then be replaced by renewed.
func Try(rules *world.Rules, name string, data []byte, before patch.Source) (join tickio.Join, renewed []byte, err error) {
	before.Version = len(rules.Avatar.Migrations)
	join, err = decode(rules, name, data, before)
	if err != nil || patch.ForCharacter(rules).Unchanged(before) {
		return join, nil, err
	}
	if later, err := Decode(rules, name, data); err != nil || !bytes.Equal(rules.Avatar.Pack(nil, join.Row), rules.Avatar.Pack(nil, later)) {
		renewed, err = EncodeMove(rules, join.Row, 0, join.Move)
		return join, renewed, err
	}
	return join, nil, nil
}

// decode takes from source what the record does not say.
func decode(rules *world.Rules, name string, data []byte, source patch.Source) (tickio.Join, error) {
	if len(data) == 0 {
		return tickio.Join{}, errors.New("its record is damaged")
	}
	var r record
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&r); err != nil {
		return tickio.Join{}, fmt.Errorf("it is not a character record: %w", err)
	}
	switch {
	case r.Format > Format:
		return tickio.Join{}, patch.Refusef("it has format %d, and this server reads formats 1 to %d: start the build that wrote it", r.Format, Format)
	case r.Format < 1:
		return tickio.Join{}, fmt.Errorf("it has format %d, and this server reads formats 1 to %d", r.Format, Format)
	case r.Game != rules.Game:
		return tickio.Join{}, fmt.Errorf("it belongs to the game %q: give each game its own store", r.Game)
	}
	if err := r.checkBody(); err != nil {
		return tickio.Join{}, err
	}
	if r.Fields == nil {
		r.Fields = map[string]any{}
	}
	orders := map[string][]string{}
	maps.Copy(orders, source.Orders)
	maps.Copy(orders, r.Orders)
	source.Version, source.Period, source.Orders = r.Version, cmp.Or(r.Period, source.Period), orders
	id := ident.OfPlayer(name)
	row := rules.Avatar.NewRow(id, id, geom.Body{Pos: geom.Vec3{X: r.Pos[0], Y: r.Pos[1], Z: r.Pos[2]}, Yaw: r.Yaw})
	target, unpack := patch.ForCharacter(rules), rules.Avatar.UnpackSaved
	if r.Move.keepsAll() {
		target, unpack = patch.ForKind(rules, rules.Avatar), rules.Avatar.Unpack
	}
	packed, err := target.Load(r.Fields, source)
	if err != nil {
		return tickio.Join{}, err
	}
	unpack(&row, packed)
	row.Head().Team = r.Team
	*rules.WorldBorn(row) = r.WorldBorn
	join := tickio.Join{Row: row, Name: name}
	if r.Move != nil {
		join.Move, err = r.Move.load(rules, id, source)
	}
	return join, err
}

func (r *record) checkBody() error {
	for _, v := range append(r.Pos[:], r.Yaw) {
		if !schema.InRange(v) {
			return fmt.Errorf("its position or facing holds %g, which is not a number within ±%g", v, schema.Limit)
		}
	}
	return nil
}
