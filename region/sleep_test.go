package region_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type napper struct {
	// Turns counts the ticks on which it has run, and Last is the latest.
	Turns      int32 `mesh:"all"`
	Last       region.Tick
	Radius     float64
	Near, Far  region.Timer
	Insomniac  bool
	Unchanging bool
}

type alarmClock struct{ Alarms []region.Timer }

// dormitory is a stage with nappers, which sleep whenever they can.
type dormitory struct {
	*stage
	nappers *region.Kind[napper]
	clocks  *region.Component[alarmClock]
	poke    *region.Event[word]
}

func (d *dormitory) declare(s *stage, g *region.Game) {
	d.nappers = region.NewKind[napper](g, "napper", region.KindOptions{Rewind: true, Radius: 10})
	d.clocks, d.poke = region.NewComponent[alarmClock](d.nappers, "clock"), region.NewEvent[word](g, "poke")
	d.nappers.Travels()
	region.NewKind[thing](g, "dog", region.KindOptions{Wakes: true})
	region.NewKind[thing](g, "tower", region.KindOptions{Sight: 500})
	region.OnEvent(d.nappers, d.poke, func(*region.Ctx, *napper, region.ID, word) {})
	d.nappers.Each(s.phase, func(c *region.Ctx, n *napper) {
		if !n.Unchanging {
			n.Turns, n.Last = n.Turns+1, c.Tick()
		}
		if !n.Insomniac {
			c.Sleep(n.Radius)
		}
	})
}

func newDormitory(t *testing.T, options regiontest.Options) *dormitory {
	t.Helper()
	d := &dormitory{}
	d.stage = newStage(t, options, d.declare)
	return d
}

// lay returns a napper that has fallen asleep on its first tick.
func (d *dormitory) lay(pos vec, state napper) region.ID {
	id := regiontest.Spawn(d.World, "napper", regiontest.Entity[napper]{Body: region.Body{Pos: pos}, State: state})
	d.Step(2)
	return id
}

func (d *dormitory) napper(id region.ID) regiontest.Entity[napper] {
	return regiontest.Get[napper](d.World, id)
}

func (d *dormitory) wake(id region.ID, fn func(*region.Ctx, *napper)) {
	regiontest.As(d.World, id, fn)
	d.Step(1)
}

func TestASleeperRunsOnlyOnTheTicksOfItsEventsAndTimers(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		d := newDormitory(t, options)
		id, near, far := d.lay(vec{X: 5}, napper{}), d.prop(vec{X: -500}), d.prop(vec{X: -9000})
		d.wake(id, func(c *region.Ctx, n *napper) {
			n.Near.Start(c, 30)
			n.Far.Start(c, 40)
			d.clocks.Edit(c).Alarms = make([]region.Timer, 2)
			d.clocks.Edit(c).Alarms[1].Start(c, 35)
		})
		start := d.Tick()
		d.as(near, func(c *region.Ctx, _ *thing) { d.poke.Send(c, id, word{}) })
		d.do(far, func(c *region.Ctx, _ *thing) { d.poke.Send(c, id, word{}) })
		d.as(far, func(c *region.Ctx, _ *thing) { d.poke.Broadcast(c, word{}) })
		var ran []int
		for range 60 {
			if d.Step(1); d.napper(id).State.Last == d.Tick() {
				ran = append(ran, int(d.Tick()-start))
			}
		}
		sameList(t, "its ticks", ran, 2, 1+farTicks, 2+farTicks, 30, 35, 40)
		equal(t, "asleep", d.napper(id).Asleep, true)
	})
}

func TestATimerWakesOneThatTheTimerBeforeHasLeftUnchanged(t *testing.T) {
	d := &dormitory{}
	d.stage = newStage(t, regiontest.Options{}, func(s *stage, g *region.Game) {
		d.declare(s, g)
		d.nappers.Each(s.phase, func(c *region.Ctx, n *napper) {
			if n.Far.Fired(c) {
				n.Turns = 7
			}
		})
	})
	id := d.lay(vec{}, napper{Unchanging: true})
	d.wake(id, func(c *region.Ctx, n *napper) { n.Near.Start(c, 3); n.Far.Start(c, 6) })
	ran := d.Until(20, func() bool { return d.napper(id).State.Turns == 7 })
	equal(t, "ticks", ran, 6)
}

