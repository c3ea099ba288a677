package shard_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// fleet is a cluster in which no node fails, however slow the machine.
type fleet struct {
	t     *testing.T
	redis *redistest.Server
}

func newFleet(t *testing.T) *fleet {
	t.Parallel()
	return &fleet{t, redistest.Start(t, "--appendonly", "yes")}
}

func (f *fleet) settings(name string) config.Config {
	cfg := settings(f.t)
	cfg.Store.Redis, cfg.Store.CheckpointEvery = f.redis.URL, 200*time.Millisecond
	cfg.World.HandoffMargin = 10
	cfg.Cluster = config.Cluster{Node: name, Peer: "127.0.0.1:0", FailureTimeout: 20 * time.Second}
	return cfg
}

func (f *fleet) start(names ...string) (nodes []*server) {
	f.t.Helper()
	for _, name := range names {
		nodes = append(nodes, start(f.t, f.settings(name)))
	}
	return nodes
}

func (f *fleet) client() *redis.Client { return connect(f.t, f.redis.URL) }

// wantNodes checks who ticks, and that the world has never gone back.
func (s *server) wantNodes(names ...string) {
	s.t.Helper()
	nodes, err := s.admin.Nodes(bounded(s.t))
	must(s.t, err)
	var got []string
	for _, node := range nodes {
		got = append(got, node.Name)
	}
	if slices.Sort(got); !slices.Equal(got, names) || s.Metric("recoveries_total") != 0 {
		s.t.Fatalf("the nodes are %q after %v recoveries, want %q and none", got, s.Metric("recoveries_total"), names)
	}
}

// tour has a place in each of the four regions, all in view of each other.
var tour = []vec{{X: 500, Y: 500}, {X: 500, Y: -500}, {X: -500, Y: -500}, home}

func TestBordersBetweenNodesDoNotShow(t *testing.T) {
	nodes := newFleet(t).start("a", "b", "c")
	ann, bob := nodes[0].guest("ann"), nodes[1].guest("bob")
	bob.sees(ann)
	const counts = 40
	for i, place := range tour {
		ann.order("walk", place, 0)
		ann.count(i*counts+1, (i+1)*counts)
		bob.seesAt(ann, place)
		ann.order("decree", vec{}, i)
		ann.order("halve", vec{}, 2*i)
		if got := bob.hears("decree", i+1)[i].Int("N") + ann.hears("answer", i+1)[i].Int("N"); got != int64(2*i) {
			t.Errorf("at %v the decree and the answer add up to %d, want %d", place, got, 2*i)
		}
		word := fmt.Sprint("word ", i)
		bob.until("a relayed message has come", func(*client.Replica) bool {
			ann.Do(func(r *client.Replica) { must(t, r.Relay([]byte(word))) })
			return slices.Contains(bob.relays[ann.id], word)
		})
	}
	ann.wantCharacter(home, int64(len(tour)*counts))
	bob.wantHistory(ann, 1)
	ann.wantHistory(bob, 1)

	handoffs, err := nodes[2].admin.Handoffs(bounded(t), adminapi.Query{Entity: "ann"})
	must(t, err)
	visited := map[string]bool{}
	for _, h := range handoffs {
		visited[h.ToNode] = true
	}
	if len(visited) != len(nodes) {
		t.Errorf("the avatar has been handed to %v, want every node", visited)
	}
	nodes[2].wantAvatars(2)
	nodes[2].wantNodes("a", "b", "c")
}

func TestPlayerMovesBetweenNodes(t *testing.T) {
	nodes := newFleet(t).start("a", "b")
	watcher, first := nodes[0].guest("bob"), nodes[0].guest("ann")
	first.count(1, 3)
	first.walk(tour[1])

	second := nodes[1].guest("ann")
	if first.endsWith(client.CodeReplaced, "somewhere else") {
		t.Error("a client that has been replaced is told to retry")
	}
	second.wantCharacter(tour[1], 3)
	second.count(4, 5)
	second.Close()

	nodes[0].refuses(client.Options{Resume: first.ResumeToken()}, client.CodeSessionEnded, "")
	third := nodes[0].resume(second)
	third.count(6, 6)
	watcher.wantHistory(third, 1)
	third.logout()

	nodes[1].guest("ann").wantCharacter(tour[1], 6)
	nodes[0].wantAvatars(2)
}

