package frame

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// buildings are the obstacles of a frame's entities, owned and ghost alike.
type buildings struct {
	terrain.Buildings
	// placed has, by handle, what each obstacle was made from.
	placed []placement
}

type placement struct {
	id        world.ID
	x, y, yaw float64
}

// placeBuildings brings the obstacles up to date with the index. It looks at no sleeper that has stayed as it was.
func (f *Frame) placeBuildings() {
	if !slices.ContainsFunc(f.rules.Kinds, (*world.Kind).IsBuilding) {
		return
	}
	for i := len(f.departures) - 1; i >= 0 && f.departures[i].tick == f.Tick; i-- {
		f.placeBuilding(f.departures[i].handle)
	}
	for _, p := range f.sleepers.coming {
		f.placeBuilding(p.handle)
	}
	var isBuilding [256]bool
	for _, kind := range f.rules.Kinds {
		isBuilding[kind.Index] = kind.IsBuilding()
	}
	for _, entry := range f.Awake() {
		if isBuilding[entry.Kind] {
			f.placeBuilding(entry.Handle)
		}
	}
}

func (f *Frame) placeBuilding(h Handle) {
	b, kind := &f.buildings, f.Kind(h)
	if !kind.IsBuilding() {
		return
	}
	if missing := int(h) + 1 - len(b.placed); missing > 0 {
		b.placed = append(b.placed, make([]placement, missing)...)
	}
	var now placement
	if f.Place[h] != 0 {
		head := f.Row(h).Head()
		now = placement{head.ID, head.Pos.X, head.Pos.Y, head.Yaw}
	}
	switch was := b.placed[h]; {
	case now == was:
		return
	case now.id == 0:
		b.Remove(was.id)
	default:
		b.Put(now.id, kind.ObstacleAt(geom.Vec3{X: now.x, Y: now.y}, now.yaw))
	}
	b.placed[h] = now
}

// Terrain returns the static obstacles and the frame's buildings, as from terrain.Map.With. It is the same in
// every layout if area lies within the reach or the leave distance of an entity that the region owns.
func (f *Frame) Terrain(area geom.Box, except, andExcept world.ID) terrain.Map {
	if f.rules.Terrain == nil {
		return terrain.Map{}
	}
	return f.rules.Terrain.With(&f.buildings.Buildings, area, except, andExcept)
}

// SeesPoint reports whether an entity of the frame has a line of sight to a point, past all obstacles but its own.
func (f *Frame) SeesPoint(viewer Handle, to geom.Vec3) bool {
	from := f.Row(viewer).Head()
	ground := f.Terrain(f.rules.Grid.Bounds, from.ID, 0)
	return ground.Sees(from.Pos, to)
}

// InSight reports whether an entity can be seen from a point, on ground that lacks its own obstacle. A building
// is seen if the middle of any side is: in a row of walls, the neighbours hide its centre from most places.
func InSight(ground *terrain.Map, from geom.Vec3, kind *world.Kind, body geom.Body) bool {
	if !kind.IsBuilding() {
		return ground.Sees(from, body.Pos)
	}
	o := kind.ObstacleAt(body.Pos, body.Yaw)
	box := o.Bounds()
	return ground.Sees(from, geom.Vec3{X: box.Min.X, Y: o.Y}) || ground.Sees(from, geom.Vec3{X: box.Max.X, Y: o.Y}) ||
		ground.Sees(from, geom.Vec3{X: o.X, Y: box.Min.Y}) || ground.Sees(from, geom.Vec3{X: o.X, Y: box.Max.Y})
}
