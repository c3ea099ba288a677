package region_test

import (
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

func TestTheRangeIsACylinderOrASphere(t *testing.T) {
	places := []vec{{X: 2900}, {X: 2900, Z: 1000}, {X: -100, Z: 3000}, {X: -100, Z: 8000}, {X: 2901}}
	for name, c := range map[string]struct {
		settings settings
		want     []bool
	}{
		"endless cylinder": {settings{}, []bool{true, true, true, true, false}},
		"cylinder":         {settings{"interest.view_height": "1000"}, []bool{true, true, false, false, false}},
		"sphere":           {settings{"interest.shape": "sphere"}, []bool{true, false, true, false, false}},
	} {
		c.settings["world.height"], c.settings["world.cell_height"] = "9000", "500"
		inEachLayout(t, c.settings, func(t *testing.T, options regiontest.Options) {
			s := newStage(t, options, nil)
			p := s.JoinAt("ada", vec{X: -100})
			for i, pos := range places {
				id := s.prop(pos)
				s.Step(1)
				if e := p.View.Entity(id); (e != nil) != c.want[i] || e != nil && e.Pos() != pos {
					t.Errorf("%s: at %v the client has %v", name, pos, e)
				}
			}
		})
	}
}

func TestKindsHaveTheirOwnViewDistanceAndRefresh(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(_ *stage, g *region.Game) {
			region.NewKind[thing](g, "tower", region.KindOptions{ViewDistance: 8000})
			region.NewKind[thing](g, "coin", region.KindOptions{ViewDistance: 500})
			region.NewKind[thing](g, "slow", region.KindOptions{Refresh: 200 * time.Millisecond})
		})
		p := s.JoinAt("ada", vec{X: -100})
		at := func(kind string, x float64) region.ID { return s.place(kind, 0, vec{X: x}, thing{}) }
		ids := []region.ID{at("tower", 7900), at("tower", 7901), at("coin", 400), at("coin", 401)}
		s.Step(1 + sightDelay) // the tower is a landmark
		for i, id := range ids {
			equal(t, "seen", sees(p, id), i%2 == 0)
		}
		var waits []int
		for range 6 { // one for each tick of the cycle
			id := at("slow", 300)
			waits = append(waits, s.Until(6, func() bool { return sees(p, id) }))
			s.do(id, func(_ *region.Ctx, self *thing) { self.N = 5 })
			equal(t, "a change, at once", p.View.Entity(id).Int("N"), 5)
			s.do(id, func(c *region.Ctx, _ *thing) { c.Despawn() })
			equal(t, "seen after its despawn", sees(p, id), false)
			s.Step(4 + len(waits))
		}
		slices.Sort(waits[1:])
		sameList(t, "ticks until it was seen", waits[1:], 1, 2, 3, 4, 5)
	})
}

func TestAFilterHidesFromViewersButNotFromOwnersOrTheGame(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(s *stage, _ *region.Game) {
			s.props.Filter(func(viewer, target region.Other) bool {
				v, _ := s.players.Read(viewer)
				prop, _ := s.props.Read(target)
				return prop.N/(1-v.Secret) == v.N // panics for a viewer with a secret
			})
		})
		owner, p := s.JoinAt("owner", vec{X: 500}), s.JoinAt("ada", vec{X: -500})
		id := s.place("prop", owner.ID, vec{X: 400}, thing{N: 1})
		s.Step(1)
		for _, step := range []struct {
			who   region.ID
			state thing
			want  bool
		}{{p.ID, thing{}, false}, {p.ID, thing{N: 1}, true}, {id, thing{N: 2}, false}, {id, thing{N: 1}, true}, {p.ID, thing{N: 1, Secret: 1}, false}} {
			s.Step(3)
			s.do(step.who, func(_ *region.Ctx, self *thing) { *self = step.state })
			sameList(t, "seen by the viewer and the owner", []bool{sees(p, id), sees(owner, id)}, step.want, true)
		}
		s.do(p.ID, func(c *region.Ctx, _ *thing) { sameList(t, "a query", idsOf(c.Within(c.Pos, 2000, s.props)), id) })
	})
}

