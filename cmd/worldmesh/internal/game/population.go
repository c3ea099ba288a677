package game

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// fit returns the configuration as it applies to a world: with a scenario's population in place
// of its own, and without what lies outside.
func (cfg Config) fit(world region.World) (Config, error) {
	cfg.SpawnPoints, cfg.Obstacles = slices.Clone(cfg.SpawnPoints), slices.Clone(cfg.Obstacles)
	switch scenario := world.Scenario; {
	case scenario == nil:
	case scenario.Monsters == 0:
		cfg.SpawnPoints, cfg.Obstacles, cfg.Units = nil, nil, nil
	case len(cfg.Monsters) == 0:
		return cfg, errors.New("monsters were asked for, but game.monsters is empty: add a type of monster")
	default:
		cfg.SpawnPoints = scenarioSpawnPoints(world, cfg.Monsters)
		cfg.Obstacles = scenarioObstacles(world, cfg.SpawnPoints)
	}
	cfg.SpawnPoints = slices.DeleteFunc(cfg.SpawnPoints, func(point SpawnPoint) bool {
		return !world.Bounds.Covers(point.centre())
	})
	cfg.Obstacles = slices.DeleteFunc(cfg.Obstacles, func(o Obstacle) bool {
		return terrain.Obstacle(o).Distance(world.Bounds.Clamp(region.Vec3{X: o.X, Y: o.Y})) > 0
	})
	return cfg, nil
}

func (point SpawnPoint) centre() region.Vec3 { return region.Vec3{X: point.X, Y: point.Y} }

// scenarioSpawnPoints deals the monsters out, one by one, over the sites and the types.
func scenarioSpawnPoints(world region.World, types []MonsterType) []SpawnPoint {
	sites, radius := world.Scenario.Sites, world.Scenario.SiteRadius
	if len(sites) == 0 {
		size := world.Bounds.Size()
		sites, radius = []region.Vec3{world.Bounds.Min.Add(size.Scale(0.5))}, min(size.X, size.Y)/2
	}
	points := make([]SpawnPoint, world.Scenario.Monsters)
	for i := range points {
		site := world.Bounds.Clamp(sites[i%len(sites)])
		points[i] = SpawnPoint{Monster: types[i/len(sites)%len(types)].Name, Count: 1, X: site.X, Y: site.Y, Radius: radius}
	}
	return points
}

// scenarioObstacles scatters rocks and walls among the monsters, with room to pass between them.
func scenarioObstacles(world region.World, points []SpawnPoint) []Obstacle {
	const monstersPerObstacle, most, apart = 16, 256, 900
	random := rand.New(rand.NewPCG(world.Seed, 0))
	var all []Obstacle
	for i, point := range points[:min(1+len(points)/monstersPerObstacle, most)] {
		at := inDisc(random, point.centre(), point.Radius)
		o := Obstacle{X: at.X, Y: at.Y, Radius: 80 + 170*random.Float64()}
		if i%2 == 1 {
			o = Obstacle{X: at.X, Y: at.Y, Width: 100 + 400*random.Float64(), Depth: 100 + 400*random.Float64()}
		}
		if !slices.ContainsFunc(all, func(other Obstacle) bool { return math.Hypot(o.X-other.X, o.Y-other.Y) < apart }) {
			all = append(all, o)
		}
	}
	return all
}

// populate gives a new world its monsters.
func (g *game) populate(c *region.Ctx) {
	for _, point := range g.SpawnPoints {
		for range point.Count {
			g.spawnMonster(c, uint8(g.monsterType(point.Monster)), g.spotNear(c.Rand(), point.centre(), point.Radius))
		}
	}
}

// start places a new character anywhere that is free.
func (g *game) start(_ string, random *rand.Rand) region.Vec3 {
	corner, size := g.world.Bounds.Min, g.world.Bounds.Size()
	return g.freeSpot(func(int) region.Vec3 {
		return corner.Add(region.Vec3{X: random.Float64() * size.X, Y: random.Float64() * size.Y})
	})
}

// spotNear returns a free spot within radius of centre, or farther out if there seems to be none.
func (g *game) spotNear(random *rand.Rand, centre region.Vec3, radius float64) region.Vec3 {
	const patience = 32
	return g.freeSpot(func(failures int) region.Vec3 {
		return inDisc(random, centre, radius+float64(max(failures-patience, 0))*BodyRadius)
	})
}

// freeSpot draws spots until a body fits. In a world with no room, it settles for the last.
func (g *game) freeSpot(draw func(failures int) region.Vec3) region.Vec3 {
	const maxTries = 1000
	var spot region.Vec3
	for failures := range maxTries {
		if spot = g.onGround(draw(failures)); g.checkSpot(spot) == nil {
			break
		}
	}
	return g.world.Bounds.Clamp(spot)
}

// checkSpot says why a body cannot stand at a spot.
func (g *game) checkSpot(spot region.Vec3) error {
	switch {
	case !g.world.Bounds.Covers(spot):
		return ErrOutsideWorld
	case !g.walker.Terrain.Free(spot, BodyRadius):
		return ErrBlocked
	}
	return nil
}

func (g *game) onGround(p region.Vec3) region.Vec3 {
	p.Z = g.world.Bounds.Min.Z
	return p
}

func inDisc(random *rand.Rand, centre region.Vec3, radius float64) region.Vec3 {
	return centre.Add(geom.Heading(2 * math.Pi * random.Float64()).Scale(radius * math.Sqrt(random.Float64())))
}