func TestOnlyAWakerWithinTheRadiusWakes(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		for kind, wakes := range map[string]bool{"player": true, "dog": true, "tower": true, "prop": false} {
			d := newDormitory(t, options)
			inside, outside, deaf := d.lay(vec{X: 400}, napper{Radius: 800}), d.lay(vec{X: 400.5}, napper{Radius: 800}), d.lay(vec{X: -400}, napper{})
			beyondReach := d.lay(vec{X: 2700}, napper{Radius: 1e6})
			if kind == "player" {
				d.JoinAt("ann", vec{X: -400})
			} else {
				d.place(kind, 0, vec{X: -400}, thing{})
			}
			d.Step(5)
			equal(t, kind+" within the radius", d.napper(inside).State.Last == d.Tick(), wakes)
			for _, id := range []region.ID{outside, deaf, beyondReach} {
				equal(t, kind+" beyond the radius", d.napper(id).State.Turns, 1)
			}
		}
	})
}

func TestQueriesAndPlayersSeeSleepersAsIfTheyWereAwake(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var found [2][]region.ID
		for i := range found {
			d := newDormitory(t, options)
			for n := range 12 {
				regiontest.Spawn(d.World, "napper", regiontest.Entity[napper]{
					Body: region.Body{Pos: vec{X: float64(n%4*700 - 1000), Y: float64(n/4*300 - 300)}}, State: napper{Insomniac: i == 0 || n%3 == 0},
				})
			}
			d.Step(100)
			ann := d.JoinAt("ann", vec{X: -20})
			d.Step(3)
			d.do(ann.ID, func(c *region.Ctx, _ *thing) { found[i] = idsOf(c.Within(c.Pos, 2000)) })
			equal(t, "in view", len(found[i]) == 12 && !slices.ContainsFunc(found[i], func(id region.ID) bool { return !sees(ann, id) }), true)
		}
		sameList(t, "the order", found[1], found[0]...)
	})
}

func TestOneThatFallsAsleepInMidStrideStandsStillAndIsStillRewound(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		d := newDormitory(t, options)
		ann, id := d.JoinAt("ann", vec{X: -900}), d.lay(vec{X: -500}, napper{})
		for range 10 { // over the border
			d.wake(id, func(c *region.Ctx, _ *napper) { c.Pos.X += 90 })
		}
		turns := d.napper(id).State.Turns
		rewound := func() (x float64) {
			d.do(ann.ID, func(c *region.Ctx, _ *thing) {
				x = c.Sweep(region.Capsule{From: c.Pos, To: vec{X: 900}, Rewind: 3}, d.nappers)[0].Pos.X
			})
			return x
		}
		sameList(t, "rewound", []float64{rewound(), rewound(), rewound(), rewound()}, 130, 220, 310, 400)
		for range 20 {
			equal(t, "rewound later", rewound(), 400)
		}
		equal(t, "turns", d.napper(id).State.Turns, turns)
		equal(t, "on the screen", ann.View.Entity(id).Pos(), vec{X: 400})
	})
}

