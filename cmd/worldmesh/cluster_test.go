//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// fleet is a market on three nodes, each a process. The market's own server is the first.
type fleet struct {
	*market
	nodes []*server
}

func newFleet(t *testing.T, redisURL string, env ...string) *fleet {
	t.Parallel()
	m := newMarket(t, "", slices.Concat(env, []string{
		"WORLDMESH_STORE_REDIS=" + redisURL, "WORLDMESH_CLUSTER_PEER=127.0.0.1:0", noTransfers, "WORLDMESH_CLUSTER_NODE=n0",
		"WORLDMESH_LOGIN_GRACE=3s",
	})...)
	f := &fleet{m, []*server{m.server, nil, nil}}
	f.launch(1)
	f.launch(2)
	return f
}

func (f *fleet) launch(i int) {
	f.nodes[i] = f.shell.serve("--config", "market.toml", "--regions", "2x2", "--node", fmt.Sprint("n", i), "--data", fmt.Sprint("data", i))
	f.server = f.nodes[i]
}

// awaitNodes waits until a node sees that many tick, and a clean audit. It returns the leader's name.
func (s *server) awaitNodes(count int) (leader string) {
	s.t.Helper()
	admin := adminapi.NewClient(s.Admin, "")
	defer admin.Close()
	eventually(s.t, fmt.Sprint(count, " nodes tick"), func() bool {
		nodes, err := admin.Nodes(bounded(s.t))
		if err != nil || len(nodes) != count || slices.ContainsFunc(nodes, func(n adminapi.Node) bool { return !n.Answering }) {
			return false
		}
		leader = nodes[slices.IndexFunc(nodes, func(n adminapi.Node) bool { return n.Leader })].Name
		result, err := admin.Audit(bounded(s.t))
		if err == nil && result.Violations() > 0 {
			s.t.Fatalf("the audit found %+v", result)
		}
		return err == nil
	})
	return leader
}

func (s *server) recoveries() float64 { return s.metric("worldmesh_recoveries_total") }

// witness is a player who counts what happens to their connection.
type witness struct {
	*client.Client
	t                     testing.TB
	random                *rand.Rand
	restarts, disconnects atomic.Int32
	// cause is the text of the last disconnection's.
	cause atomic.Value
}

func (s *server) witness(name string) *witness {
	w := &witness{t: s.t, random: testkit.Rand(s.t)}
	var err error
	w.Client, err = s.dial(client.Options{Guest: name, ReconnectFor: patience, Handlers: client.Handlers{
		Restart:    func(*client.Replica) { w.restarts.Add(1) },
		Disconnect: func(err error) { w.cause.Store(fmt.Sprint(err)); w.disconnects.Add(1) },
		ViewError:  func(err error) { s.t.Errorf("%s: %v", name, err) },
	}})
	must(s.t, err)
	eventually(s.t, name+" knows the other nodes", func() bool { return len(w.Nodes()) >= 2 })
	w.plays()
	return w
}

// plays waits until an input has had its effect.
func (w *witness) plays() {
	w.t.Helper()
	yaw := w.random.Float64()*6 - 3
	until(w.t, w.Client, "the avatar has turned", func(r *client.Replica) bool {
		_ = r.Send(game.InputControl, game.NewControl(region.Vec3{}, yaw, false)) // it fails between connections
		return r.Self() != nil && max(r.Self().Yaw()-yaw, yaw-r.Self().Yaw()) < 0.01
	})
}

