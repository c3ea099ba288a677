package region_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

func TestPhasesRunInOrderAndOthersAreReadAsOfTheLastTick(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(s *stage, g *region.Game) {
			first, second := g.Phase("first"), g.Phase("second")
			s.props.Each(second, func(c *region.Ctx, self *thing) {
				self.N = self.N*10 + 2
				for _, other := range c.Within(c.Pos, 1000) {
					state, _ := s.props.Read(other)
					self.Secret = state.N
				}
			})
			s.props.Each(first, func(_ *region.Ctx, self *thing) { self.N = self.N*10 + 1 })
		})
		ids := []region.ID{s.prop(vec{X: -400}), s.prop(vec{X: 400})}
		s.Step(2)
		for _, id := range ids {
			equal(t, "the state", s.get(id).State, thing{N: 1212, Secret: 12})
		}
	})
}

func TestInputsArriveInOrderForTheirOwnAvatar(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var orders []int32
		s := newStage(t, options, func(s *stage, g *region.Game) {
			push, order := region.NewInput[word](g, "push"), region.NewReliableInput[word](g, "order")
			s.players.Each(s.phase, func(c *region.Ctx, self *thing) {
				for in := range push.Received(c) {
					self.N += in.N
				}
				for in := range order.Received(c) {
					orders = append(orders, in.N)
				}
			})
		})
		p, idle := s.JoinAt("busy", vec{X: -100}), s.JoinAt("idle", vec{X: -100})
		s.Step(1)
		var want []int32
		for n := range int32(60) { // more than the queue holds
			p.Send("order", map[string]any{"N": n})
			want = append(want, n)
		}
		p.Hold("push", word{2})
		s.do(p.ID, func(_ *region.Ctx, self *thing) { self.Drift.X = 50 })
		s.Step(9)
		p.Release()
		s.Step(10)
		sameList(t, "the orders", orders, want...)
		sameList(t, "the pushes", []int32{s.get(p.ID).State.N, s.get(idle.ID).State.N}, 20, 0)
	})
}

func TestTimersFireOnceAcrossBordersAndTeleports(t *testing.T) {
	type bomb struct{ Fuse, Dud, Instant region.Timer }
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var fired []string
		s := newStage(t, options, func(s *stage, g *region.Game) {
			region.NewKind[bomb](g, "bomb", region.KindOptions{}).Each(s.phase, func(c *region.Ctx, b *bomb) {
				switch c.Pos.X += 90; c.Tick() {
				case 1:
					b.Fuse.Start(c, 20)
					b.Dud.Start(c, 3)
					b.Instant.Start(c, 0)
				case 3:
					b.Dud.Stop()
					equal(t, "the ticks left", b.Fuse.Remaining(c), 18)
					sameList(t, "started", []bool{b.Fuse.Started(), b.Dud.Started(), b.Instant.Started()}, true, false, false)
				case 7:
					c.Teleport(vec{X: -9000})
				}
				for i, timer := range []*region.Timer{&b.Fuse, &b.Dud, &b.Instant} {
					if timer.Fired(c) {
						fired = append(fired, fmt.Sprint(i, "@", c.Tick()))
					}
				}
			})
		})
		regiontest.Spawn(s.World, "bomb", regiontest.Entity[bomb]{Body: region.Body{Pos: vec{X: -200}}})
		s.Step(30)
		sameList(t, "fired", fired, "2@2", "0@21")
	})
}