func TestSleepSurvivesAPatchWithItsTimerAndRadius(t *testing.T) {
	type patched struct {
		Added     string
		Turns     int64 `mesh:"all"`
		Last      region.Tick
		Radius    float64
		Near, Far region.Timer

		Insomniac, Unchanging bool
	}
	d := newDormitory(t, regiontest.Options{Settings: settings{"world.regions": "2x2"}})
	timed, watchful := d.lay(vec{X: 9000}, napper{}), d.lay(vec{X: 10}, napper{Radius: 300})
	d.wake(timed, func(c *region.Ctx, n *napper) { n.Far.Start(c, 50) })
	due := d.Tick() + 50
	w := d.Restart(func(g *region.Game) error {
		s := &stage{}
		s.declare(g)
		nappers := region.NewKind[patched](g, "napper", region.KindOptions{})
		region.NewComponent[alarmClock](nappers, "clock")
		nappers.Each(s.phase, func(c *region.Ctx, n *patched) { n.Turns, n.Last = n.Turns+1, c.Tick(); c.Sleep(0) })
		return nil
	})
	w.Step(60)
	equal(t, "woken by the timer", regiontest.Get[patched](w, timed).State.Last, due)
	equal(t, "turns", regiontest.Get[patched](w, watchful).State.Turns, 1)
	w.JoinAt("ann", vec{X: -250})
	w.Step(3)
	equal(t, "turns with a player near", regiontest.Get[patched](w, watchful).State.Turns, 2)
}

func TestSleepIsPartOfTheHash(t *testing.T) {
	hashes := map[uint64]bool{}
	for _, radius := range []float64{-1, 0, 100, 200} {
		s := newStage(t, regiontest.Options{}, nil)
		id := s.prop(vec{})
		s.Step(1)
		s.do(id, func(c *region.Ctx, _ *thing) {
			if radius >= 0 {
				c.Sleep(radius)
			}
		})
		hashes[s.Hash()] = true
	}
	equal(t, "different hashes", len(hashes), 4)
}

func TestASleeperGoesAlongToAnotherSpace(t *testing.T) {
	for _, logsOut := range []bool{false, true} {
		r := newRealm(t, regiontest.Options{})
		ann := r.join("ann")
		r.move(ann, r.crypt.Instance("lair"), vec{})
		var pet region.ID
		r.do(ann.ID, func(c *region.Ctx, _ *traveller) { pet = r.pets.SpawnFor(c, c.ID(), *c.Body, traveller{Gold: 3}) })
		r.do(pet, func(c *region.Ctx, _ *traveller) { c.Sleep(0) })
		r.Step(2)
		equal(t, "asleep", r.get(pet).Asleep, true)
		if logsOut {
			ann.Leave()
			r.Step(3 * farTicks)
			r.join("ann")
		} else {
			r.move(ann, region.Location{Space: "desert"}, vec{})
		}
		r.Step(2)
		equal(t, "the pet", r.LocationOf(pet) == r.LocationOf(ann.ID) && r.get(pet).State.Gold == 3 && !r.get(pet).Asleep, true)
	}
}

func TestABadSleepIsAFaultThatLeavesTheEntityAwake(t *testing.T) {
	var causes []string
	d := newDormitory(t, regiontest.Options{OnFault: func(_ region.ID, _ region.Tick, cause string) { causes = append(causes, cause) }})
	ann, id := d.JoinAt("ann", vec{}), d.lay(vec{X: 5000}, napper{})
	d.do(ann.ID, func(c *region.Ctx, _ *thing) { c.Sleep(0) })
	for _, radius := range []float64{-1, math.NaN(), math.Inf(1)} {
		d.wake(id, func(c *region.Ctx, _ *napper) { c.Sleep(radius) })
		equal(t, "asleep", d.napper(id).Asleep, false)
	}
	equal(t, strings.Join(causes, "; "), len(causes) == 4 && strings.Contains(causes[0], "avatar cannot sleep") && strings.Contains(causes[3], "from 0 to"), true)
}

func TestAnOwnerWhoComesBackSeesADistantSleeper(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		d := newDormitory(t, options)
		id := regiontest.Spawn(d.World, "napper", regiontest.Entity[napper]{Owner: region.PlayerID("ann"), Body: region.Body{Pos: vec{X: 9000}}})
		for range 3 {
			d.Step(3 * farTicks)
			ann := d.JoinAt("ann", vec{X: -9000})
			d.Until(3*farTicks, func() bool { return sees(ann, id) })
			ann.Leave()
		}
		equal(t, "turns", d.napper(id).State.Turns, 1)
	})
}
