package region_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/region/terrain"
	"github.com/worldmesh/worldmesh/transport/client"
)

const (
	red, blue region.Team = 1, 2
	// sightDelay is the most ticks until a distant player has what a viewpoint sees.
	sightDelay = farTicks + 4
)

type soldier struct {
	Health int32 `mesh:"all"`
	Ammo   int32 `mesh:"team"`
	Pay    int32 `mesh:"owner"`
	Drift  vec
}

type orders struct {
	Steps []int32 `mesh:"team"`
}

// battle is a game of soldiers, whose kinds differ only in their options.
type battle struct {
	*regiontest.World
	shout *region.Notice[word]
	kinds map[string]*region.Kind[soldier]
}

func (b *battle) define(player region.KindOptions) func(*region.Game) error {
	return func(g *region.Game) error {
		b.kinds, b.shout = map[string]*region.Kind[soldier]{}, region.NewReliableNotice[word](g, "shout")
		phase := g.Phase("drift")
		declare := func(name string, options region.KindOptions) {
			b.kinds[name] = region.NewKind[soldier](g, name, options)
			b.kinds[name].Each(phase, func(c *region.Ctx, s *soldier) { c.Pos = c.Pos.Add(s.Drift) })
			region.NewComponent[orders](b.kinds[name], "orders")
		}
		declare("player", player)
		declare("grunt", region.KindOptions{})
		declare("scout", region.KindOptions{Sight: 2000})
		declare("tower", region.KindOptions{Sight: 5000, LineOfSight: true, Obstacle: terrain.Circle(0, 0, 50)})
		declare("wall", region.KindOptions{Obstacle: terrain.Box(0, 0, 100, 100), OwnerSeesNearOnly: true})
		declare("mine", region.KindOptions{MaxVisible: 3})
		declare("citadel", region.KindOptions{ViewDistance: 15000})
		b.kinds["player"].Avatar(region.AvatarHooks[soldier]{})
		b.kinds["grunt"].Filter(func(_, target region.Other) bool {
			s, _ := b.kinds["grunt"].Read(target)
			return s.Health >= 0
		})
		return nil
	}
}

func inEachBattle(t *testing.T, player region.KindOptions, test func(*testing.T, *battle)) {
	t.Helper()
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		b := &battle{}
		b.World = regiontest.New(t, b.define(player), options)
		test(t, b)
	})
}

func (b *battle) do(id region.ID, fn func(*region.Ctx, *soldier)) {
	regiontest.As(b.World, id, fn)
	b.Step(1)
}

func (b *battle) enlist(name string, team region.Team, pos vec) *regiontest.Player {
	p := b.JoinAt(name, pos)
	b.Step(1)
	b.do(p.ID, func(c *region.Ctx, _ *soldier) { c.SetTeam(team) })
	return p
}

func (b *battle) place(kind string, team region.Team, pos vec) region.ID {
	return regiontest.Spawn(b.World, kind, regiontest.Entity[soldier]{Team: team, Body: region.Body{Pos: pos}, State: soldier{Health: 1, Ammo: 2, Pay: 3}})
}

func (b *battle) setOrders(id region.ID, steps ...int32) {
	regiontest.Edit(b.World, id, "orders", func(_ *region.Ctx, o *orders) { o.Steps = steps })
}

// has returns the health, ammo, pay and number of orders that a player has of an entity, or zeros.
func has(t *testing.T, p *regiontest.Player, id region.ID) [4]int64 {
	t.Helper()
	e, o := p.View.Entity(id), orders{}
	if e == nil {
		return [4]int64{}
	}
	if err := e.Component("orders").Decode(&o); err != nil {
		t.Fatal(err)
	}
	return [4]int64{e.Int("Health"), e.Int("Ammo"), e.Int("Pay"), int64(len(o.Steps))}
}

