package main

import (
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// The factions.
const (
	red region.Team = iota + 1
	blue
)

const (
	tile       = 100
	fullHealth = 3
)

// Building is a wall, a tower or a citadel.
type Building struct {
	Faction region.Team `mesh:"all"`
	Health  int32       `mesh:"team"` // the enemy cannot tell which is about to fall
}

// Blow is what a building gets from an attacker.
type Blow struct{ Faction region.Team }

func (b *game) defineBuildings(g *region.Game) {
	b.walls = region.NewKind[Building](g, "wall", region.KindOptions{
		Obstacle: terrain.Box(0, 0, tile, tile), Tile: tile,
		MaxVisible: 150, OwnerSeesNearOnly: true, // there will be thousands
	})
	b.towers = region.NewKind[Building](g, "tower", region.KindOptions{
		Obstacle: terrain.Circle(0, 0, tile/2), Tile: tile,
		Sight: 2500, // over walls, for the whole faction
	})
	b.citadels = region.NewKind[Building](g, "citadel", region.KindOptions{
		Obstacle:     terrain.Circle(0, 0, 2*tile),
		ViewDistance: 30_000, // a landmark
	})

	region.OnEvent(b.walls, b.blows, func(c *region.Ctx, wall *Building, _ region.ID, blow Blow) {
		if wall.fallsTo(blow) {
			c.Despawn()
		}
	})
	region.OnEvent(b.towers, b.blows, b.besiege)
	region.OnEvent(b.citadels, b.blows, b.besiege)

	g.OnStart(func(c *region.Ctx) {
		if s := b.world.Scenario; s != nil && s.Monsters == 0 {
			return // a benchmark wants only avatars
		}
		for _, faction := range []region.Team{red, blue} {
			c.SetTeam(faction) // which what it spawns inherits
			b.citadels.Spawn(c, region.Body{Pos: b.home(faction)}, Building{faction, 20 * fullHealth})
		}
	})
}

// home returns where a faction's citadel stands.
func (b *game) home(faction region.Team) region.Vec3 {
	if faction == red {
		return region.Vec3{X: b.world.Bounds.Min.X / 2}
	}
	return region.Vec3{X: -b.world.Bounds.Min.X / 2}
}

func (s *Building) fallsTo(blow Blow) bool {
	if blow.Faction != s.Faction { // it may have changed hands since the blow was aimed
		s.Health--
	}
	return s.Health <= 0
}

// besiege gives a building to whoever strikes the last blow. It keeps its id.
func (b *game) besiege(c *region.Ctx, s *Building, attacker region.ID, blow Blow) {
	if s.fallsTo(blow) {
		*s = Building{blow.Faction, fullHealth}
		c.SetOwner(attacker)
		c.SetTeam(blow.Faction)
		b.conquests.SendToGlobal(c, b.scores, blow.Faction)
	}
}
