package game_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// populated returns a world once its monsters are there, and what a client is told of it.
func populated(t *testing.T, options regiontest.Options) (*world, *terrain.Map, game.Rules) {
	w := newWorldWith(t, game.Defaults(), options)
	p := w.Join("ann")
	w.Step(1 + farTicks)
	var walker game.Walker
	var rules game.Rules
	want(t, "reading the walker", p.View.Shared(game.SharedWalker, &walker), nil)
	want(t, "reading the rules", p.View.Shared(game.SharedRules, &rules), nil)
	for _, m := range w.monsters() {
		want(t, "a monster's home is free", walker.Terrain.Free(m.State.Home, game.BodyRadius), true)
		want(t, "a monster's home is in the world", walker.Bounds.Covers(m.State.Home), true)
	}
	return w, walker.Terrain, rules
}

func TestTheDefaultWorld(t *testing.T) {
	w, land, rules := populated(t, regiontest.Options{})
	want(t, "monsters", len(w.monsters()), 100)
	want(t, "units", len(w.units()), 3)
	want(t, "obstacles", len(land.Obstacles()), len(w.cfg.Obstacles))
	want(t, "HasMonsters", rules.HasMonsters, true)
}

func TestASmallWorldLeavesOutWhatIsOutside(t *testing.T) {
	w, land, _ := populated(t, regiontest.Options{Settings: map[string]string{"world.width": "3200", "world.depth": "3200"}})
	want(t, "monsters", len(w.monsters()), 10)
	want(t, "obstacles", slices.Equal(land.Obstacles(), []terrain.Obstacle{terrain.Circle(1800, 900, 250), terrain.Box(1500, -1500, 1400, 200)}), true)
}

func TestAScenarioDecidesThePopulation(t *testing.T) {
	sites := []region.Vec3{at(-6000, 0), at(12000, 12000)}
	w, land, _ := populated(t, regiontest.Options{Scenario: &region.Scenario{Monsters: 77, Sites: sites, SiteRadius: 2000}})
	want(t, "monsters", len(w.monsters()), 77)
	nearSite := func(p region.Vec3) int {
		return slices.IndexFunc(sites, func(site region.Vec3) bool { return site.Dist(p) <= 2000 })
	}
	mix := map[[2]int]bool{}
	for _, m := range w.monsters() {
		want(t, "a monster is near a site", nearSite(m.State.Home) >= 0, true)
		mix[[2]int{nearSite(m.State.Home), int(m.State.Type)}] = true
	}
	want(t, "pairs of site and type", len(mix), 6)
	want(t, "there are obstacles", len(land.Obstacles()) > 0, true)
	for _, o := range land.Obstacles() {
		want(t, "an obstacle is near a site", nearSite(at(o.X, o.Y)) >= 0, true)
	}

	w, land, rules := populated(t, regiontest.Options{Scenario: &region.Scenario{Sites: sites}})
	want(t, "things in the standard workload", len(w.monsters())+len(w.units())+len(land.Obstacles()), 0)
	want(t, "HasMonsters", rules.HasMonsters, false)
}

func TestNewPlayersStartAnywhereThatIsFree(t *testing.T) {
	cfg := bare()
	cfg.Obstacles = []game.Obstacle{{Radius: 10000}}
	w := newWorld(t, cfg)
	for i := range 80 {
		w.Join(fmt.Sprint("player", i))
	}
	w.Step(1)
	byRegion := map[int]int{}
	for _, p := range regiontest.All[game.Player](w.World, game.KindPlayer) {
		want(t, "outside the obstacle", p.Pos.Len() >= 10000+game.BodyRadius, true)
		byRegion[p.Region]++
	}
	for _, n := range byRegion {
		if len(byRegion) < 4 || n < 10 {
			t.Fatalf("players by quadrant: %v", byRegion)
		}
	}
}

func TestValidateNamesTheKey(t *testing.T) {
	want(t, "the defaults", game.Defaults().Validate(), nil)
	for key, spoil := range map[string]func(*game.Config){
		"monsters[1].name":        func(c *game.Config) { c.Monsters[1].Name = "wolf" },
		"spawn_points[2].monster": func(c *game.Config) { c.SpawnPoints[2].Monster = "dragon" },
		"units[1].count":          func(c *game.Config) { c.Units[1].Count = 5 },
		"units[0].abilities":      func(c *game.Config) { c.Units[0].Abilities = make([]game.AbilityType, 257) },
		"obstacles[0]":            func(c *game.Config) { c.Obstacles[0] = game.Obstacle{Width: 5} },
	} {
		cfg := game.Defaults()
		spoil(&cfg)
		if err := cfg.Validate(); err == nil || !strings.HasPrefix(err.Error(), key+": ") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