func TestATeamSeesWhatItsScoutSeesAndNoMore(t *testing.T) {
	inEachBattle(t, region.KindOptions{}, func(t *testing.T, b *battle) {
		ann, foe := b.enlist("ann", red, vec{X: -11000}), b.enlist("foe", blue, vec{X: -11000, Y: 500})
		scout, enemy, beyond := b.place("scout", red, vec{X: 4800, Y: -100}), b.place("grunt", blue, vec{X: 4800, Y: 100}), b.place("grunt", blue, vec{X: 6801, Y: -100})
		b.Step(1 + sightDelay)
		sameList(t, "what red sees", []bool{sees(ann, scout), sees(ann, enemy), sees(ann, beyond)}, true, true, false)
		sameList(t, "what blue sees", []bool{sees(foe, scout), sees(foe, enemy)}, false, false)
		equal(t, "the enemy's fields", has(t, ann, enemy), [4]int64{1, 0, 0, 0})

		b.do(enemy, func(_ *region.Ctx, s *soldier) { s.Drift.Y = 95 })
		b.Until(20, func() bool { return regiontest.Get[soldier](b.World, enemy).Pos.Y > 1900 })
		regiontest.As(b.World, enemy, func(_ *region.Ctx, s *soldier) { s.Health = 9 })
		b.Until(sightDelay, func() bool {
			equal(t, "news from out of sight", has(t, ann, enemy)[0] == 9, false)
			return !sees(ann, enemy)
		})

		b.do(beyond, func(c *region.Ctx, s *soldier) { c.Pos.X, s.Health = 6800, -1 })
		b.Step(sightDelay)
		equal(t, "one that the filter hides", sees(ann, beyond), false)
		b.do(beyond, func(_ *region.Ctx, s *soldier) { s.Health = 1 })
		b.Until(sightDelay, func() bool { return sees(ann, beyond) })
		b.do(scout, func(c *region.Ctx, _ *soldier) { c.Despawn() })
		b.Until(sightDelay+1, func() bool { return !sees(ann, scout) && !sees(ann, beyond) })
	})
}

func TestTeamFieldsGoToTheTeamAloneAndEndWithAChangeOfTeam(t *testing.T) {
	for name, x := range map[string]float64{"near": 500, "far": 9000} {
		t.Run(name, func(t *testing.T) {
			inEachBattle(t, region.KindOptions{}, func(t *testing.T, b *battle) {
				ann, foe, loner := b.enlist("ann", red, vec{X: -500}), b.enlist("foe", blue, vec{X: -500}), b.enlist("loner", 0, vec{X: x})
				b.place("scout", red, vec{X: x})
				b.place("scout", blue, vec{X: x})
				grunt := b.place("grunt", red, vec{X: x})
				b.Step(1)
				b.setOrders(grunt, 1, 2)
				asTeammate, asStranger := [4]int64{1, 2, 0, 2}, [4]int64{1, 0, 0, 0}
				want := func(forAnn, forFoe [4]int64) {
					t.Helper()
					b.Step(2 * sightDelay)
					sameList(t, "the grunt", [][4]int64{has(t, ann, grunt), has(t, foe, grunt), has(t, loner, grunt)}, forAnn, forFoe, asStranger)
				}
				want(asTeammate, asStranger)

				b.do(grunt, func(c *region.Ctx, s *soldier) { c.SetTeam(blue); s.Ammo = 7 })
				for range sightDelay {
					equal(t, "the old team has the new team's field", has(t, ann, grunt)[1] == 7, false)
					b.Step(1)
				}
				asTeammate[1] = 7
				want(asStranger, asTeammate)
				b.do(ann.ID, func(c *region.Ctx, _ *soldier) { c.SetTeam(blue) })
				b.do(foe.ID, func(c *region.Ctx, _ *soldier) { c.SetTeam(red) })
				want(asTeammate, asStranger)
				b.do(grunt, func(c *region.Ctx, _ *soldier) { c.SetTeam(0) })
				want(asStranger, asStranger)
			})
		})
	}
}

