package world

import (
	"errors"
	"math"

	"github.com/worldmesh/worldmesh/region/geom"
)

// A spawn that is more than a step from its spawner, or claims a tile, goes as an event of RoleSpawn to its
// home, which creates the entity on the next tick. If the tile is taken, the event is Returned to the spawner.

// SpawnEvent returns the event that asks for a new entity, with its payload appended to b.
func (r *Rules) SpawnEvent(key EventKey, row Row, b []byte) Event {
	kind, origin := r.KindOf(row), row.Head().Pos
	if kind.Tile > 0 { // so that one region decides on all the tiles that can overlap
		origin = r.Grid.Bounds.Clamp(TileAt(origin, r.LargestTile))
	}
	return Event{EventKey: key, Type: r.FirstSpawnEvent + uint16(kind.Index), Origin: origin, Payload: kind.Pack(append(b, bytesOf(row.Head())...), row)}
}

// SpawnedRow returns the entity in an event of RoleSpawn, in memory of its own.
func (r *Rules) SpawnedRow(e *Event) Row {
	kind := r.Kinds[r.Events[e.Type].Of]
	row := kind.NewRow(0, 0, geom.Body{})
	copy(bytesOf(row.Head()), e.Payload)
	kind.Unpack(&row, e.Payload[headSize:])
	return row
}

// CheckPayload reports what is wrong with an event that has come from another node.
func (r *Rules) CheckPayload(e *Event) error {
	if int(e.Type) >= len(r.Events) {
		return errors.New("its type is unknown")
	}
	m := r.Events[e.Type]
	if m.Role != RoleSpawn {
		return m.Type.Check(e.Payload)
	}
	var head Head
	if copy(bytesOf(&head), e.Payload) < headSize || int(head.Kind) != m.Of {
		return errors.New("its entity is cut short or of another kind")
	}
	return r.Kinds[m.Of].Whole.Check(e.Payload[headSize:])
}

// TileAt returns the centre of the square of that size which holds pos, at the height of pos.
func TileAt(pos geom.Vec3, size float64) geom.Vec3 {
	return geom.Vec3{X: (math.Floor(pos.X/size) + 0.5) * size, Y: (math.Floor(pos.Y/size) + 0.5) * size, Z: pos.Z}
}

// TilesOverlap reports whether two entities of kinds with tiles occupy any of the same ground.
func TilesOverlap(a *Kind, atA geom.Vec3, b *Kind, atB geom.Vec3) bool {
	const rounding = 1.0 / 1024
	apart := TileAt(atA, a.Tile).Sub(TileAt(atB, b.Tile))
	return max(math.Abs(apart.X), math.Abs(apart.Y)) < (a.Tile+b.Tile)/2-rounding
}