func TestLoginsOnSeveralNodesAtOnceLeaveOneAvatar(t *testing.T) {
	nodes := newFleet(t).start("a", "b", "c")
	for round := range 5 {
		var logins sync.WaitGroup
		players := make([]*player, len(nodes))
		for i, node := range nodes {
			logins.Go(func() { players[i], _ = node.dial(client.Options{Guest: "ann"}) })
		}
		logins.Wait()
		var left []*player
		eventually(t, "one connection is left", func() bool {
			left = slices.DeleteFunc(slices.Clone(players), func(p *player) bool { return p == nil || p.Err() != nil })
			return len(left) == 1
		})
		left[0].sees(left[0])
		left[0].count(round+1, round+1)
		left[0].wantCharacter(home, int64(round+1))
		if nodes[0].wantAvatars(1); round%2 == 0 {
			left[0].logout()
		}
	}
}

func TestRestartingEveryNodeInTurnRollsNothingBack(t *testing.T) {
	f := newFleet(t)
	names := []string{"a", "b", "c"}
	nodes := f.start(names...)
	ann := nodes[0].login(client.Options{Guest: "ann", ReconnectFor: patience})
	ann.order("pace", vec{X: 40, Y: 500}, 0) // which hands the avatar off on every tick
	absent := nodes[1].guest("bob")
	absent.count(1, 2)
	absent.Close()
	pinned, err := nodes[1].admin.Order(bounded(t), adminapi.PathPin, adminapi.Order{Region: new(adminapi.Region{}.ID)})
	must(t, err)

	for i, name := range names {
		eventually(t, "the client knows the other nodes", func() bool { return len(ann.Nodes()) >= 2 })
		if i == 0 {
			_, err := nodes[i].admin.Drain(bounded(t))
			must(t, err)
			<-nodes[i].Done()
		}
		nodes[i].Stop()
		nodes[i] = f.start(name)[0]
		eventually(t, "the client is back", ann.Connected)
		ann.sees(ann)
		ann.count(i+1, i+1)
		nodes[i].wantAvatars(2)
		for _, node := range nodes {
			node.wantNodes(names...)
		}
	}
	ann.Do(func(r *client.Replica) {
		if self := r.Self(); self.Int("Count") != 3 || self.Int("Strays") != 0 {
			t.Errorf("the count is %d with %d strays, want 3 and none", self.Int("Count"), self.Int("Strays"))
		}
	})
	nodes[2].resume(absent).wantCharacter(home, 2)
	if layout, err := nodes[0].admin.Layout(bounded(t)); err != nil || !slices.Equal(layout.Pins, pinned.Pins) {
		t.Errorf("the pins are %v (%v), want %v from the first leader", layout.Pins, err, pinned.Pins)
	}
}

func TestNodeWithoutRegionsServesPlayers(t *testing.T) {
	f := newFleet(t)
	var nodes []*server
	for _, name := range []string{"a", "b"} {
		cfg := f.settings(name)
		cfg.World.Regions = "1x1"
		nodes = append(nodes, start(t, cfg))
	}
	ann := nodes[1].guest("ann")
	ann.count(1, 20)
	nodes[0].Stop()
	ann.count(21, 40)
	ann.wantCharacter(home, 40)
	nodes[1].wantNodes("b")
	if _, err := nodes[1].admin.Drain(bounded(t)); err == nil || !strings.Contains(err.Error(), "nowhere to move") {
		t.Errorf("draining the last node gave %v", err)
	}
}

// stopAll stops the nodes at once, as an upgrade or a power-down does.
func stopAll(nodes []*server) {
	var stopping sync.WaitGroup
	for _, node := range nodes {
		stopping.Go(node.Stop)
	}
	stopping.Wait()
}

// knight is the hero of a later version of the game.
type knight struct {
	Level int32 `mesh:"all,saved"`
	Count int64 `mesh:"all,saved"`
}

func defineSequel(g *region.Game) error {
	knights := region.NewKind[knight](g, "hero", region.KindOptions{})
	knights.Avatar(region.AvatarHooks[knight]{})
	knights.DropFields("Goal")
	return nil
}

// This is the procedure that the manual gives for an upgrade that changes the schema.
func TestUpgradeOfTheSchemaLosesNothing(t *testing.T) {
	f := newFleet(t)
	var nodes []*server
	for _, name := range []string{"a", "b", "c"} {
		cfg := f.settings(name)
		cfg.Store.CheckpointEvery = time.Hour // so that only the stop can have saved anything
		nodes = append(nodes, start(t, cfg))
	}
	ann := nodes[1].guest("ann")
	ann.count(1, 7)
	ann.walk(tour[1])

	impatient := f.settings("d")
	impatient.Cluster.FailureTimeout = time.Second
	_, err := tryStart(t, impatient, defineSequel)
	if err == nil || !strings.Contains(err.Error(), "the cluster refuses this node") {
		t.Fatalf("a node with another schema got %v", err)
	}

	stopAll(nodes)
	for i, name := range []string{"a", "b", "c"} {
		nodes[i], err = tryStart(t, f.settings(name), defineSequel)
		must(t, err)
	}
	nodes[2].resume(ann).Do(func(r *client.Replica) {
		if self := r.Self(); self.Int("Count") != 7 || self.Pos().Dist(tour[1]) > 1 {
			t.Errorf("the avatar is at %v with count %d, want %v and 7", self.Pos(), self.Int("Count"), tour[1])
		}
	})
	nodes[0].wantNodes("a", "b", "c")
}

