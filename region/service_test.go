package region_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// counter is a game whose service answers with the request's number while it is open.
type counter struct {
	*stage
	shop *region.Service[word, word]
	shut bool
	keys []string
}

func (k *counter) declare(s *stage, g *region.Game) {
	k.shop = region.NewService(g, "shop", func(ctx context.Context, w word) (word, error) {
		if k.keys = append(k.keys, region.CallKey(ctx)); k.shut {
			return w, region.Retry(errors.New("shut"))
		}
		return w, nil
	})
	region.OnReply(s.players, k.shop, func(_ *region.Ctx, self *thing, w word, _ error) { self.N += w.N })
	region.OnReply(s.props, k.shop, func(_ *region.Ctx, self *thing, w word, _ error) { self.N += w.N })
}

func newCounter(t *testing.T, options regiontest.Options) *counter {
	t.Helper()
	k := &counter{}
	k.stage = newStage(t, options, k.declare)
	return k
}

func (s *stage) restart(more func(*stage, *region.Game)) {
	s.World = s.Restart(func(g *region.Game) error { s.declare(g); more(s, g); return nil })
}

func TestAReplyWaitsForAPlayerWhoHasLoggedOut(t *testing.T) {
	inEachLayout(t, settings{"world.far_ticks": "3"}, func(t *testing.T, options regiontest.Options) {
		// The login falls on every tick of the reply's way.
		for delay := range 12 {
			k := newCounter(t, options)
			p := k.JoinAt("ann", vec{X: -300})
			k.Step(1)
			k.shut = true
			k.do(p.ID, func(c *region.Ctx, _ *thing) { k.shop.Call(c, word{5}) })
			p.Leave()
			k.Step(5)
			k.shut = false
			k.Step(delay)
			k.JoinAt("ann", vec{X: 9000})
			k.Step(15)
			k.Join("ann")
			k.Step(15)
			equal(t, fmt.Sprint("after a delay of ", delay), k.get(p.ID).State.N, 5)
		}
	})
}

func TestADeadLetterHookTakesTheReplyOfAPlayerWhoHasLoggedOut(t *testing.T) {
	k, dead := &counter{}, int32(0)
	k.stage = newStage(t, regiontest.Options{}, func(s *stage, g *region.Game) {
		k.declare(s, g)
		k.shop.OnDeadLetter(func(_ *region.Ctx, w word, _ error) { dead += w.N })
	})
	p := k.Join("ann")
	k.Step(1)
	k.do(p.ID, func(c *region.Ctx, _ *thing) { k.shop.Call(c, word{5}) })
	p.Leave()
	k.Step(3 * farTicks)
	k.Join("ann")
	k.Step(3 * farTicks)
	sameList(t, "the hook's and the player's", []int32{dead, k.get(p.ID).State.N}, 5, 0)
}

func TestAnOpenCallSurvivesARestartWithItsKey(t *testing.T) {
	var hashes []uint64
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		k := newCounter(t, options)
		// The prop calls from the margin, where its call's home is another region.
		p, prop := k.JoinAt("ann", vec{X: 500}), k.place("prop", 0, vec{X: -20}, thing{Drift: vec{X: 30}})
		k.Step(2)
		k.shut = true
		k.as(p.ID, func(c *region.Ctx, _ *thing) { k.shop.Call(c, word{1}); k.shop.Call(c, word{2}) })
		k.do(prop, func(c *region.Ctx, _ *thing) { k.shop.Call(c, word{7}) })
		hashes = append(hashes, k.Hash())
		k.restart(k.declare)
		k.shut = false
		k.Step(3 * farTicks)
		k.restart(k.declare) // now the player's replies wait
		k.Join("ann")
		k.Step(3 * farTicks)
		sameList(t, "the replies", []int32{k.get(p.ID).State.N, k.get(prop).State.N}, 3, 7)
		keys := slices.Compact(slices.Sorted(slices.Values(k.keys)))
		if len(keys) != 3 || len(keys[0]) != 32 || len(k.keys) < 6 {
			t.Errorf("three calls had the keys %q", k.keys)
		}
	})
	equal(t, "different hashes", len(slices.Compact(hashes)), 1)
}

