package sim

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// sightRecord is who has lately seen what, found by testing every viewpoint against every entity.
// A game without viewpoints and landmarks has none.
type sightRecord struct {
	// history has each entity's recent ticks, oldest first.
	history map[world.ID][]seenState
	// first is the tick on which the record began.
	first world.Tick
	// viewpoints are those of the last update, and before those of the one before.
	viewpoints, before []viewpoint
}

type viewpoint struct {
	id   world.ID
	side world.Side
	kind *world.Kind
	pos  geom.Vec3
}

// seenState is an entity on one tick.
type seenState struct {
	state
	kind *world.Kind
	// public and forTeam are the digests of its fields for those who do not own it.
	public, forTeam uint64
	sides           []world.Side
}

// side is stated again here, so that a change on the server is noticed.
func (s *state) side() world.Side {
	if s.team != 0 {
		return world.Side(s.team)
	}
	return world.Side(s.owner)
}

// distantTicks is the oldest that a viewer's news from landmarks and viewpoints may be. Something that has
// just gone out of range is as it was on the snapshot before, until its first report.
func (t *referenceWorld) distantTicks(viewer *entity) world.Tick {
	return t.reportTicks(viewer) + world.Tick(t.rules.SnapshotEvery) + 1
}

func (t *referenceWorld) updateSight() {
	s := t.sight
	s.first = cmp.Or(s.first, t.tick)
	s.before, s.viewpoints = s.viewpoints, s.before[:0]
	var buildings terrain.Buildings
	for _, e := range t.all {
		if e.kind.Sight > 0 && e.side() != 0 {
			s.viewpoints = append(s.viewpoints, viewpoint{e.id, e.side(), e.kind, e.pos})
		}
		if e.kind.IsBuilding() {
			buildings.Put(e.id, e.kind.ObstacleAt(e.pos.Flat(), e.yaw))
		}
	}
	for _, e := range t.all {
		e.sidesBefore, e.sides = e.sides, nil
		for _, from := range s.viewpoints {
			if !slices.Contains(e.sides, from.side) && t.inSightRange(from, e, 0) && t.lineIsClear(from, e, &buildings) {
				e.sides = append(e.sides, from.side)
			}
		}
		s.history[e.id] = append(s.history[e.id], seenState{e.state, e.kind, e.public.digest, e.forTeam.digest, e.sides})
	}
	kept := t.silenceTicks() + 2*world.Tick(t.rules.SnapshotEvery) + 2
	for id, states := range s.history {
		for len(states) > 0 && states[0].tick+kept < t.tick {
			states = states[1:]
		}
		s.history[id] = states
	}
	maps.DeleteFunc(s.history, func(_ world.ID, states []seenState) bool { return len(states) == 0 })
}

func (t *referenceWorld) inSightRange(from viewpoint, e *entity, slack float64) bool {
	radius := from.kind.Sight
	if e.kind.ViewDistance < t.rules.ViewDistance {
		radius = math.Min(radius, e.kind.ViewDistance)
	}
	return t.inShape(e.pos.Sub(from.pos), radius, 1, slack)
}

func (t *referenceWorld) lineIsClear(from viewpoint, e *entity, buildings *terrain.Buildings) bool {
	if !from.kind.LineOfSight || t.rules.Terrain == nil || e.kind.IsBuilding() || e.side() == from.side {
		return true
	}
	ground := t.rules.Terrain.With(buildings, t.rules.Grid.Bounds, from.id, 0)
	return ground.Sees(from.pos, e.pos)
}

// inSight tells whether fog must and may let a viewer see an entity in range. The two differ for one that has
// only just arrived, since the reference does not know where it began the tick.
func (t *referenceWorld) inSight(viewer, e *entity) (must, may bool) {
	side := viewer.side()
	if t.rules.Avatar.Sight == 0 || e.kind.LandmarkDistance > 0 || e.side() == side || slices.Contains(e.sidesBefore, side) {
		return true, true
	}
	return false, e.since == t.tick && slices.ContainsFunc(t.sight.before, func(from viewpoint) bool {
		return from.side == side && t.inSightRange(from, e, t.rules.MaxStep)
	})
}