func TestFogHidesWhatIsInRangeAndOutOfSight(t *testing.T) {
	inEachBattle(t, region.KindOptions{Sight: 1000, LineOfSight: true}, func(t *testing.T, b *battle) {
		ann, loner := b.enlist("ann", red, vec{X: -300}), b.enlist("loner", 0, vec{X: -300})
		open, hidden, dim := b.place("grunt", blue, vec{X: -300, Y: 900}), b.place("grunt", blue, vec{X: 400}), b.place("grunt", blue, vec{X: -300, Y: -1100})
		friend, wall, nextWall := b.place("grunt", red, vec{X: 2500}), b.place("wall", 0, vec{X: 100}), b.place("wall", 0, vec{X: 200})
		view := func(p *regiontest.Player) []bool {
			return []bool{sees(p, open), sees(p, hidden), sees(p, dim), sees(p, friend), sees(p, wall), sees(p, nextWall)}
		}
		b.Step(2 * sightDelay)
		sameList(t, "ann's view", view(ann), true, false, false, true, true, true)
		sameList(t, "the view without a team", view(loner), true, false, false, false, true, true)
		b.do(hidden, func(c *region.Ctx, _ *soldier) { b.shout.Multicast(c, word{}) })
		equal(t, "shouts heard from behind the wall", len(ann.Told("shout")), 0)

		scout := b.place("scout", red, vec{X: 600})
		b.Step(2)
		sameList(t, "with a scout nearby, at once", view(ann), true, true, true, true, true, true)
		b.Step(sightDelay)
		b.do(scout, func(c *region.Ctx, _ *soldier) { c.Despawn() })
		for range 2 * sightDelay { // no late report brings anything back
			b.Step(1)
			sameList(t, "without the scout", append(view(ann), sees(ann, scout)), true, false, false, true, true, true, false)
		}
	})
}

func TestWhatAppearsInFogIsHeardOnlyInSight(t *testing.T) {
	inEachBattle(t, region.KindOptions{Sight: 1000}, func(t *testing.T, b *battle) {
		ann, foe := b.enlist("ann", red, vec{X: -300}), b.enlist("foe", blue, vec{X: -2000})
		b.Step(3)
		id := b.place("grunt", 0, vec{X: 300})
		b.Step(1)
		for range 3 {
			b.do(id, func(c *region.Ctx, _ *soldier) { b.shout.Multicast(c, word{}) })
		}
		b.Step(farTicks)
		sameList(t, "shouts heard", []int{len(ann.Told("shout")), len(foe.Told("shout"))}, 3, 0)
	})
}

func TestATowerSeesPastItselfAndNotThroughAWall(t *testing.T) {
	inEachBattle(t, region.KindOptions{}, func(t *testing.T, b *battle) {
		ann := b.enlist("ann", red, vec{X: -11000})
		b.place("tower", red, vec{X: 4900})
		wall, hidden, open := b.place("wall", 0, vec{X: 4000}), b.place("grunt", blue, vec{X: -50}), b.place("grunt", blue, vec{X: -50, Y: 600})
		b.Step(1 + sightDelay)
		sameList(t, "in view", []bool{sees(ann, wall), sees(ann, hidden), sees(ann, open)}, true, false, true)
		b.do(wall, func(c *region.Ctx, _ *soldier) { c.Despawn() })
		b.Until(sightDelay, func() bool { return sees(ann, hidden) })
	})
}

func TestAnEntityKeepsItsPlaceInViewBetweenNearAndFar(t *testing.T) {
	for _, kind := range []string{"scout", "citadel", "wall"} {
		t.Run(kind, func(t *testing.T) {
			inEachBattle(t, region.KindOptions{}, func(t *testing.T, b *battle) {
				ann := b.enlist("ann", red, vec{X: -2000})
				id := b.place(kind, red, vec{X: -1000})
				if b.Step(1); kind == "wall" { // her own, which she sees from afar only through the scout
					b.place("scout", red, vec{X: 2000})
					b.do(id, func(c *region.Ctx, _ *soldier) { c.SetOwner(ann.ID) })
				}
				b.Step(sightDelay)
				first, steps := ann.View.Entity(id), []int32{}
				for _, speed := range []float64{90, -90, 90, 0} {
					regiontest.As(b.World, id, func(_ *region.Ctx, s *soldier) { s.Drift.X = speed })
					for n := range 45 {
						if speed != 0 && n%3 == 0 {
							steps = append(steps, int32(n))
							b.setOrders(id, steps...)
						}
						b.Step(1)
						equal(t, "the entity, never respawned", ann.View.Entity(id), first)
					}
				}
				var got orders
				equal(t, "decoding", first.Component("orders").Decode(&got), nil)
				sameList(t, "its orders", got.Steps, steps...)
				equal(t, "its place", first.Pos(), regiontest.Get[soldier](b.World, id).Pos)
			})
		})
	}
}

