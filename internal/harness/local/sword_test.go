package local_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// swords is how many there are. Each is in a bag, on a belt, in a hand or on the ground.
const swords = 4

// watcher checks a client's view in every handler.
type watcher struct {
	*player
	market *market
	// items follows the bag by Handlers.Item alone.
	items []slot
}

func (m *market) watch(p *player) *watcher {
	w := &watcher{player: p, market: m}
	p.handlers.Enter = func(e *client.Entity) {
		if w.check(); e.ID == p.id {
			w.items = w.bag().Items
		}
	}
	p.handlers.Change = func(*client.Entity) { w.check() }
	p.handlers.Leave = func(*client.Entity, client.Reason) { w.check() }
	p.handlers.Snapshot = func(*client.Replica) { w.check() }
	p.handlers.Item = w.follow
	p.handlers.Notice = func(n client.Notice) {
		if shown := p.Replica.Self().Component("bag").Int("Version"); shown < n.Int("Value") {
			m.t.Fatalf("tick %d: %s hears of version %d of the bag, and has %d", m.tick(), p.name, n.Int("Value"), shown)
		}
	}
	m.must(p.Connect(p.name, p.handlers))
	return w
}

func (w *watcher) bag() (b bag) {
	w.market.must(w.Replica.Self().Component("bag").Decode(&b))
	return b
}

func (w *watcher) follow(e *client.Entity, c client.ItemChange) {
	if e.ID != w.id || c.Component != "bag" || c.Field != "Items" {
		return
	}
	var item slot
	switch w.market.must(c.New.Decode(&item)); c.Op {
	case client.ItemInserted:
		w.items = slices.Insert(w.items, c.Index, item)
	case client.ItemRemoved:
		w.items = slices.Delete(w.items, c.Index, c.Index+1)
	case client.ItemChanged:
		w.items[c.Index] = item
	}
}

func (w *watcher) check() {
	var shown, ground []uint32
	for _, e := range append(slices.Collect(w.Replica.Others()), w.Replica.Self()) {
		if e == nil {
			continue
		}
		var b struct {
			Items []struct{ Item uint32 }
			Belt  []uint32
		}
		w.market.must(e.Component("bag").Decode(&b))
		shown = append(append(shown, b.Belt...), uint32(e.Int("Hand")))
		ground = append(ground, uint32(e.Int("Sword")))
		for _, s := range b.Items {
			shown = append(shown, s.Item)
		}
		if !e.Mine && len(b.Items) > 0 {
			w.market.t.Fatalf("%s is sent another's bag", w.name)
		}
	}
	// A sword that has passed through another's bag can lie in two places: this client is sent no
	// component on its way, and the order of two changes inside snapshots is not promised.
	slices.Sort(ground)
	shown = append(shown, slices.Compact(ground)...)
	shown = slices.DeleteFunc(shown, func(item uint32) bool { return item == 0 || item > swords })
	if slices.Sort(shown); len(slices.Compact(slices.Clone(shown))) != len(shown) {
		w.market.t.Fatalf("tick %d: %s sees the swords %v", w.market.tick(), w.name, shown)
	}
}

// holding is where a sword is. A move always has a component at one end, since the order of two
// changes that are both inside snapshots is not promised.
type holding struct {
	by    region.ID
	place int
}

const inBag, onBelt, inHand, onGround = 0, 1, 2, 3

func (m *market) moveSword(sword uint32, from, to holding) holding {
	change := func(h holding, puts bool) {
		visit(&m.arena, h.by, func(c *region.Ctx, s *trader) {
			b := m.bags.Edit(c)
			b.Version++
			m.version.Tell(c, c.ID(), b.Version)
			switch {
			case h.place == inHand && puts:
				s.Hand = sword
			case h.place == inHand:
				s.Hand = 0
			case h.place == onBelt && puts:
				b.Belt = append(b.Belt, sword)
			case puts:
				b.Items = slices.Insert(b.Items, len(b.Items)/2, slot{Item: sword})
			default:
				b.Items = slices.DeleteFunc(b.Items, func(s slot) bool { return s.Item == sword })
				b.Belt = slices.DeleteFunc(b.Belt, func(n uint32) bool { return n == sword })
			}
		})
	}
	if from.place == onGround {
		visit(&m.arena, from.by, func(c *region.Ctx, _ *prop) { c.Despawn() })
	} else {
		change(from, false)
	}
	if to.place == onGround {
		to.by = m.place(0, vec{X: 10, Y: -10}, prop{Sword: sword}, bag{})
	} else {
		change(to, true)
	}
	return to
}

