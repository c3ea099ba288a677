package client

import (
	"cmp"

	"github.com/worldmesh/worldmesh/region/terrain"
)

// ground is the terrain as a replica knows it. It is kept only once the game has asked for it.
type ground struct {
	buildings terrain.Buildings
	whole     terrain.Map
	// changed is set from a change of the buildings until the prediction has taken it in.
	changed bool
}

// Terrain returns the game's static obstacles together with the buildings in view, as of the newest snapshot
// and but for the avatar. It is what Ctx.Terrain is on the server, so one rule of walking serves both. Ask for
// it anew in each step of [Replica.Predict], since a restart replaces it.
func (r *Replica) Terrain() *terrain.Map {
	if r.ground == nil {
		r.ground = &ground{}
		r.ground.whole = cmp.Or(r.world.Terrain, new(terrain.Map)).With(&r.ground.buildings, r.Bounds(), 0, 0)
		r.placeBuildings()
		r.ground.changed = false
	}
	return &r.ground.whole
}

func (r *Replica) placeBuildings() {
	for e := range r.Others() {
		if o := e.kind.Obstacle; o != (terrain.Obstacle{}) && r.ground.buildings.Put(e.ID, o.At(e.Pos(), e.Yaw())) {
			r.ground.changed = true
		}
	}
}

func (r *Replica) removeBuilding(e *Entity) {
	if r.ground != nil && r.ground.buildings.Remove(e.ID) {
		r.ground.changed = true
	}
}

// updateTerrain follows a snapshot's records. The inputs under way will meet the new buildings, so they are
// predicted again at once, and not a round trip later.
func (r *Replica) updateTerrain() {
	if r.ground == nil {
		return
	}
	if r.placeBuildings(); r.ground.changed && r.outbox.step != nil {
		r.correct(r.outbox.unconfirmed)
	}
	r.ground.changed = false
}
