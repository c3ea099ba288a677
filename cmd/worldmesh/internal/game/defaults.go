package game

import (
	"time"

	"github.com/worldmesh/worldmesh/region"
)

// WorldSize returns the world that Defaults suits. It has room for 500 players and their units.
func WorldSize() region.Vec3 { return region.Vec3{X: 48000, Y: 48000} }

// Defaults returns the settings for a world of WorldSize. Most of the life is near its centre.
func Defaults() Config {
	const ms, s = time.Millisecond, time.Second
	return Config{
		Walk:     WalkConfig{MaxSpeed: 600, Acceleration: 2048, Braking: 2048, Friction: 8},
		Teleport: TeleportConfig{Allowed: true, Cooldown: 10 * s},
		Combat: CombatConfig{
			Health: 100, Damage: 30, Range: 300, Radius: 50, Delay: 200 * ms, Recovery: 400 * ms,
			Rewind: true, Respawn: 5 * s, RespawnRadius: 1500,
		},
		Items:  ItemConfig{Range: 300, Lifetime: 60 * s, BagSize: 6},
		Orders: OrderConfig{Range: 12000, Cooldown: 200 * ms, Burst: 6, Spacing: 150},

		Monsters: []MonsterType{
			{Leash: 2000, Respawn: 30 * s, Fighter: Fighter{
				Name: "wolf", Health: 60, Speed: 520, Sight: 700, Damage: 6, Range: 180, Delay: 300 * ms, Cooldown: s,
			}},
			{Leash: 1500, Respawn: 30 * s, Fighter: Fighter{
				Name: "imp", Health: 40, Speed: 350, Sight: 900, Ranged: true, Damage: 5, Range: 700, Delay: 500 * ms, Cooldown: 2 * s,
			}},
			{Leash: 1500, Respawn: 30 * s, Fighter: Fighter{
				Name: "ogre", Health: 180, Speed: 300, Sight: 600, Damage: 30, Range: 260, Delay: 700 * ms, Cooldown: 2 * s,
			}},
		},
		SpawnPoints: []SpawnPoint{
			{Monster: "wolf", Count: 10, X: 0, Y: 1500, Radius: 1000},
			{Monster: "wolf", Count: 12, X: -6000, Y: -6000, Radius: 1400},
			{Monster: "wolf", Count: 12, X: 8500, Y: 3000, Radius: 1400},
			{Monster: "wolf", Count: 10, X: -8500, Y: 8000, Radius: 1400},
			{Monster: "wolf", Count: 10, X: 2500, Y: -9000, Radius: 1400},
			{Monster: "imp", Count: 9, X: 6000, Y: -5000, Radius: 1200},
			{Monster: "imp", Count: 9, X: -6500, Y: 1000, Radius: 1200},
			{Monster: "imp", Count: 9, X: 0, Y: 8000, Radius: 1200},
			{Monster: "imp", Count: 7, X: 8500, Y: 8500, Radius: 1200},
			{Monster: "ogre", Count: 4, X: -1000, Y: -3500, Radius: 900},
			{Monster: "ogre", Count: 4, X: 4500, Y: 5500, Radius: 900},
			{Monster: "ogre", Count: 4, X: -9500, Y: -9500, Radius: 900},
			{Monster: "wolf", Count: 8, X: -18000, Y: -17000, Radius: 1400},
			{Monster: "wolf", Count: 8, X: 17000, Y: 18500, Radius: 1400},
			{Monster: "wolf", Count: 8, X: 19000, Y: -2000, Radius: 1400},
			{Monster: "wolf", Count: 8, X: -2000, Y: 18000, Radius: 1400},
			{Monster: "imp", Count: 6, X: -18500, Y: 1500, Radius: 1200},
			{Monster: "imp", Count: 6, X: 1500, Y: -18500, Radius: 1200},
			{Monster: "ogre", Count: 3, X: -17500, Y: 17500, Radius: 900},
			{Monster: "ogre", Count: 3, X: 18000, Y: -18000, Radius: 900},
		},

		Units: []UnitType{
			{
				Count: 2,
				Fighter: Fighter{
					Name: "guard", Health: 120, Speed: 660, Sight: 700, Damage: 10, Range: 180, Delay: 300 * ms, Cooldown: s,
				},
				Abilities: []AbilityType{{Name: "slam", Amount: 25, Range: 300, Radius: 200, Cooldown: 8 * s}},
			},
			{
				Count: 1,
				Fighter: Fighter{
					Name: "archer", Health: 70, Speed: 620, Sight: 900, Ranged: true, Damage: 8, Range: 800, Delay: 400 * ms, Cooldown: 1500 * ms,
				},
				Abilities: []AbilityType{
					{Name: "volley", Amount: 20, Range: 1200, Radius: 250, Cooldown: 10 * s},
					{Name: "mend", Heals: true, Amount: 30, Range: 1200, Radius: 400, Cooldown: 12 * s},
				},
			},
		},

		Obstacles: []Obstacle{
			{X: 1800, Y: 900, Radius: 250},
			{X: -1700, Y: 2100, Radius: 350},
			{X: -4300, Y: -4500, Radius: 400},
			{X: -7700, Y: -4400, Radius: 250},
			{X: 7000, Y: 1400, Radius: 450},
			{X: 10300, Y: 4600, Radius: 300},
			{X: -7300, Y: 10000, Radius: 400},
			{X: 4400, Y: -7700, Radius: 350},
			{X: 9800, Y: -9800, Radius: 600},
			{X: -1500, Y: -10200, Radius: 300},
			{X: 1500, Y: -1500, Width: 1400, Depth: 200},
			{X: 7400, Y: -4400, Width: 200, Depth: 1600},
			{X: -4700, Y: 1400, Width: 200, Depth: 1800},
			{X: -10300, Y: -1500, Width: 900, Depth: 900},
			{X: 1400, Y: 7000, Width: 1200, Depth: 200},
			{X: -4400, Y: 7000, Width: 700, Depth: 700},
			{X: 7200, Y: 7400, Width: 600, Depth: 600},
		},
	}
}
