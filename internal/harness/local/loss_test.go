package local_test

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

func oneRegion(c *config.Config, _ *engine.Options) { c.World.Regions = "1x1" }

func TestHazardHoveringAtTheEdgeOfViewUnderLoss(t *testing.T) {
	for seed := range uint64(8) {
		a := newArena(t, nil)
		p := a.join("watcher", vec{X: -1000})
		p.Down, p.Up = lossy(seed, 0.2, 2), lossy(^seed, 0.2, 2)
		id := a.spawn(vec{X: 2010}, being{})
		a.step(5)
		for n := range 150 {
			a.as(id, func(c *region.Ctx, _ *being) { c.Pos.X = 2010 - float64(n%2*20) })
			a.step(1)
		}
		a.as(id, func(_ *region.Ctx, b *being) { b.Drift.X = 10 })
		for pos, _ := a.get(id); pos.X <= 2300; pos, _ = a.get(id) {
			a.wantHistory(p, id, 1)
			a.step(1)
		}
		a.step(30)
		a.wantHistory(p, id, 1, client.ReasonOutOfRange)
	}
}

// orders calls visit with every order of 0 to n-1, and with each of those with any one twice.
func orders(n int, visit func([]int)) {
	var extend func(order []int)
	extend = func(order []int) {
		for i := range n {
			if !slices.Contains(order, i) {
				extend(append(slices.Clone(order), i))
			}
		}
		if len(order) == n {
			visit(order)
			for i := range n {
				visit(append(slices.Clone(order), i))
			}
		}
	}
	extend(nil)
}

func TestHazardRecordsArriveInEveryOrder(t *testing.T) {
	// The parts are a spawn, an update, a notice, a reliable notice and perhaps a despawn.
	for _, parts := range []int{4, 5} {
		orders(parts, func(order []int) {
			a := newArena(t, func(c *config.Config, o *engine.Options) { c.World.Regions, o.CommandQueue = "1x1", 4 })
			p := a.join("watcher", vec{})
			a.step(1)
			var datagrams [][]byte
			p.StreamDelay = 1000
			p.Down = func(datagram []byte, _ world.Tick) []world.Tick {
				datagrams = append(datagrams, bytes.Clone(datagram))
				return nil
			}
			id := a.spawn(vec{X: 100}, being{Health: 9})
			for _, act := range []func(*region.Ctx, *being){
				func(c *region.Ctx, b *being) { c.Pos.Y, b.Health = 5, 0 },
				func(c *region.Ctx, _ *being) { a.shout.Multicast(c, word{1}); a.decree.Multicast(c, word{2}) },
				func(c *region.Ctx, _ *being) { c.Despawn() },
			}[:parts-2] {
				a.step(1)
				a.as(id, act)
			}
			a.step(1)
			p.Down = nil
			for _, part := range order {
				if part == 3 {
					p.StreamDelay = 0
					a.must(p.Receive(a.tick()))
				} else {
					a.must(p.Feed.ReceiveDatagram(datagrams[min(part, 3)], p.Time(a.tick())))
				}
			}
			for range 32 { // a notice waits 30 ticks for a source that never comes
				a.stepUnaudited()
			}

			heard := map[string]int{}
			for _, n := range p.notices {
				heard[n.Name]++
			}
			if parts == 4 {
				a.wantCurrent(p, id)
				a.wantHistory(p, id, 1)
			} else if p.Replica.Len() != 0 || p.entered[id] != len(p.left[id]) {
				t.Fatalf("order %v: the entity is left over", order)
			}
			if heard["decree"] != 1 || heard["shout"] > 1 || p.entered[id] > 1 {
				t.Fatalf("order %v: heard %v, and saw it enter %d times", order, heard, p.entered[id])
			}
		})
	}
}

