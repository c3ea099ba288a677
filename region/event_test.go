package region_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// post is a stage whose props take an event, and which logs where each one ends up.
type post struct {
	*stage
	letter *region.Event[word]
	log    []string
	// sent is the tick that the log counts from.
	sent region.Tick
}

func newPost(t *testing.T, options regiontest.Options) *post {
	t.Helper()
	p := &post{}
	note := func(c *region.Ctx, what string, w word) {
		p.log = append(p.log, fmt.Sprintf("%s %d at %g after %d", what, w.N, c.Pos.X, c.Tick()-p.sent))
	}
	p.stage = newStage(t, options, func(s *stage, g *region.Game) {
		p.letter = region.NewEvent[word](g, "letter")
		region.OnEvent(s.props, p.letter, func(c *region.Ctx, _ *thing, _ region.ID, w word) {
			if note(c, "taken", w); w.N < 0 {
				c.Despawn()
			}
		})
		region.OnReturn(s.props, p.letter, func(c *region.Ctx, _ *thing, _ region.ID, w word) { note(c, "returned", w) })
		p.letter.OnDeadLetter(func(c *region.Ctx, w word) { note(c, "dead", w) })
	})
	return p
}

func TestEveryEventEndsInExactlyOnePlace(t *testing.T) {
	type act = func(*region.Ctx, *thing)
	stay := func(*region.Ctx, *thing) {}
	die := func(c *region.Ctx, _ *thing) { c.Despawn() }
	jump := func(c *region.Ctx, _ *thing) { c.Teleport(vec{X: -9000}) }
	for name, c := range map[string]struct {
		distance       float64
		sender, target act
		deaf           bool
		want           string
	}{
		"at the reach":        {3000, stay, stay, false, "taken 1 at 2900 after 1"},
		"beyond the reach":    {3001, stay, stay, false, "taken 1 at 2901 after 8"},
		"both step apart":     {3000, func(c *region.Ctx, _ *thing) { c.Pos.X -= 100 }, func(c *region.Ctx, _ *thing) { c.Pos.X += 100 }, false, "taken 1 at 3000 after 1"},
		"last words":          {500, die, stay, false, "taken 1 at 400 after 1"},
		"near target dies":    {500, stay, die, false, "returned 1 at -100 after 1"},
		"near target jumps":   {500, stay, jump, false, "returned 1 at -100 after 1"},
		"near target is deaf": {500, stay, stay, true, "returned 1 at -100 after 2"},
		"both die":            {500, die, die, false, "dead 1 at -100 after 1"},
		"deaf, sender jumps":  {500, jump, stay, true, "returned 1 at -9000 after 9"},
		"deaf, sender dies":   {500, die, stay, true, "dead 1 at -100 after 17"},
		"far target jumps":    {9000, stay, jump, false, "taken 1 at -9000 after 8"},
		"far target dies":     {9000, stay, die, false, "returned 1 at -100 after 24"},
		"far target is deaf":  {9000, stay, stay, true, "returned 1 at -100 after 16"},
		"far, and both die":   {9000, die, die, false, "dead 1 at -100 after 32"},
	} {
		t.Run(name, func(t *testing.T) {
			inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
				p, at := newPost(t, options), vec{X: c.distance - 100}
				sender, target := p.prop(vec{X: -100}), region.ID(0)
				if c.deaf {
					target = p.JoinAt("deaf", at).ID
				} else {
					target = p.prop(at)
				}
				p.Step(1)
				p.sent = 2
				p.as(target, c.target)
				p.do(sender, func(ctx *region.Ctx, self *thing) { p.letter.Send(ctx, target, word{1}); c.sender(ctx, self) })
				p.Step(42)
				sameList(t, "the log", p.log, c.want)
			})
		})
	}
}