func TestAnOwnerSeesItsEntitiesAtAnyDistance(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, nil)
		p := s.JoinAt("owner", vec{X: -2000})
		unit, remote := s.place("prop", p.ID, vec{X: -1900}, thing{}), s.place("prop", p.ID, vec{X: 11000, Y: 11000}, thing{Secret: 4})
		const news = farTicks + 5 // a report's wait and its journey
		s.Step(1 + news)
		equal(t, "the remote one's secret", p.View.Entity(remote).Int("Secret"), 4)
		seen := p.View.Entity(unit)
		watch := func(ticks int) {
			t.Helper()
			for range ticks {
				s.Step(1)
				equal(t, "the unit, never respawned", p.View.Entity(unit), seen)
			}
		}
		settle := func(secret int32) {
			t.Helper()
			s.as(unit, func(_ *region.Ctx, self *thing) { *self = thing{Secret: secret} })
			watch(1 + news)
			equal(t, "its place", seen.Pos(), s.get(unit).Pos)
			equal(t, "its secret", seen.Int("Secret"), int64(secret))
		}
		for i, speed := range []float64{100, -100} {
			s.as(unit, func(_ *region.Ctx, self *thing) { self.Drift.X = speed })
			watch(90)
			settle(int32(i + 1))
		}
		s.as(p.ID, func(c *region.Ctx, _ *thing) { c.Teleport(vec{X: 9000, Y: -9000}) })
		settle(3)

		s.do(unit, func(c *region.Ctx, _ *thing) { c.Despawn() })
		equal(t, "ticks until a distant death is known", s.Until(news, func() bool { return !sees(p, unit) }), farTicks)

		// The news of this death arrives while the owner is in transit, and so is missed.
		s.do(remote, func(c *region.Ctx, _ *thing) { c.Despawn() })
		s.do(p.ID, func(c *region.Ctx, _ *thing) { c.Teleport(vec{}) })
		s.Until(40, func() bool { return !sees(p, remote) })
		s.Step(40)
		equal(t, "left in view", p.View.Len(), 0)
	})
}

func TestTheViewCapKeepsTheNearestAndThoseThatMatter(t *testing.T) {
	inEachLayout(t, settings{"interest.max_visible": "5"}, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(_ *stage, g *region.Game) {
			region.NewKind[thing](g, "slow", region.KindOptions{Refresh: 7 * 33 * time.Millisecond})
		})
		p := s.JoinAt("ada", vec{})
		var ids []region.ID
		for i := range 12 {
			ids = append(ids, s.prop(geom.Heading(float64(i)).Scale(float64(1000+10*i))))
		}
		visible := func() (places []int) {
			for i, id := range ids {
				if sees(p, id) {
					places = append(places, i)
				}
			}
			return places
		}
		s.Step(1)
		for n := range 40 { // the fifth and sixth keep changing places
			s.do(ids[5], func(c *region.Ctx, _ *thing) { c.Pos = c.Pos.Unit().Scale(float64(990 + n/7%2*80)) })
			sameList(t, "in view", visible(), 0, 1, 2, 3, 4)
		}
		const reselect = 6 // 200 ms
		ids = append(ids, s.prop(vec{X: 100}))
		s.Step(reselect)
		sameList(t, "with a much nearer one", visible(), 0, 1, 2, 3, 12)

		ids = append(ids, s.place("prop", p.ID, vec{X: 2900}, thing{}))
		for _, id := range ids[5:12] {
			s.as(id, func(c *region.Ctx, _ *thing) { c.Engage(p.ID) })
		}
		s.Step(reselect)
		sameList(t, "with seven attackers and a unit", visible(), 5, 6, 7, 8, 9, 10, 11, 13)
		for _, id := range ids[5:12] {
			s.as(id, func(c *region.Ctx, _ *thing) { c.Engage(0); c.Pos = c.Pos.Scale(1.05) })
		}
		s.Step(reselect)
		equal(t, "in view after the fight", p.View.Len(), 6)

		for range 2 { // which is that kind's share
			slow := s.place("slow", 0, vec{X: 50}, thing{})
			s.Until(7, func() bool { return sees(p, slow) })
		}
	})
}