func TestSpawnsAreNearOrFarAndGetTheSameIDsInEveryLayout(t *testing.T) {
	var first []region.ID
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var genesis, near, far region.ID
		s := newStage(t, options, func(s *stage, g *region.Game) {
			g.OnStart(func(c *region.Ctx) { genesis = s.props.Spawn(c, region.Body{Pos: vec{X: 1e6}}, thing{}) })
		})
		parent := s.place("prop", 0, vec{X: -10}, thing{Drift: vec{X: 75}})
		equal(t, "ticks until a start hook's spawn", s.Until(20, func() bool { return s.exists(genesis) }), 1+farTicks)
		equal(t, "its place, inside the world", math.Ceil(s.get(genesis).Pos.X), 12000)

		s.do(parent, func(c *region.Ctx, self *thing) { c.Teleport(vec{X: -10}); self.Drift = vec{} })
		s.Step(farTicks)
		for range 2 { // to the edge of the margin, so that the child is born beyond it
			s.do(parent, func(c *region.Ctx, _ *thing) { c.Pos.X += 75 })
		}
		s.do(parent, func(c *region.Ctx, _ *thing) {
			near = s.props.Spawn(c, region.Body{Pos: c.Pos.Add(vec{X: 100})}, thing{N: 1})
			far = s.props.Spawn(c, region.Body{Pos: c.Pos.Add(vec{X: 3001})}, thing{N: 2})
			c.Despawn()
		})
		equal(t, "the near spawn", s.get(near).State.N, 1)
		equal(t, "the parent exists", s.exists(parent), false)
		equal(t, "ticks until the far spawn", s.Until(20, func() bool { return s.exists(far) }), farTicks)
		if first == nil {
			first = []region.ID{genesis, near, far}
		}
		sameList(t, "the ids", first, genesis, near, far)
	})
}

func TestTeleportsTakeExactlyTheFarDelay(t *testing.T) {
	for _, delay := range []int{2, 8, 64} {
		inEachLayout(t, settings{"world.far_ticks": fmt.Sprint(delay)}, func(t *testing.T, options regiontest.Options) {
			s := newStage(t, options, nil)
			p := s.JoinAt("traveller", vec{})
			s.Step(1)
			for to, move := range map[vec]func(c *region.Ctx, to vec){
				{X: 5}:              (*region.Ctx).Teleport,
				{X: -9000, Y: 9000}: func(c *region.Ctx, to vec) { c.Pos = to },
			} {
				s.do(p.ID, func(c *region.Ctx, _ *thing) { move(c, to) })
				equal(t, "ticks in transit", s.Until(70, func() bool { return s.exists(p.ID) }), delay)
				equal(t, "where the client is", p.View.Body().Pos, to)
			}
		})
	}
}

func TestRandomnessDependsOnSeedEntityAndTickAlone(t *testing.T) {
	draws := func(layout, seed string) map[uint64]bool {
		drawn := map[uint64]bool{}
		s := newStage(t, regiontest.Options{Settings: settings{"world.regions": layout, "world.seed": seed}}, func(s *stage, _ *region.Game) {
			s.props.Each(s.phase, func(c *region.Ctx, _ *thing) { drawn[c.Rand().Uint64()], drawn[c.Rand().Uint64()] = true, true })
		})
		s.prop(vec{X: -500})
		s.prop(vec{X: 500})
		s.Step(5)
		return drawn
	}
	one, many, reseeded := draws("1x1", "1"), draws("4x4", "1"), draws("1x1", "2")
	equal(t, "distinct draws", len(one), 20)
	for n := range one {
		sameList(t, "drawn in another layout, and with another seed", []bool{many[n], reseeded[n]}, true, false)
	}
}

func TestJoinAndLeaveHooksBracketEachVisit(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var log []string
		w := regiontest.New(t, func(g *region.Game) error {
			region.NewKind[thing](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[thing]{
				Start: func(name string, _ *rand.Rand) vec { return vec{X: float64(len(name))} },
				Join: func(c *region.Ctx, self *thing, login region.Login) {
					log = append(log, fmt.Sprint(login, c.Pos.X, self.N, self.Secret, c.Owner() == region.PlayerID("ada")))
					c.Pos.X, self.Secret = c.Pos.X-50, 1
				},
				Leave: func(_ *region.Ctx, self *thing) { self.N++; log = append(log, "left") },
			})
			return nil
		}, options)
		watcher := w.JoinAt("bo", vec{X: 900})
		w.Step(1)
		log = nil
		for range 2 {
			p := w.Join("ada")
			w.Step(1)
			sameList(t, "they see each other", []bool{sees(watcher, p.ID), sees(p, watcher.ID)}, true, true)
			p.Leave()
			w.Step(1)
			equal(t, "seen after leaving", sees(watcher, p.ID), false)
		}
		sameList(t, "the hooks", log, "{ada true false} 3 0 0 true", "left", "{ada false false} -47 1 0 true", "left")
	})
}