func TestALandmarkIsSeenFromAfarUntilItFalls(t *testing.T) {
	inEachBattle(t, region.KindOptions{Sight: 500}, func(t *testing.T, b *battle) {
		ann, bob := b.enlist("ann", red, vec{X: -4000}), b.enlist("bob", red, vec{X: -4001})
		citadel := b.place("citadel", blue, vec{X: 11000})
		b.Step(1 + sightDelay)
		sameList(t, "seen at and beyond its distance", []bool{sees(ann, citadel), sees(bob, citadel)}, true, false)
		b.do(citadel, func(_ *region.Ctx, s *soldier) { s.Health = 5 })
		b.Until(sightDelay, func() bool { return has(t, ann, citadel) == [4]int64{5, 0, 0, 0} })
		b.do(citadel, func(c *region.Ctx, _ *soldier) { c.Despawn() })
		equal(t, "ticks until its fall is known", b.Until(sightDelay, func() bool { return !sees(ann, citadel) }), farTicks)
	})
}

func TestANumerousKindDoesNotPushTheOthersOutOfView(t *testing.T) {
	for name, centre := range map[string]vec{"near": {}, "far": {X: 8000}} {
		t.Run(name, func(t *testing.T) {
			b := &battle{}
			b.World = regiontest.New(t, b.define(region.KindOptions{}), regiontest.Options{})
			ann := b.enlist("ann", red, vec{})
			b.place("scout", red, centre)
			for i := range 272 {
				b.place("wall", 0, centre.Add(geom.Heading(float64(i)).Scale(float64(300+i))))
			}
			b.Step(3 * sightDelay)
			for i := range 10 {
				b.place("grunt", blue, centre.Add(vec{X: 1100, Y: float64(i)}))
				b.place("mine", blue, centre.Add(vec{Y: float64(10 + 100*i)}))
			}
			b.Step(2 * sightDelay)
			counts := map[string]int{}
			var farthestMine *client.Entity
			for e := range ann.View.Others() {
				if counts[e.Kind]++; e.Kind == "mine" && (farthestMine == nil || e.Pos().Y > farthestMine.Pos().Y) {
					farthestMine = e
				}
			}
			sameList(t, "scouts, grunts, mines and walls", []int{counts["scout"], counts["grunt"], counts["mine"], counts["wall"]}, 1, 10, 3, 242)
			equal(t, "the farthest mine", farthestMine.Pos().Y, 210)
		})
	}
}

func TestATeamIsInheritedAndOutlivesALogoutAndARestart(t *testing.T) {
	b := &battle{}
	b.World = regiontest.New(t, b.define(region.KindOptions{}), regiontest.Options{})
	ann := b.enlist("ann", red, vec{X: -9000})
	var near, far region.ID
	b.do(ann.ID, func(c *region.Ctx, _ *soldier) {
		near, far = b.kinds["grunt"].Spawn(c, *c.Body, soldier{}), b.kinds["scout"].Spawn(c, region.Body{Pos: vec{X: 9000}}, soldier{})
	})
	ann.Leave()
	b.Step(2)
	b.World = b.Restart(b.define(region.KindOptions{})) // with the scout in transit
	ann = b.Join("ann")
	b.Step(farTicks + sightDelay)
	b.do(ann.ID, func(c *region.Ctx, _ *soldier) {
		other, _ := c.Find(near)
		sameList(t, "teams", []region.Team{c.Team(), other.Team, regiontest.Get[soldier](b.World, far).Team}, red, red, red)
	})
	equal(t, "the scout is seen", sees(ann, far), true)
}