func TestEventsAreTakenInOrderOfSenderAndSending(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		p := newPost(t, options)
		target := p.prop(vec{})
		senders := []region.ID{p.prop(vec{X: 500, Y: 500}), p.prop(vec{X: -500, Y: 500}), p.prop(vec{X: 500, Y: -500}), p.prop(vec{X: -500, Y: -500})}
		slices.Sort(senders)
		p.Step(1)
		p.sent = 2
		var want []string
		for i, id := range senders {
			for n := range int32(20) {
				p.as(id, func(c *region.Ctx, _ *thing) { p.letter.Send(c, target, word{100*int32(i) + n}) })
				want = append(want, fmt.Sprintf("taken %d at 0 after 1", 100*int32(i)+n))
			}
		}
		p.Step(2)
		sameList(t, "the log", p.log, want...)
	})
}

func TestEventsBehindADespawnGoBack(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		p := newPost(t, options)
		sender, target := p.prop(vec{X: -400}), p.prop(vec{X: 400})
		p.Step(1)
		p.sent = 2
		p.do(sender, func(c *region.Ctx, _ *thing) { p.letter.Send(c, target, word{-1}); p.letter.Send(c, target, word{2}) })
		p.Step(3)
		sameList(t, "the log", p.log, "taken -1 at 400 after 1", "returned 2 at -400 after 2")
	})
}

func TestEventsLandOnceWhileTheirTargetIsHandedOff(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		p := newPost(t, options)
		target := p.place("prop", 0, vec{X: -900, Y: -800}, thing{Drift: vec{X: 60, Y: 60}})
		senders := []region.ID{p.prop(vec{X: -300}), p.prop(vec{X: 300, Y: 300}), p.prop(vec{X: 9000})}
		for range 25 {
			p.Step(1)
			for _, id := range senders {
				p.as(id, func(c *region.Ctx, _ *thing) { p.letter.Send(c, target, word{1}) })
			}
		}
		p.Step(30)
		equal(t, "events that ended somewhere", len(p.log), 75)
		equal(t, "one was not taken", slices.ContainsFunc(p.log, func(s string) bool { return s[0] != 't' }), false)
	})
}

func TestABroadcastReachesEveryHandlerAtOnceAndNeverReturns(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		p := newPost(t, options)
		sender := p.prop(vec{})
		p.prop(vec{X: -11000})
		p.prop(vec{X: 11000, Y: 11000})
		p.JoinAt("deaf", vec{})
		p.Step(1)
		p.sent = 2
		p.do(sender, func(c *region.Ctx, _ *thing) { p.letter.Broadcast(c, word{1}) })
		p.Step(42)
		slices.Sort(p.log)
		sameList(t, "the log", p.log, "taken 1 at -11000 after 8", "taken 1 at 0 after 8", "taken 1 at 11000 after 8")
	})
}

func TestServicesAnswerOnceWhereverTheCallerIs(t *testing.T) {
	type price struct{ Value float64 }
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		var log []string
		var shop *region.Service[word, price]
		s := newStage(t, options, func(s *stage, g *region.Game) {
			shop = region.NewService(g, "shop", func(_ context.Context, w word) (price, error) {
				switch w.N {
				case 1:
					return price{}, errors.New("sold out")
				case 2:
					panic("boom")
				case 3:
					return price{math.NaN()}, nil
				}
				return price{float64(w.N)}, nil
			})
			region.OnReply(s.props, shop, func(_ *region.Ctx, _ *thing, p price, err error) { log = append(log, fmt.Sprint(p, err)) })
			shop.OnDeadLetter(func(_ *region.Ctx, p price, err error) { log = append(log, fmt.Sprint("dead ", p, err)) })
		})
		walker, doomed := s.place("prop", 0, vec{X: -300}, thing{Drift: vec{X: 90}}), s.prop(vec{})
		s.Step(1)
		s.as(doomed, func(c *region.Ctx, _ *thing) { shop.Call(c, word{9}); c.Despawn() })
		s.do(walker, func(c *region.Ctx, _ *thing) {
			for n := range int32(4) {
				shop.Call(c, word{n + 1})
			}
		})
		s.Step(30)
		sameList(t, "the replies", log, "{0} sold out", "{0} panic: boom",
			"{0} field Value: field Value: NaN is not a number within ±1e+12", "{4} <nil>", "dead {9} <nil>")
	})
}