func TestHazardAThousandEnterViewAtOnce(t *testing.T) {
	for _, limit := range []int{256, 1000} {
		a := newArena(t, func(c *config.Config, _ *engine.Options) { c.Interest.MaxVisible = limit })
		p := a.join("watcher", vec{})
		a.step(5)
		var datagrams [][]byte
		p.Down = func(datagram []byte, tick world.Tick) []world.Tick {
			datagrams = append(datagrams, bytes.Clone(datagram))
			return []world.Tick{tick}
		}
		var ids []region.ID
		for i := range 1000 {
			ids = append(ids, a.spawn(geom.Heading(float64(i)).Scale(100+2.5*float64(i)), being{Health: 100, Target: p.id}))
		}
		for ticks := 0; p.Replica.Len() < limit; ticks++ {
			a.step(1)
			for i, id := range ids[:p.Replica.Len()] {
				if p.Replica.Entity(id) == nil || ticks > 30 {
					t.Fatalf("cap %d: after %d ticks %d are in view, and perhaps not number %d by distance", limit, ticks, p.Replica.Len(), i)
				}
			}
		}
		alone := 0
		for _, datagram := range datagrams {
			welcome := protocol.Welcome{Version: protocol.Version, Avatar: p.id, World: protocol.Describe(a.engine.Rules())}
			fresh, err := local.NewClient(welcome.Message(), client.Handlers{})
			a.must(err)
			a.must(fresh.ReceiveDatagram(datagram, p.Time(0)))
			if alone += fresh.Len(); len(datagram) > protocol.MaxDatagram || fresh.Stats().ViewErrors > 0 {
				t.Fatalf("a datagram of %d bytes gave %d view errors by itself", len(datagram), fresh.Stats().ViewErrors)
			}
		}
		if alone != limit || p.Replica.Len() != limit {
			t.Errorf("cap %d: the datagrams held %d spawns, and %d are in view", limit, alone, p.Replica.Len())
		}
	}
}

func TestHazardStalledClientHarmsNobodyAndResumes(t *testing.T) {
	// All that is kept for a client goes along with a handoff, where it can be weighed.
	var weights []int
	a := newArena(t, func(c *config.Config, o *engine.Options) {
		c.World.Regions = "2x1"
		o.Tamper = func(batch *border.Batch) {
			for _, transfer := range batch.Transfers {
				clientState, _ := transfer.ClientState.AppendBinary(nil)
				weights = append(weights, len(clientState))
			}
		}
	})
	for i := range 50 {
		a.join(fmt.Sprint("player", i), geom.Heading(float64(i)).Scale(1000))
	}
	restless, doomed := a.spawn(vec{}, being{Restless: true}), a.spawn(vec{}, being{})
	a.step(10)
	stalled, other := a.players[0], a.players[1]
	bytesSent := 0
	stalled.Up, stalled.Down = dead, func(datagram []byte, _ world.Tick) []world.Tick { bytesSent += len(datagram); return nil }
	before, passing := other.Replica.Stats().Snapshots, doomed
	for n := range 300 {
		a.as(stalled.id, func(c *region.Ctx, _ *being) { c.Pos.X += math.Copysign(12, float64(n-150)) })
		if n%5 == 0 {
			a.as(passing, func(c *region.Ctx, _ *being) { c.Despawn() })
			passing = a.spawn(vec{}, being{})
		}
		a.as(restless, func(c *region.Ctx, _ *being) { a.shout.Multicast(c, word{1}) })
		if a.stepUnaudited(); n == 60 {
			bytesSent = 0
		}
	}
	if got := other.Replica.Stats().Snapshots - before; got != 300 {
		t.Errorf("another client had %d snapshots in 300 ticks", got)
	}
	if len(weights) != 2 || weights[1] > weights[0] || bytesSent > 2000 {
		t.Errorf("the stalled client's view weighed %v bytes, and it was sent %d in its last 8 seconds", weights, bytesSent)
	}
	a.as(restless, func(_ *region.Ctx, b *being) { b.Restless = false })
	stalled.Up, stalled.Down = nil, nil
	a.step(8)
	a.wantCurrent(stalled, restless)
	a.wantCurrent(stalled, passing)
	a.wantHistory(stalled, doomed, 1, client.ReasonDespawned)
	if stalled.Replica.Tick() != a.tick() || stalled.Replica.Len() != 51 || len(stalled.notices) > 0 {
		t.Errorf("it resumed on tick %d of %d, with %d in view and %d stale notices",
			stalled.Replica.Tick(), a.tick(), stalled.Replica.Len(), len(stalled.notices))
	}
}

