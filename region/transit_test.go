package region_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// courier is a stage that logs every way in which something reaches an avatar, or fails to.
// An avatar teleports on every tick that it has until tick restless.
type courier struct {
	*stage
	shop         *region.Service[word, word]
	gift, signal *region.Event[word]
	log          []string
	restless     region.Tick
}

func newCourier(t *testing.T, options regiontest.Options) *courier {
	t.Helper()
	k := &courier{}
	note := func(what string, w word) { k.log = append(k.log, fmt.Sprint(what, " ", w.N)) }
	k.stage = newStage(t, options, func(s *stage, g *region.Game) {
		k.shop = region.NewService(g, "shop", func(_ context.Context, w word) (word, error) { return w, nil })
		k.gift, k.signal = region.NewEvent[word](g, "gift"), region.NewEvent[word](g, "signal")
		order := region.NewReliableInput[word](g, "order")
		region.OnReply(s.players, k.shop, func(_ *region.Ctx, _ *thing, w word, _ error) { note("reply", w) })
		region.OnReturn(s.players, k.gift, func(_ *region.Ctx, _ *thing, _ region.ID, w word) { note("returned", w) })
		region.OnEvent(s.players, k.signal, func(_ *region.Ctx, _ *thing, _ region.ID, w word) { note("signal", w) })
		k.shop.OnDeadLetter(func(_ *region.Ctx, w word, _ error) { note("dead reply", w) })
		k.gift.OnDeadLetter(func(_ *region.Ctx, w word) { note("dead gift", w) })
		s.players.Each(s.phase, func(c *region.Ctx, _ *thing) {
			for w := range order.Received(c) {
				note("order", w)
			}
			if c.Tick() < k.restless {
				c.Teleport(vec{X: -c.Pos.X, Y: 9000})
			}
		})
	})
	return k
}

func TestATeleportLosesNothingThatIsAddressedToTheTraveller(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		options.NoReplay = true // for restless
		for _, again := range []bool{false, true} {
			for delay := range 3*farTicks + 2 {
				k := newCourier(t, options)
				p := k.JoinAt("traveller", vec{X: -300})
				deaf, doomed, distant := k.prop(vec{X: 300}), k.prop(vec{X: 400}), k.prop(vec{X: 9000})
				k.Step(1)
				k.as(doomed, func(c *region.Ctx, _ *thing) { c.Despawn() })
				k.as(p.ID, func(c *region.Ctx, _ *thing) {
					k.shop.Call(c, word{1})
					k.signal.Broadcast(c, word{2})
					for i, target := range []region.ID{deaf, doomed, distant, 99} {
						k.gift.Send(c, target, word{3 + int32(i)})
					}
				})
				k.Step(delay)
				if k.restless = k.Tick() + 2; again {
					k.restless = 1000
				}
				k.Step(1)
				p.Send("order", word{7})
				k.Step(7 * farTicks)
				slices.Sort(k.log)
				sameList(t, fmt.Sprintf("after a delay of %d, and again %v", delay, again), k.log,
					"order 7", "reply 1", "returned 3", "returned 4", "returned 5", "returned 6", "signal 2")
			}
		}
	})
}

func TestAnAvatarThatKeepsTeleportingCanLogOut(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		k := newCourier(t, options)
		k.restless = 1000
		p := k.JoinAt("traveller", vec{X: -300})
		k.Step(3)
		p.Leave()
		k.Until(farTicks, func() bool { return k.Saves()["traveller"] != nil })
	})
}

func TestABroadcastReachesASpawnInTransitOnce(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		for delay := range farTicks + 2 {
			var signal *region.Event[word]
			s := newStage(t, options, func(s *stage, g *region.Game) {
				signal = region.NewEvent[word](g, "signal")
				region.OnEvent(s.props, signal, func(_ *region.Ctx, self *thing, _ region.ID, _ word) { self.N++ })
			})
			parent := s.prop(vec{})
			s.Step(1)
			s.as(parent, func(c *region.Ctx, _ *thing) { signal.Broadcast(c, word{}) })
			s.Step(delay)
			var near, far region.ID
			s.do(parent, func(c *region.Ctx, _ *thing) {
				near, far = s.props.Spawn(c, *c.Body, thing{}), s.props.Spawn(c, region.Body{Pos: vec{X: -9000}}, thing{})
			})
			s.Step(3 * farTicks)
			equal(t, fmt.Sprint("heard by a far spawn as by a near one, after a delay of ", delay), s.get(far).State.N, s.get(near).State.N)
		}
	})
}

// transcript keeps what a world logs.
type transcript struct {
	testing.TB
	lines []string
}

func (r *transcript) Logf(format string, args ...any) {
	r.lines = append(r.lines, fmt.Sprintf(format, args...))
}

func TestAStepOverTheLimitIsNotSilent(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		log := &transcript{TB: t}
		s := newStage(log, options, nil)
		p := s.JoinAt("jumper", vec{})
		s.place("prop", 0, vec{}, thing{Drift: vec{X: 100}})
		s.Step(1)
		s.do(p.ID, func(c *region.Ctx, _ *thing) { c.Teleport(vec{X: 5000}) })
		sameList(t, "said of a longest step and a teleport", log.lines)

		s.place("prop", 0, vec{X: -5000}, thing{Drift: vec{Y: 101}})
		s.place("prop", 0, vec{X: 5000}, thing{Drift: vec{Y: 101}})
		s.Step(4 * farTicks)
		equal(t, "warnings", len(log.lines), 1)
		for _, want := range []string{`"prop"`, "101 units", "raise g.MaxStep", "c.Teleport"} {
			equal(t, want+" is in "+log.lines[0], strings.Contains(log.lines[0], want), true)
		}
	})
}