func TestHazardASwordIsNeverInTwoPlacesAndTheBagEndsRight(t *testing.T) {
	for _, c := range []struct {
		loss          float64
		jitter, every int
		seed          string
	}{
		{0.05, 0, 1, ""}, {0.3, 4, 1, ""}, {0.2, 3, 3, ""},
		// The despawn of a player who has the sword on a belt is lost, and that player then drops it.
		{0.3, 4, 1, "1977878376761630189"},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			if c.seed != "" {
				t.Setenv("WORLDMESH_TEST_SEED", c.seed)
			}
			random := testkit.Rand(t)
			m := newMarket(t, func(cfg *config.Config, o *engine.Options) {
				cfg.Replication.SnapshotEvery, o.Serialise, o.First = c.every, true, 1<<16-100
			})
			watchers := []*watcher{m.watch(m.join("ann", vec{X: -100})), m.watch(m.join("bob", vec{X: 100}))}
			mule := m.place(watchers[0].id, vec{X: 2000}, prop{}, bag{Items: fullSlots(20)})
			var held [swords]holding
			for i := range held {
				held[i] = holding{m.place(0, vec{}, prop{Sword: uint32(i + 1)}, bag{}), onGround}
			}
			m.step(1)
			for _, w := range watchers {
				visit(&m.arena, w.id, func(c *region.Ctx, _ *trader) { m.bags.Edit(c).Items = fullSlots(20) })
			}
			for n := range 500 {
				for i, w := range watchers {
					if n%50 == 0 {
						w.Down, w.Up = lossy(random.Uint64(), c.loss, c.jitter), lossy(random.Uint64(), c.loss, c.jitter)
						w.States = func(_ []byte, tick world.Tick) world.Tick { return tick + world.Tick(random.IntN(2*c.jitter+2)) }
					}
					switch n {
					case 200 + 50*i: // longer than the window, and than edits are kept
						w.Up = dead
					case 370 + 50*i:
						m.must(w.Connect(w.name, w.handlers))
					}
					m.meddle(random, w.id, n)
				}
				visit(&m.arena, mule, func(c *region.Ctx, s *prop) {
					s.Drift.X, m.crates.Edit(c).Items[n%20].Count = float64(30-60*(n/100%2)), uint16(n)
				})
				m.shuffle(random, &held, watchers[random.IntN(2)].id)
				m.stepUnaudited()
			}
			for _, w := range watchers {
				w.Down, w.Up, w.States = nil, nil, nil
			}
			m.step(60)
			for _, w := range watchers {
				m.wantValues(w.player, watchers[0].id)
				m.wantValues(w.player, watchers[1].id)
				if !slices.Equal(w.items, w.bag().Items) || m.handoffs[w.id] == 0 {
					t.Errorf("after %d handoffs, the handler has %v of %v", m.handoffs[w.id], w.items, w.bag().Items)
				}
			}
			m.wantValues(watchers[0].player, mule)
		})
	}
}

// shuffle may move a sword to a player, or to the ground.
func (m *market) shuffle(random *rand.Rand, held *[swords]holding, by region.ID) {
	i, to := random.IntN(swords), holding{by, random.IntN(4)}
	from := held[i]
	holder, _ := m.owner(from.by)
	taker, _ := m.owner(by)
	switch {
	case holder == nil || taker == nil || random.IntN(3) > 0:
	case from.place >= inHand && to.place >= inHand, to.place == inHand && slices.Contains(held[:], to):
	default:
		held[i] = m.moveSword(uint32(i+1), from, to)
	}
}

// meddle keeps a player crossing borders, and changes values that are no swords.
func (m *market) meddle(random *rand.Rand, id region.ID, n int) {
	dice := random.IntN(100)
	visit(&m.arena, id, func(c *region.Ctx, s *trader) {
		switch s.Drift.X = 0; {
		case n >= 490:
		case dice == 0:
			c.Teleport(vec{X: -c.Pos.X, Y: 300})
		case dice < 5:
			s.Bank[n].Count++
		case dice < 8:
			s.Name = fmt.Sprint("name ", n)
		case dice < 12:
			m.bags.Edit(c).Quests.Set(fmt.Sprint("quest ", n%7), int32(n))
		case dice < 15:
			m.bags.Edit(c).Quests.Delete(fmt.Sprint("quest ", n%7))
		default:
			s.Drift.X = (float64(400-800*(n/30%2)) - c.Pos.X) / 20
		}
	})
}
