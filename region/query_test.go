package region_test

import (
	"math"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

func TestQueriesSeeAcrossBordersAndStopAtTheReach(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(_ *stage, g *region.Game) { g.Reach = 1000 })
		self, near, edge, beyond := s.prop(vec{X: -200}), s.prop(vec{X: 200}), s.prop(vec{X: 800}), s.prop(vec{X: 801})
		player := s.JoinAt("ada", vec{X: -200, Y: -300}).ID
		s.Step(1)
		s.do(self, func(c *region.Ctx, _ *thing) {
			c.Pos.X += 50 // the reach stays where the tick began
			set := func(ids ...region.ID) []region.ID { return slices.Sorted(slices.Values(ids)) }
			sameList(t, "everything", set(idsOf(c.Within(c.Pos, math.Inf(1)))...), set(near, edge, player)...)
			sameList(t, "around the edge", idsOf(c.Within(vec{X: 900}, 100)), edge)
			sameList(t, "players", idsOf(c.Within(c.Pos, 5000, s.players)), player)
			sameList(t, "far away", idsOf(c.Within(vec{X: 9000}, 100)))
			sameList(t, "a sweep", idsOf(c.Sweep(region.Capsule{From: vec{X: 5000}, To: vec{X: -5000}})), edge, near)

			for id, want := range map[region.ID]bool{self: true, edge: true, beyond: false, 0: false, 12345: false} {
				other, found := c.Find(id)
				_, isProp := s.props.Read(other)
				sameList(t, "found, a prop and a player", []bool{found, isProp, other.Is(s.players)}, want, want, false)
			}
			nearest, _ := c.Nearest(c.Pos, 5000, nil)
			nearestProp, _ := c.Nearest(c.Pos, 5000, nil, s.props)
			accepted, _ := c.Nearest(c.Pos, 5000, func(o region.Other) bool { return o.Pos.X > 500 })
			_, found := c.Nearest(c.Pos, 100, nil)
			sameList(t, "the nearest", []region.ID{nearest.ID, nearestProp.ID, accepted.ID}, player, near, edge)
			equal(t, "found within 100", found, false)
		})
	})
}

func TestAReachBeyondTheViewWidensWhatRegionsShare(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(_ *stage, g *region.Game) { g.Reach = 10000 })
		self, other := s.prop(vec{X: -1}), s.prop(vec{X: 9999})
		s.Step(1)
		s.do(self, func(c *region.Ctx, _ *thing) { sameList(t, "found", idsOf(c.Within(c.Pos, 1e6)), other) })
	})
}

func TestASweepHitsSpheresThatTouchItsCapsule(t *testing.T) {
	inEachLayout(t, settings{"world.height": "1000"}, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, nil)
		self := s.prop(vec{X: -500})
		hits := []region.ID{s.prop(vec{X: -430}), s.prop(vec{Y: -30}), s.prop(vec{X: 100, Z: 30}), s.prop(vec{X: 430})}
		for _, miss := range []vec{{X: -431}, {Y: 31}, {X: 100, Z: 31}, {X: 425, Y: 25}} {
			s.prop(miss)
		}
		s.Step(1)
		s.do(self, func(c *region.Ctx, _ *thing) {
			sameList(t, "hit", idsOf(c.Sweep(region.Capsule{From: vec{X: -400}, To: vec{X: 400}, Radius: 20})), hits...)
		})
	})
}

func TestASweepRewindsAcrossAHandoffByAtMost400ms(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, nil)
		self, runner := s.prop(vec{Y: 500}), s.place("prop", 0, vec{X: -1400}, thing{Drift: vec{X: 100}})
		player := s.JoinAt("not rewound", vec{X: -1400}).ID
		s.Step(1)
		s.as(player, func(_ *region.Ctx, self *thing) { self.Drift.X = 100 })
		s.Step(19)
		s.do(self, func(c *region.Ctx, _ *thing) {
			for rewind, want := range map[int]float64{-3: 600, 0: 600, 1: 500, 9: -300, 12: -600, 50: -600} {
				hits := c.Sweep(region.Capsule{From: vec{X: want, Y: -50}, To: vec{X: want, Y: 50}, Rewind: rewind}, s.props)
				sameList(t, "hit", idsOf(hits), runner)
				equal(t, "where", hits[0].Pos.X, want)
			}
			sameList(t, "a kind without a past", idsOf(c.Sweep(region.Capsule{From: vec{X: 500}, To: vec{X: 500}, Rewind: 9}, s.players)), player)
		})
	})
}
