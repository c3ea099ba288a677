package region

import (
	"cmp"
	"math"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// SetTerrain gives the world its static obstacles. They are part of Ctx.Terrain, stop sweeps, and are sent to
// clients at login. Buildings need no call of it: see KindOptions.Obstacle.
// It is for the main space: see [Space.SetTerrain].
func (g *Game) SetTerrain(static *terrain.Map) { g.Main().SetTerrain(static) }

// SetTerrain is [Game.SetTerrain] for this space. All instances share the map.
func (s *Space) SetTerrain(static *terrain.Map) {
	if static == nil {
		s.game.failf("SetTerrain was given nil: give it the map from terrain.New")
		return
	}
	s.space.Terrain = static
}

// maxOverhang bounds how far a building reaches from its entity, and the size of a tile. Both widen the halo.
const maxOverhang = 4000

func (g *Game) declareObstacle(kind *world.Kind, o terrain.Obstacle) {
	if kind.Obstacle = o; !kind.IsBuilding() {
		return
	}
	extent := max(math.Abs(o.X)+o.Width/2, math.Abs(o.Y)+o.Depth/2) + o.Radius
	if !(extent <= maxOverhang && min(o.Width, o.Depth, o.Radius) >= 0) {
		g.failf("kind %q: its Obstacle is %+v: give it no negative size, and keep it within %d of the entity, which is at 0, 0", kind.Name, o, maxOverhang)
		return
	}
	rules := &g.program.rules
	rules.Terrain, rules.Overhang = cmp.Or(rules.Terrain, new(terrain.Map)), max(rules.Overhang, 2*extent)
}

// Terrain returns the static obstacles together with the buildings, as they stood at the end of the last tick.
// It has every building that is partly within reach, in any region, but for the entity's own. Code without
// an entity gets none. The map is valid until the calling function returns.
func (c *Ctx) Terrain() *terrain.Map {
	c.ground = c.terrainWithout(0)
	return &c.ground
}

func (c *Ctx) terrainWithout(other ID) terrain.Map {
	r := c.region
	if r.activity.ExitIfInterrupted(); c.handle == 0 && r.rules.Terrain != nil {
		return *r.rules.Terrain
	}
	return r.frame.Terrain(cube(c.anchor, r.rules.Reach), c.ID(), other)
}

// Sees reports whether the entity has a line of sight to another, past all obstacles but those of the two.
// It sees a building if it sees the middle of any of its sides.
func (c *Ctx) Sees(other Other) bool {
	ground := c.terrainWithout(other.ID)
	return !other.row.IsZero() && frame.InSight(&ground, c.Pos, c.region.rules.KindOf(other.row), other.Body)
}
