package local_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

// restlessCrowd spawns n entities, nearest first, whose health counts the ticks.
func restlessCrowd(a *arena, n int) (ids []region.ID) {
	for i := range n {
		ids = append(ids, a.spawn(geom.Heading(float64(i)).Scale(50+2800*float64(i)/float64(n)), being{Restless: true}))
	}
	return ids
}

// staleness returns how many ticks a player's copy of a restless entity is behind.
func (a *arena) staleness(p *player, id region.ID) int {
	_, state := a.get(id)
	if e := p.Replica.Entity(id); e != nil {
		return int(state.Health) - int(e.Int("Health"))
	}
	return int(state.Health)
}

func TestBudgetKeepsNearThingsFreshAndStarvesNothing(t *testing.T) {
	a := newArena(t, func(c *config.Config, _ *engine.Options) {
		c.World.Regions, c.Replication.MaxBytesPerSecond = "1x1", 6000
	})
	p, ids := a.join("watcher", vec{}), restlessCrowd(a, 200)
	a.step(90)
	before, worst := p.Replica.Stats().Bytes, make([]int, len(ids))
	for range 300 {
		a.stepUnaudited()
		for i, id := range ids {
			worst[i] = max(worst[i], a.staleness(p, id))
		}
	}
	if rate := float64(p.Replica.Stats().Bytes-before) / (300 * 0.033); rate > 6060 || rate < 5500 {
		t.Errorf("the client was sent %.0f bytes a second of 6000", rate)
	}
	for i, ticks := range worst {
		if ticks > 30 || i == 0 && ticks > worst[len(ids)-1]/3 {
			t.Fatalf("number %d by distance was %d ticks stale, and the farthest %d", i, ticks, worst[len(ids)-1])
		}
	}
}

func TestBudgetBacksOffUnderCongestionAndRecovers(t *testing.T) {
	a := newArena(t, oneRegion)
	p, ids := a.join("watcher", vec{}), restlessCrowd(a, 250)
	offered := 0
	offer := func(ticks int, link network) int {
		p.Down = func(datagram []byte, tick world.Tick) []world.Tick {
			offered += len(datagram)
			return link(datagram, tick)
		}
		for n := range ticks {
			if a.stepUnaudited(); n == ticks/2-1 {
				offered = 0
			}
		}
		return offered / (ticks / 2)
	}
	free := offer(60, delayed(0))

	const capacity = 300 // bytes a tick, behind a queue of 15 ticks
	busyUntil := 0.0
	narrow := offer(400, func(datagram []byte, tick world.Tick) []world.Tick {
		if busyUntil > float64(tick)+15 {
			return nil
		}
		busyUntil = max(busyUntil, float64(tick)) + float64(len(datagram))/capacity
		return []world.Tick{world.Tick(busyUntil)}
	})
	if stale := a.staleness(p, ids[len(ids)-1]); free < 3*capacity || narrow > capacity*11/10 || narrow < capacity/3 || stale > 45 {
		t.Errorf("%d bytes a tick became %d on a link of %d, and the farthest entity is %d ticks stale", free, narrow, capacity, stale)
	}
	if again := offer(400, delayed(0)); again < free*9/10 {
		t.Errorf("once the link was free again it was sent %d bytes a tick, and before %d", again, free)
	}
}

func TestTalkDoesNotStarveASlowClientsView(t *testing.T) {
	a := newArena(t, func(c *config.Config, _ *engine.Options) { c.Replication.MaxBytesPerSecond = 4000 })
	p, id := a.join("listener", vec{}), a.spawn(vec{X: 100}, being{Restless: true})
	for i := range 3 {
		a.join(fmt.Sprint("talker", i), vec{Y: 100})
	}
	a.step(5)
	for range 150 {
		for _, talker := range a.players[1:] {
			a.must(talker.Replica.Relay(make([]byte, 200)))
		}
		a.step(1)
		if stale := a.staleness(p, id); stale > 10 {
			t.Fatalf("tick %d: the view is %d ticks stale", a.tick(), stale)
		}
	}
	if p.relays < 30 || p.Replica.Stats().Bytes > 155*132+8000 {
		t.Errorf("the listener heard %d messages in %d bytes", p.relays, p.Replica.Stats().Bytes)
	}
}

func TestHeadersAloneDoNotStarveAViewAtAHighTickRate(t *testing.T) {
	a := newArena(t, func(c *config.Config, _ *engine.Options) {
		c.World.Regions, c.World.Tick, c.Replication.MaxBytesPerSecond = "1x1", 2*time.Millisecond, 4000
	})
	p, id := a.join("watcher", vec{}), a.spawn(vec{X: 100}, being{Restless: true})
	a.step(1500)
	if stale := a.staleness(p, id); stale > 10 {
		t.Errorf("the view is %d ticks stale", stale)
	}
}

func TestSnapshotsComeAtTheConfiguredRate(t *testing.T) {
	a := newArena(t, func(c *config.Config, _ *engine.Options) { c.Replication.SnapshotEvery = 3 })
	p, id := a.join("watcher", vec{}), a.spawn(vec{X: -100}, being{})
	a.step(6)
	before := p.Replica.Stats().Snapshots
	for n := range 90 {
		a.as(id, func(c *region.Ctx, b *being) { b.Health++; a.shout.Multicast(c, word{int32(n)}) })
		a.step(1)
	}
	got := p.Replica.Stats().Snapshots - before
	a.step(3)
	a.wantCurrent(p, id)
	if got != 30 || len(p.notices) != 90 {
		t.Errorf("90 ticks brought %d snapshots and %d notices, want 30 and 90", got, len(p.notices))
	}
}