func TestALongErrorIsCutBetweenCharacters(t *testing.T) {
	var shop *region.Service[word, word]
	var got string
	s := newStage(t, regiontest.Options{}, func(s *stage, g *region.Game) {
		shop = region.NewService(g, "shop", func(context.Context, word) (word, error) { return word{}, errors.New(strings.Repeat("€", 2000)) })
		region.OnReply(s.props, shop, func(_ *region.Ctx, _ *thing, _ word, err error) { got = err.Error() })
	})
	prop := s.prop(vec{})
	s.Step(1)
	s.do(prop, func(c *region.Ctx, _ *thing) { shop.Call(c, word{}) })
	s.Step(farTicks + 1)
	equal(t, "the error", got, strings.Repeat("€", 341))
}

func TestAnOpenCallIsPartOfTheHash(t *testing.T) {
	hashAfter := func(n int32) uint64 {
		k := newCounter(t, regiontest.Options{})
		prop := k.prop(vec{})
		k.Step(1)
		k.shut = true
		k.do(prop, func(c *region.Ctx, _ *thing) { k.shop.Call(c, word{n}) })
		return k.Hash()
	}
	if hashAfter(1) == hashAfter(2) {
		t.Error("two worlds with different requests have one hash")
	}
}

func TestAPatchConvertsOpenCallsAndWaitingReplies(t *testing.T) {
	type (
		before struct {
			N    int32
			Time float64
		}
		cents struct{ Cents int64 }
		after struct {
			Cents int64
			Time  float64
		}
	)
	const millis = 1.8e12 // beyond what game data may hold
	var shop *region.Service[before, word]
	s := newStage(t, regiontest.Options{}, func(s *stage, g *region.Game) {
		shop = region.NewService(g, "shop", func(_ context.Context, b before) (word, error) {
			if b.N == 1 {
				return word{}, region.Retry(errors.New("later"))
			}
			return word{b.N}, nil
		})
		region.OnReply(s.players, shop, func(*region.Ctx, *thing, word, error) {})
	})
	p := s.Join("ann")
	s.Step(1)
	s.do(p.ID, func(c *region.Ctx, _ *thing) { shop.Call(c, before{1, millis}); shop.Call(c, before{2, math.NaN()}) })
	p.Leave()
	s.Step(3 * farTicks)

	s.restart(func(s *stage, g *region.Game) {
		store := region.NewService(g, "store", func(_ context.Context, a after) (cents, error) {
			equal(t, "the time", a.Time, millis)
			return cents{a.Cents}, nil
		})
		store.Was("shop")
		toCents := func(w word) (cents, error) { return cents{100 * int64(w.N)}, nil }
		region.Migrate(store.Requests(), toCents)
		region.Migrate(store, toCents)
		region.OnReply(s.players, store, func(_ *region.Ctx, self *thing, c cents, _ error) { self.N += int32(c.Cents) })
	})
	s.Join("ann")
	s.Step(3 * farTicks)
	equal(t, "the cents", s.get(p.ID).State.N, 300)
}

func TestAReplyThatMakesItsPlayerFailIsKeptForTheNextLogin(t *testing.T) {
	var shop *region.Service[word, word]
	build := func(buggy bool) func(*stage, *region.Game) {
		return func(s *stage, g *region.Game) {
			shop = region.NewService(g, "shop", func(_ context.Context, w word) (word, error) { return w, nil })
			region.OnReply(s.players, shop, func(_ *region.Ctx, self *thing, w word, _ error) {
				if self.N += w.N; buggy {
					panic("a bug")
				}
			})
		}
	}
	faults := 0
	s := newStage(t, regiontest.Options{OnFault: func(region.ID, region.Tick, string) { faults++ }}, build(true))
	p := s.Join("ann")
	s.Step(2 * farTicks)
	s.do(p.ID, func(c *region.Ctx, _ *thing) { shop.Call(c, word{5}) })
	s.Step(4 * farTicks)
	s.restart(build(false))
	s.Join("ann")
	s.Step(3 * farTicks)
	sameList(t, "the faults and the player's", []int32{int32(faults), s.get(p.ID).State.N}, 1, 5)
}