// Snapshot and input numbers always start five below their wrap.
func TestHazardCountersWrap(t *testing.T) {
	for _, first := range []world.Tick{1<<16 - 5, 1<<32 - 5} {
		a := newArena(t, func(_ *config.Config, o *engine.Options) { o.First, o.Serialise = first, true })
		p, watcher := a.join("traveller", vec{X: -100}), a.join("watcher", vec{X: 500})
		watcher.Down, watcher.Up = lossy(1, 0.2, 2), lossy(2, 0.2, 2)
		p.Up = delayed(2)
		a.step(1)
		p.held = &walk{X: stride}
		for n := range 30 {
			a.as(p.id, func(c *region.Ctx, b *being) { b.Health++; a.decree.Tell(c, p.id, word{int32(n)}) })
			a.step(1)
		}
		p.held = nil
		a.step(10)
		if pos, _ := a.get(p.id); pos.X != 500 || len(p.notices) != 30 || p.notices[29].Tick != first+30 {
			t.Fatalf("30 inputs led to %v, and 30 notices to %v", pos, p.notices)
		}
		for n := range 10 { // the count of teleports has three bits
			a.as(p.id, func(c *region.Ctx, _ *being) { c.Teleport(vec{X: 2000 * math.Cos(float64(n)*math.Pi)}) })
			a.step(10)
		}
		a.step(20)
		a.wantCurrent(watcher, p.id)
		a.wantCurrent(p, p.id)
		if p.Replica.Tick() != a.tick() {
			t.Errorf("the client is on tick %d of %d", p.Replica.Tick(), a.tick())
		}
	}
}

func TestHazardEntityMovesAfterIdlingPastEveryCounter(t *testing.T) {
	a := newArena(t, oneRegion)
	p, ids := a.join("watcher", vec{}), []region.ID{a.spawn(vec{X: 100}, being{Health: 3}), a.spawn(vec{X: 200}, being{})}
	for i, until := range []world.Tick{40_001, 1<<16 + 2} {
		a.step(10)
		id, sent := ids[i], a.views.KindBytes[1]
		for a.tick() < until {
			a.stepUnaudited()
		}
		if a.views.KindBytes[1] != sent {
			t.Errorf("an idle entity cost %d bytes", a.views.KindBytes[1]-sent)
		}
		a.as(id, func(c *region.Ctx, b *being) { c.Pos.Y += 50; b.Health++ })
		a.step(2)
		a.wantCurrent(p, id)
		a.wantHistory(p, id, 1)
	}
}

func TestHazardReturningObserverGetsTheWholeState(t *testing.T) {
	a := newArena(t, nil)
	p := a.join("observer", vec{X: 0})
	id := a.spawn(vec{X: -2900}, being{Health: 50, Target: p.id})
	a.step(2)
	p.held = &walk{X: stride}
	a.step(30)
	a.wantHistory(p, id, 1, client.ReasonOutOfRange)
	a.as(id, func(c *region.Ctx, b *being) { c.Pos.Y, b.Health, b.Target = 40, 12, 0 })
	a.step(70)
	p.held = &walk{X: -stride}
	a.step(100)
	a.wantHistory(p, id, 2, client.ReasonOutOfRange)
	a.wantCurrent(p, id)
}

func TestADespawnThatIsRepeatedMuchLaterIsNoViewError(t *testing.T) {
	a := newArena(t, func(c *config.Config, _ *engine.Options) { c.Replication.SnapshotEvery = 4 })
	p := a.join("watcher", vec{X: -9000})
	id := a.spawn(vec{X: -6010}, being{})
	a.step(20)
	losing := false
	p.Up = func(_ []byte, tick world.Tick) []world.Tick { return []world.Tick{tick + 75} }
	p.Down = func(_ []byte, tick world.Tick) []world.Tick {
		if losing {
			return nil
		}
		return []world.Tick{tick}
	}
	// The entity runs off unheard, and the watcher then walks up to where it last saw it.
	losing = true
	a.as(id, func(_ *region.Ctx, b *being) { b.Drift.X = 90 })
	a.step(8)
	losing = false
	a.as(p.Session.Avatar(), func(_ *region.Ctx, b *being) { b.Drift.X = 35 })
	a.step(120)
	a.wantHistory(p, id, 1, client.ReasonOutOfRange)
}
