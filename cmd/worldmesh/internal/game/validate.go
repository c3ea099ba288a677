package game

import (
	"fmt"
	"slices"
	"time"
)

// Validate checks what the tags on Config cannot.
func (cfg Config) Validate() error {
	for i, monster := range cfg.Monsters {
		if monster.Name == "" || cfg.monsterType(monster.Name) != i {
			return fmt.Errorf("monsters[%d].name: %q is empty or taken; give each type a name of its own", i, monster.Name)
		}
	}
	if len(cfg.Monsters) > maxTypes || len(cfg.Units) > maxTypes {
		return fmt.Errorf("there are more than %d types of monster or of unit; remove some", maxTypes)
	}
	for i, point := range cfg.SpawnPoints {
		if cfg.monsterType(point.Monster) < 0 {
			return fmt.Errorf("spawn_points[%d].monster: no monster is named %q; use a name from game.monsters", i, point.Monster)
		}
	}
	for i, r := range cfg.ReplacedMonsters {
		if cfg.monsterType(r.Old) >= 0 || cfg.monsterType(r.New) < 0 {
			return fmt.Errorf("replaced_monsters[%d]: %q cannot become %q; old must be gone from game.monsters, and new must be there", i, r.Old, r.New)
		}
	}
	units := 0
	for i, unit := range cfg.Units {
		if units += unit.Count; units > MaxUnits {
			return fmt.Errorf("units[%d].count: that makes %d units for each player; keep the sum to %d", i, units, MaxUnits)
		}
		if len(unit.Abilities) > maxTypes {
			return fmt.Errorf("units[%d].abilities: there are %d; keep to %d", i, len(unit.Abilities), maxTypes)
		}
	}
	for i, o := range cfg.Obstacles {
		if o.Radius == 0 && (o.Width == 0 || o.Depth == 0) {
			return fmt.Errorf("obstacles[%d]: it has no area; give it a radius, or a width and a depth", i)
		}
	}
	return nil
}

// maxTypes keeps the index of a type or an ability within a byte.
const maxTypes = 256

// monsterType returns the index of a type of monster, or -1.
func (cfg Config) monsterType(name string) int {
	return slices.IndexFunc(cfg.Monsters, func(t MonsterType) bool { return t.Name == name })
}

func (cfg Config) fighters() []Fighter {
	var all []Fighter
	for _, t := range cfg.Monsters {
		all = append(all, t.Fighter)
	}
	for _, t := range cfg.Units {
		all = append(all, t.Fighter)
	}
	return all
}

// longestRange returns the farthest that any rule must look.
func (cfg Config) longestRange() float64 {
	longest := max(cfg.Combat.Range+cfg.Combat.Radius+BodyRadius, cfg.Items.Range)
	for _, t := range cfg.fighters() {
		longest = max(longest, t.Sight, t.Range)
	}
	for _, t := range cfg.Units {
		for _, ability := range t.Abilities {
			longest = max(longest, ability.Range+ability.Radius)
		}
	}
	return longest
}

// longestStep returns the farthest that anything walks in a tick, with a margin for rounding.
func (cfg Config) longestStep(tick time.Duration) float64 {
	fastest := maxControlsPerTick * cfg.Walk.MaxSpeed
	for _, t := range cfg.fighters() {
		fastest = max(fastest, t.Speed)
	}
	return fastest * tick.Seconds() * 1.01
}