func TestNodeThatDoesNotFitIsToldWhy(t *testing.T) {
	f := newFleet(t)
	running := f.start("a")[0]
	for want, change := range map[string]func(*config.Config){
		"world.width is 30000 here and 24000 in the cluster": func(c *config.Config) { c.World.Width = 30000 },
		`has a node named "a" already`:                       func(c *config.Config) { c.Cluster.Node = "a" },
		"secret":                                             func(c *config.Config) { c.Cluster.Secret = strings.Repeat("s", 32) },
		"--fresh would replace a world":                      func(c *config.Config) { c.Store.Fresh = true },
		"every process --peer":                               func(c *config.Config) { c.Cluster.Peer = "" },
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			cfg := f.settings(fmt.Sprint("b", len(want)))
			cfg.Cluster.FailureTimeout = 2 * time.Second
			change(&cfg)
			if _, err := tryStart(t, cfg, (&yard{}).define); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			running.wantNodes("a")
		})
	}
}

func TestNodeIsRefusedByAProcessThatRunsAlone(t *testing.T) {
	f := newFleet(t)
	alone, node := f.settings("a"), f.settings("b")
	alone.Cluster.Peer, node.Cluster.FailureTimeout = "", time.Second
	s := start(t, alone)
	s.guest("ann").count(1, 4)
	if _, err := tryStart(t, node, (&yard{}).define); err == nil || !strings.Contains(err.Error(), "running this world alone") {
		t.Fatalf("got %v", err)
	}
	s.Stop()
	f.start("b")[0].guest("ann").wantCharacter(home, 4)
}

func TestClusterKeepsAnUnloadableCheckpointUntilFresh(t *testing.T) {
	f := newFleet(t)
	first := f.start("a")[0]
	first.guest("ann").count(1, 4)
	first.Stop()
	must(t, f.client().HSet(t.Context(), "worldmesh:world:checkpoint", "0", "damaged").Err())
	must(t, f.client().Set(t.Context(), "worldmesh:world:checkpoint-copy", "damaged", 0).Err())

	cfg := f.settings("a")
	if _, err := tryStart(t, cfg, (&yard{}).define); err == nil || !strings.Contains(err.Error(), "is left as it is") {
		t.Fatalf("got %v", err)
	}
	cfg.Store.Fresh = true
	start(t, cfg)
	f.start("b")[0].guest("ann").wantCharacter(home, 4)
}

func TestClusterPlaysOnWithoutRedis(t *testing.T) {
	f := newFleet(t)
	nodes := f.start("a", "b")
	ann, bob := nodes[0].guest("ann"), nodes[1].guest("bob")

	f.redis.Stop()
	ann.count(1, 5)
	ann.walk(tour[1])
	bob.seesAt(ann, tour[1])
	nodes[1].refuses(client.Options{Guest: "cat"}, client.CodeUnavailable, "store is not answering")

	f.redis.Restart()
	nodes[1].awaitReady()
	if err := ann.Logout(bounded(t)); err != nil && !errors.As(err, new(*client.CloseError)) {
		t.Fatal(err)
	}
	nodes[1].guest("ann").wantCharacter(tour[1], 5)
	nodes[0].wantNodes("a", "b")
	f.start("c")[0].wantAvatars(2)
}

func TestGraceThatEndsDuringALoginOnAnotherNodeRefusesNobody(t *testing.T) {
	f := newFleet(t)
	cfg := f.settings("a")
	cfg.Login.Grace = time.Second
	a, b, operator := start(t, cfg), f.start("b")[0], f.client()
	ann := a.guest("ann")
	ann.count(1, 2)

	// The login finds the avatar on the other node, and then waits for the store until it has gone.
	must(t, operator.Do(t.Context(), "CLIENT", "PAUSE", time.Minute.Milliseconds(), "WRITE").Err())
	ann.Close()
	var err error
	var login sync.WaitGroup
	login.Go(func() { ann, err = b.dial(client.Options{Guest: "ann"}) })
	eventually(t, "the grace has ended", func() bool { return a.Metric("players")+b.Metric("players") == 0 })
	must(t, operator.ClientUnpause(t.Context()).Err())
	login.Wait()
	must(t, err)
	ann.until("the avatar is in view", func(r *client.Replica) bool { return r.Self() != nil })
	ann.wantCharacter(home, 2)
	b.wantAvatars(1)
}
