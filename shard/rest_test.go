package shard_test

import (
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// awaitRest returns a little after a heartbeat, the snapshot that a view at rest gets regardless, with the tick of the next.
// It does not return at once, since the heartbeat's acknowledgement can carry old news that wakes the view.
func (p *player) awaitRest() (heartbeat client.Tick) {
	p.t.Helper()
	var tick client.Tick
	snapshots, afterGap := -1, false
	p.until("snapshots are left out", func(r *client.Replica) bool {
		every := client.Tick(protocol.RestTicks(r.Period()))
		if n := r.Stats().Snapshots; n != snapshots {
			afterGap = r.AtRest() && n == snapshots+1 && r.Tick() > tick+every/4
			tick, snapshots, heartbeat = r.Tick(), n, (r.Tick()/every+1)*every
		}
		return afterGap && r.ServerTick(time.Now()) > float64(tick+every/4)
	})
	return heartbeat
}

// wakesFor checks that cause changes what the resting player observes, without waiting for a heartbeat. A busy machine
// can make any one try late, so it tries until one is not. If only heartbeats bring the news, none ever is.
func (p *player) wakesFor(what string, cause func(), observe func(*client.Replica) any) {
	p.t.Helper()
	eventually(p.t, what+" comes before the next heartbeat", func() (prompt bool) {
		var before any
		heartbeat := p.awaitRest()
		p.Do(func(r *client.Replica) { before = observe(r) })
		cause()
		p.until(what+" comes", func(r *client.Replica) bool {
			prompt = r.Tick() < heartbeat
			return observe(r) != before
		})
		return prompt
	})
}

func TestARestingClientWakesAtOnceWhenItsAvatarIsOnAnotherNode(t *testing.T) {
	t.Parallel()
	for name, transferAfter := range map[string]time.Duration{"relayed": 0, "transferred": time.Second} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			nodes := startTwoNodes(t, func(g *region.Game) error {
				region.NewInput[word](g, "nod") // it changes nothing, so that only its confirmation is news
				return new(yard).define(g)
			}, func(_ int, cfg *config.Config) { cfg.Cluster.TransferAfter = transferAfter })
			relayed := func(s *server) float64 { return s.Metric("snapshot_datagrams_relayed_total") }
			west, east := &server{Server: nodes[0], t: t}, &server{Server: nodes[1], t: t}
			if west.guest("scout").logout(); relayed(west) > 0 {
				west, east = east, west
			}
			other, p := west.guest("other"), east.guest("resting")
			if p.sees(other); transferAfter > 0 {
				p.until("the client is transferred", func(r *client.Replica) bool { return r.Stats().Transfers == 1 })
			}
			p.Do(func(r *client.Replica) { // only predicted inputs are counted as confirmed
				r.Predict(func(body region.Body, _ client.Input) region.Body { return body })
			})
			p.awaitRest()
			before, goal := relayed(east), home

			p.wakesFor("a reliable notice", func() { other.order("decree", vec{}, 1) },
				func(*client.Replica) any { return len(p.notices["decree"]) })
			p.wakesFor("another player's move", func() { goal.Y = 2*home.Y + stride - goal.Y; other.order("walk", goal, 0) },
				func(r *client.Replica) any { return r.Entity(other.id).Pos() })
			p.wakesFor("an input's confirmation", func() { must(t, p.Send("nod", word{})) },
				func(r *client.Replica) any { return r.Stats().Confirmed })

			if n := relayed(east) - before; (n > 0) != (transferAfter == 0) {
				t.Errorf("%v snapshots were relayed", n)
			}
			p.wantHistory(other, 1)
		})
	}
}