func TestAFaultUndoesOneEntitysTickAndNothingElse(t *testing.T) {
	type fragile struct {
		Items int32
		Heat  [2]float32
	}
	faults := map[string]func(*stage, *region.Ctx, *fragile){
		"panic: boom": func(*stage, *region.Ctx, *fragile) { panic("boom") },
		"more than 4096": func(s *stage, c *region.Ctx, _ *fragile) {
			for {
				s.props.Spawn(c, *c.Body, thing{})
			}
		},
		"only a login": func(s *stage, c *region.Ctx, _ *fragile) { s.players.Spawn(c, *c.Body, thing{}) },
	}
	for _, bad := range []float64{math.NaN(), math.Inf(1), math.Inf(-1), 1e38} {
		for cause, fault := range map[string]func(*stage, *region.Ctx, *fragile){
			"Pos:{X:%g":              func(_ *stage, c *region.Ctx, _ *fragile) { c.Pos.X = bad },
			"Z:%g} Vel":              func(_ *stage, c *region.Ctx, _ *fragile) { c.Teleport(vec{Z: bad}) },
			"Vel:{X:%g":              func(_ *stage, c *region.Ctx, _ *fragile) { c.Vel.X = bad },
			"Yaw:%g":                 func(s *stage, c *region.Ctx, _ *fragile) { s.props.Spawn(c, region.Body{Yaw: bad}, thing{}) },
			"Drift: field Y: %g":     func(s *stage, c *region.Ctx, _ *fragile) { s.props.Spawn(c, *c.Body, thing{Drift: vec{Y: bad}}) },
			"centre of a query, {%g": func(_ *stage, c *region.Ctx, _ *fragile) { c.Within(vec{X: bad}, 1) },
		} {
			faults[fmt.Sprintf(cause, bad)] = fault
		}
		faults[fmt.Sprintf("Heat: item 1: %g", float64(float32(bad)))] = func(_ *stage, _ *region.Ctx, f *fragile) { f.Heat[1] = float32(bad) }
	}
	for cause, fault := range faults {
		var reported []string
		var give *region.Event[word]
		var giver region.ID
		options := regiontest.Options{OnFault: func(id region.ID, tick region.Tick, got string) {
			reported = append(reported, fmt.Sprint(id, tick, strings.Contains(got, cause)))
		}}
		s := newStage(t, options, func(s *stage, g *region.Game) {
			kind := region.NewKind[fragile](g, "fragile", region.KindOptions{})
			give = region.NewEvent[word](g, "give")
			region.OnEvent(kind, give, func(_ *region.Ctx, f *fragile, _ region.ID, w word) { f.Items += w.N })
			region.OnEvent(s.props, give, func(_ *region.Ctx, self *thing, _ region.ID, w word) { self.Secret += w.N })
			region.OnReturn(s.props, give, func(_ *region.Ctx, self *thing, _ region.ID, w word) { self.N += w.N })
			kind.Each(s.phase, func(c *region.Ctx, f *fragile) {
				if c.Pos.Y++; c.Tick() == 3 {
					give.Send(c, giver, word{100})
					s.props.Spawn(c, *c.Body, thing{})
					fault(s, c, f)
				}
			})
		})
		giver = s.place("prop", 0, vec{X: -400}, thing{Drift: vec{Y: 1}})
		id := regiontest.Spawn(s.World, "fragile", regiontest.Entity[fragile]{Body: region.Body{Pos: vec{X: 400}}})
		s.Step(1)
		s.do(giver, func(c *region.Ctx, _ *thing) { give.Send(c, id, word{1}) })
		s.Step(18)

		sameList(t, cause+": the faults", reported, fmt.Sprint(id, 3, true))
		got := regiontest.Get[fragile](s.World, id)
		equal(t, cause+": its body", got.Body, region.Body{Pos: vec{X: 400, Y: 19}})
		equal(t, cause+": its state", got.State, fragile{})
		equal(t, cause+": the giver", s.get(giver).State, thing{N: 1, Drift: vec{Y: 1}})
		equal(t, cause+": the giver's ticks", s.get(giver).Pos.Y, 20)
		equal(t, cause+": props", len(regiontest.All[thing](s.World, "prop")), 1)
	}
}