func TestKillingAnyNodeNeitherCopiesNorDestroysItems(t *testing.T) {
	// A client rightly leaves a node that is silent for the timeout, as a starved one is while it replays.
	f := newFleet(t, redistest.Start(t).URL, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=8s")
	leaders := 0
	for kill := range *kills {
		victim := kill % len(f.nodes)
		f.server = f.nodes[(victim+1)%len(f.nodes)]
		if f.server.awaitNodes(3) == fmt.Sprint("n", victim) {
			leaders++
		}
		stays, moves := f.server.witness("stays"), f.nodes[victim].witness("moves")
		trade := f.trade(f.nodes...)
		trade.awaitBusyMoment()
		f.nodes[victim].kill()

		eventually(t, "the survivor's client has noticed", func() bool { return stays.restarts.Load()+stays.disconnects.Load() > 0 })
		eventually(t, "the victim's client has noticed", func() bool { return moves.disconnects.Load() > 0 })
		stays.plays()
		moves.plays()
		if n := stays.disconnects.Load(); n > 0 {
			t.Errorf("a client of a node that survived was disconnected %d times, last by: %v", n, stays.cause.Load())
		}
		trade.stop()
		stays.Close()
		moves.Close()
		f.server.awaitNodes(2)
		f.launch(victim)
		if err := f.judge(f.locate("stays", "moves")); err != nil {
			t.Fatalf("after kill %d: %v", kill+1, err)
		}
	}
	if leaders == 0 {
		t.Error("the leader was never killed")
	}
}

func TestShortSilenceOnlyPausesTheWorld(t *testing.T) {
	f := newFleet(t, redistest.Start(t).URL, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=20s")
	here, there := f.nodes[0].witness("here"), f.nodes[1].witness("there")
	must(t, f.nodes[1].Process.Signal(syscall.SIGSTOP))
	var last client.Tick
	eventually(t, "the world stands still", func() (still bool) {
		time.Sleep(500 * time.Millisecond)
		here.Do(func(r *client.Replica) { still, last = r.Tick() == last, r.Tick() })
		return still
	})
	must(t, f.nodes[1].Process.Signal(syscall.SIGCONT))
	here.plays()
	there.plays()
	f.nodes[2].awaitNodes(3)
	if upsets := here.restarts.Load() + here.disconnects.Load() + there.restarts.Load(); upsets > 0 || f.nodes[0].recoveries() != 0 {
		t.Errorf("clients were upset %d times, and the world went back %v times", upsets, f.nodes[0].recoveries())
	}
}

func TestFrozenNodeIsFencedAndJoinsAgainEmpty(t *testing.T) {
	f := newFleet(t, redistest.Start(t).URL)
	stuck := f.nodes[0].witness("stuck")
	trade := f.trade(f.nodes...)
	trade.awaitBusyMoment()
	must(t, f.nodes[0].Process.Signal(syscall.SIGSTOP))
	eventually(t, "the others have gone on", func() bool { return f.nodes[1].recoveries() != 0 })
	f.nodes[1].awaitNodes(2)
	stuck.plays()

	must(t, f.nodes[0].Process.Signal(syscall.SIGCONT))
	f.nodes[1].awaitNodes(3)
	f.nodes[0].awaitNodes(3)
	trade.stop()
	f.server = f.nodes[0]
	must(t, f.judge(f.locate("stuck")))
}

func TestClusterOutlivesASentinelFailover(t *testing.T) {
	redis := redistest.StartGroup(t, redistest.Passwords{Redis: "one secret", Sentinel: "another"})
	f := newFleet(t, redis.URL, "WORLDMESH_CLUSTER_FAILURE_TIMEOUT=4s")
	player := f.nodes[0].witness("player")
	trade := f.trade(f.nodes...)
	trade.awaitBusyMoment()
	redis.Master.Kill()
	player.plays()
	redis.AwaitFailover()
	eventually(t, "a player can log in and out again", func() bool {
		c, err := f.nodes[1].dial(client.Options{Guest: "late"})
		return err == nil && c.Logout(bounded(t)) == nil
	})
	if player.restarts.Load()+player.disconnects.Load() > 0 {
		t.Error("the failover has upset a client")
	}

	// The new master must carry a recovery too.
	f.nodes[2].kill()
	f.nodes[0].awaitNodes(2)
	trade.stop()
	player.plays()
	f.server = f.nodes[1]
	must(t, f.judge(f.locate("player", "late")))
}
