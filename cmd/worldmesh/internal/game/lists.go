package game

import (
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/region"
)

// declareLists names what a saved world's indexes stand for, so that editing the configuration
// cannot give a wolf the rules of an ogre.
func (g *game) declareLists(def *region.Game) {
	monsters := def.List("monsters", namesOf(g.Monsters, func(t MonsterType) string { return t.Name })...)
	for _, r := range g.ReplacedMonsters {
		monsters.Replace(r.Old, r.New)
	}

	units := namesOf(g.Units, func(t UnitType) string { return t.Name })
	def.List("units", units...)
	// A place in Squad.Units decides a unit's type, and Actions and orders count a type's abilities.
	var slots []string
	for i, t := range g.Units {
		slots = append(slots, slices.Repeat(units[i:i+1], t.Count)...)
		g.units.KeepOrder("abilities of "+units[i], namesOf(t.Abilities, func(a AbilityType) string { return a.Name })...)
	}
	g.units.KeepOrder("units of a player", slots...)
}

// namesOf tells apart by position the types whose name is empty or repeated.
func namesOf[T any](types []T, nameOf func(T) string) []string {
	var names []string
	for i, t := range types {
		name := nameOf(t)
		if name == "" || slices.Contains(names, name) {
			name = fmt.Sprintf("%s[%d]", name, i)
		}
		names = append(names, name)
	}
	return names
}
