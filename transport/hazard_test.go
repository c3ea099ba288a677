package transport_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestHazardStuckClientsHoldNobodyUp(t *testing.T) {
	t.Parallel()
	const players = 50
	cfg := settings(t)
	cfg.World.Tick = 50 * time.Millisecond
	stuckTicks := client.Tick(10 * time.Second / cfg.World.Tick)
	s := start(t, cfg)
	others := make([]*client.Client, players-2)
	for i := range others {
		c, err := client.Dial(bounded(t), s.options(fmt.Sprint("player", i)))
		must(t, err)
		t.Cleanup(c.Close)
		others[i] = c
	}
	// One falls silent below QUIC. The other's QUIC goes on, but it acknowledges no snapshot.
	socket, dial := newPath(t)
	silent, mute := login(t, dial, s.options("silent")), s.loginRaw("mute")
	var sentToMute atomic.Int64
	go func() {
		for _, err := mute.ReceiveDatagram(context.Background()); err == nil; _, err = mute.ReceiveDatagram(context.Background()) {
			sentToMute.Add(1)
		}
	}()
	// On a busy machine the server thins out everyone's snapshots, which is not the stuck clients' doing.
	share := s.Metric("snapshot_share_ratio")
	type progress struct{ heard, tick int }
	before := make([]progress, len(others))
	for i, c := range others {
		until(t, c, "everyone is in view", func(r *client.Replica) bool {
			before[i] = progress{r.Stats().Snapshots, int(r.Tick())}
			return r.Len() == players-1
		})
	}

	socket.silenced.Store(true)
	sentToMute.Store(0)
	first := s.Status().Tick
	for passed := client.Tick(10); passed <= stuckTicks; passed += 10 {
		eventually(t, "the world has ticked", func() bool { return s.Status().Tick >= first+passed })
		share = min(share, s.Metric("snapshot_share_ratio"))
		// A region that waited for a client would get no further until that had timed out.
		if connected := s.Status().Connected; passed <= stuckTicks/2 && connected != players {
			t.Fatalf("after %d ticks, %d clients are connected", passed, connected)
		}
	}
	for i, c := range others {
		var heard, ticks int
		until(t, c, "a client is up to date", func(r *client.Replica) bool {
			heard, ticks = r.Stats().Snapshots-before[i].heard, int(r.Tick())-before[i].tick
			return r.Tick() >= first+stuckTicks
		})
		if float64(heard) < 0.9*share*float64(ticks) {
			t.Errorf("player %d heard %d of %d ticks, and the server was sending %.2f of snapshots", i, heard, ticks, share)
		}
	}
	if sent, ticks := sentToMute.Load(), s.Status().Tick-first; sent == 0 || sent > int64(ticks/2) {
		t.Errorf("a client that acknowledges nothing was sent %d datagrams in %d ticks", sent, ticks)
	}

	must(t, others[0].Send("add reliably", addend{7}))
	socket.silenced.Store(false)
	now := s.Status().Tick
	eventually(t, "the silent client has fresh state", func() (fresh bool) {
		silent.Do(func(r *client.Replica) {
			e := r.Entity(region.PlayerID("player0"))
			fresh = e != nil && e.Float("Total") == 7 && e.Int("Pulse") >= int64(now)
		})
		return fresh
	})
}

func TestClientThatNeverAcknowledgesIsDroppedWithAReason(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.World.Tick, cfg.World.Regions = 2*time.Millisecond, "1x1"
	s := start(t, cfg)
	s.loginRaw("mute").endsWith(nil, protocol.CodeTooSlow, "stopped acknowledging")
	eventually(t, "the avatar waits for its player", func() bool {
		status := s.Status()
		return status.Players == 1 && status.Connected == 0
	})
}

func TestHazardThousandEntitiesEnterViewOnANarrowPath(t *testing.T) {
	t.Parallel()
	// Rock i is 100 + 2i away, on a spiral through all four regions.
	rocks := make([]geom.Vec3, 1000)
	for i := range rocks {
		rocks[i] = geom.Heading(float64(i)).Scale(float64(100 + 2*i))
	}
	cfg := settings(t)
	cfg.World.Tick = 33 * time.Millisecond
	s := start(t, cfg, rocks...)
	eventually(t, "the rocks are there", func() bool {
		result, err := adminapi.NewClient(s.AdminAddr().String(), "").Audit(bounded(t))
		must(t, err)
		return result.Entities == len(rocks) && result.InTransit == 0
	})

	var arrivals []int
	var firstTick, lastTick client.Tick
	socket, dial := newPath(t)
	options := s.options("ann")
	options.Handlers.Enter = func(e *client.Entity) {
		if !e.Mine {
			arrivals = append(arrivals, int(e.Pos().Len()-99)/2)
		}
	}
	options.Handlers.Snapshot = func(r *client.Replica) {
		if firstTick == 0 {
			firstTick = r.Tick()
		}
		if r.Len() < cfg.Interest.MaxVisible {
			lastTick = r.Tick()
		}
	}
	ann := login(t, dial, options)
	until(t, ann, "the view is full", func(r *client.Replica) bool { return r.Len() == cfg.Interest.MaxVisible })
	ann.Close()

	if n := socket.oversized.Load(); n > 0 {
		t.Errorf("%d packets did not fit the path", n)
	}
	if took := time.Duration(lastTick-firstTick) * cfg.World.Tick; took > 5*time.Second {
		t.Errorf("the view took %s of game time to fill", took)
	}
	if len(arrivals) != cfg.Interest.MaxVisible || slices.Max(arrivals) != len(arrivals)-1 {
		t.Fatalf("%d rocks came, as far out as number %d; want the nearest %d", len(arrivals), slices.Max(arrivals), cfg.Interest.MaxVisible)
	}
	// Within a datagram the order is of no account.
	if early := arrivals[:len(arrivals)/4]; slices.Max(early) >= len(arrivals)/2 {
		t.Errorf("the first to come were not the nearest: %v", early)
	}
}
