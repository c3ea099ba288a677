package audit_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

var rules = &world.Rules{Reach: 50, MaxStep: 5, Settings: world.Settings{Grid: grid.NewGrid(1600, 1600, 0, 100, 100), Margin: 10}}

// soundWorld has 16 regions, each a quarter of the world wide, and an entity at each place.
func soundWorld(places []geom.Vec3) []audit.Census {
	layout, _ := grid.Even(rules.Grid.Cells, 4, 4)
	censuses := make([]audit.Census, len(layout.Blocks))
	for i, block := range layout.Blocks {
		c := &censuses[i]
		c.Block = block
		for n, at := range places {
			entry := audit.Entry{ID: world.ID(n + 1), Pos: at, Avatar: n%2 == 0, Digest: uint64(n)}
			if block.Contains(rules.Grid.CellOf(at)) {
				c.Owned = append(c.Owned, entry)
				c.Ledger.Born++
			} else if rules.Grid.Box(block.Rect).Grow(rules.Halo()).Covers(at) {
				c.Ghosts = append(c.Ghosts, entry)
			}
		}
	}
	return censuses
}

func lattice() (places []geom.Vec3) {
	for i := range 400 {
		places = append(places, geom.Vec3{X: float64(i%20*80 - 760), Y: float64(i/20*80 - 760)})
	}
	return places
}

func condense(censuses []audit.Census, nodeOf []int) (parts []audit.Part) {
	for node := range slices.Max(nodeOf) + 1 {
		var here []audit.Census
		var elsewhere []grid.Block
		for i, c := range censuses {
			if nodeOf[i] == node {
				here = append(here, c)
			} else {
				elsewhere = append(elsewhere, c.Block)
			}
		}
		if len(here) > 0 {
			parts = append(parts, audit.Condense(rules, here, elsewhere))
		}
	}
	return parts
}

func TestAFaultIsFoundHoweverTheRegionsAreSpread(t *testing.T) {
	type counts struct{ duplicates, lost, stale int }
	sound := soundWorld(lattice())
	for name, fault := range map[string]struct {
		make func(c, other *audit.Census, pick int)
		want counts
	}{
		"none":          {func(_, _ *audit.Census, _ int) {}, counts{}},
		"missing ghost": {func(c, _ *audit.Census, i int) { c.Ghosts = slices.Delete(c.Ghosts, i, i+1) }, counts{stale: 1}},
		"changed ghost": {func(c, _ *audit.Census, i int) { c.Ghosts[i].Digest++ }, counts{stale: 1}},
		"orphan ghost":  {func(c, _ *audit.Census, _ int) { c.Ghosts = append(c.Ghosts, audit.Entry{ID: 9999}) }, counts{stale: 1}},
		"lost":          {func(c, _ *audit.Census, _ int) { c.Ledger.Born++ }, counts{lost: 1}},
		"doubled": {func(c, other *audit.Census, _ int) {
			other.Travelling = []audit.Entry{c.Owned[len(c.Owned)/2]} // in its region's middle, where no ghost betrays it
		}, counts{duplicates: 1}},
	} {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			censuses, region := slices.Clone(sound), rapid.IntRange(0, 15)
			c := &censuses[region.Draw(t, "faulty")]
			c.Ghosts = slices.Clone(c.Ghosts)
			fault.make(c, &censuses[region.Draw(t, "other")], rapid.IntRange(0, len(c.Ghosts)-1).Draw(t, "ghost"))
			r := audit.Combine(rules, condense(censuses, rapid.SliceOfN(rapid.IntRange(0, 3), 16, 16).Draw(t, "nodes")))
			if (counts{r.Duplicates, r.Lost, r.StaleGhosts}) != fault.want || len(r.Problems) != r.Violations() || r.Entities != 400 {
				t.Fatalf("got %+v", r)
			}
		}))
	}
}

func TestANodePassesOnOnlyItsEdge(t *testing.T) {
	halves := slices.Concat(slices.Repeat([]int{0}, 8), slices.Repeat([]int{1}, 8))
	var owned, ghosts int
	for _, edge := range condense(soundWorld(lattice()), halves)[0].Edges {
		owned, ghosts = owned+len(edge.Owned), ghosts+len(edge.Ghosts)
	}
	// One row of the lattice on each side, and at each of three corners two more ghosts.
	if owned != 20 || ghosts != 26 {
		t.Errorf("of 200 entities it passes on %d, and %d ghosts", owned, ghosts)
	}
}
