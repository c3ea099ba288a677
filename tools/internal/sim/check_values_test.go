package sim

import (
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
)

type (
	saddlebag struct {
		Loot   []int32 `mesh:"owner"`
		Badges []int32 `mesh:"all"`
		Debt   int32
	}
	// signpost has large fields, of which one is too large for one tick.
	signpost struct {
		Words  string      `mesh:"all"`
		Visits [900]uint64 `mesh:"all"`
	}
)

// withValues gives the walkers and their pets a component, and puts a signpost at each site.
func withValues(g *region.Game, m *meadow) {
	phase := g.Phase("values")
	fill := func(c *region.Ctx, bags *region.Component[saddlebag]) {
		if c.Rand().IntN(10) == 0 {
			b := bags.Edit(c)
			list := []*[]int32{&b.Loot, &b.Badges}[c.Rand().IntN(2)]
			*list, b.Debt = slices.Insert((*list)[max(len(*list)-8, 0):], 0, 1+c.Rand().Int32N(99)), b.Debt+1
		}
	}
	packs, saddlebags := region.NewComponent[saddlebag](m.walkers, "bag"), region.NewComponent[saddlebag](m.pets, "bag")
	m.walkers.Each(phase, func(c *region.Ctx, _ *walker) { fill(c, packs) })
	m.pets.Each(phase, func(c *region.Ctx, _ *pet) { fill(c, saddlebags) })
	signposts := region.NewKind[signpost](g, "signpost", region.KindOptions{})
	signposts.Each(phase, func(c *region.Ctx, s *signpost) {
		if c.Rand().IntN(8) == 0 {
			s.Visits[c.Rand().IntN(len(s.Visits))]++
		}
	})
	g.OnStart(func(c *region.Ctx) {
		s := signpost{Words: "Keep out"}
		for i := range s.Visits {
			s.Visits[i] = 1 << 40
		}
		for _, site := range g.World().Scenario.Sites {
			signposts.Spawn(c, region.Body{Pos: site}, s)
		}
	})
}

func TestValuesAreRightWhereverAvatarsAndTheirPetsGo(t *testing.T) {
	game, options := meadow{extend: withValues}.game(3), onNodes(1)
	options.Regions = Shape{1, 1}
	one := runClean(t, game, options)
	options.Nodes, options.Regions, options.Rebalance = 3, Shape{3, 2}, true
	many := runClean(t, game, options)
	if n := many.Cluster; many.Hash != one.Hash || many.ViewsChecked != one.ViewsChecked || one.ViewsChecked < 500 || n.Handoffs == 0 || n.Joins == 0 {
		t.Errorf("got %+v with %+v, and on one node %+v", many, n, one)
	}
	game.Settings.SnapshotEvery, options = 3, faultsOn(1)
	options.Ticks = 240
	runClean(t, game, options)
}

// The server runs by changed rules, while the checkers keep the true ones.
func TestAServerThatSendsTheWrongValuesIsCaught(t *testing.T) {
	address := func(c *world.Component, field string, to schema.Audience) {
		c.Type.Field(field).Audience, c.Sent.Field(field).Audience = to, to
	}
	for _, c := range []struct {
		name   string
		change func(server *world.Rules)
		want   []string
	}{
		{"a leak", func(r *world.Rules) { address(r.Avatar.Declared[0], "Loot", schema.Everyone) }, []string{"leak:", "field bag.Loot of walker"}},
		{"a withheld component", func(r *world.Rules) { r.Avatar.Declared[0].Public = false }, []string{"has the field bag.Badges[0] of walker"}},
		{"a withheld large field", func(r *world.Rules) { address(r.Kinds[len(r.Kinds)-1].Large, "Words", schema.Owner) }, []string{"Words of signpost", "Keep out"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			game := meadow{extend: withValues}.game(1)
			expectCaught(t, game, smallRun(Shape{1, 1}), func(s *generation) {
				honest, _ := game.Compile(s.rules.Settings)
				s.checkers = newCheckers(honest.Rules(), s.result)
				c.change(s.rules)
			}, c.want...)
		})
	}
}
