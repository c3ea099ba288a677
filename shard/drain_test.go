package shard_test

import (
	"net"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/transport/client"
)

// stuckLogout returns nodes of which the second has a logout that the store cannot take.
func stuckLogout(t *testing.T, f *fleet, names ...string) (nodes []*server) {
	for _, name := range names {
		cfg := f.settings(name)
		cfg.Login.Grace = 0
		nodes = append(nodes, start(t, cfg))
	}
	ann := nodes[1].guest("ann")
	must(t, f.client().Set(t.Context(), "worldmesh:player:ann", "damaged", 0).Err())
	ann.walk(tour[1])
	ann.count(1, 3)
	ann.Close()
	nodes[1].awaitPlayers(0, 0)
	return nodes
}

func TestDrainPassesOnALogoutThatCannotBeStored(t *testing.T) {
	f := newFleet(t)
	nodes := stuckLogout(t, f, "a", "b")
	nodes[1].Stop()
	nodes[0].wantNodes("a")

	must(t, f.client().Del(t.Context(), "worldmesh:player:ann").Err())
	var ann *player
	eventually(t, "the character is stored", func() bool {
		ann, _ = nodes[0].dial(client.Options{Guest: "ann"})
		return ann != nil
	})
	ann.sees(ann)
	ann.wantCharacter(tour[1], 3)
}

func TestStoppingAllNodesKeepsALogoutThatCannotBeStored(t *testing.T) {
	f := newFleet(t)
	stopAll(stuckLogout(t, f, "a", "b", "c"))

	must(t, f.client().Del(t.Context(), "worldmesh:player:ann").Err())
	f.start("a")[0].guest("ann").wantCharacter(tour[1], 3)
}

func TestDrainWithoutRedisRollsNothingBack(t *testing.T) {
	f := newFleet(t)
	cfg := f.settings("b")
	cfg.Login.Grace = 0
	stays, drains := f.start("a")[0], start(t, cfg)
	ann := drains.guest("ann")
	f.redis.Stop()
	ann.count(1, 3)
	ann.Close()
	drains.awaitPlayers(0, 0)
	_, err := drains.admin.Drain(bounded(t))
	must(t, err)

	f.redis.Restart()
	drains.Stop()
	stays.awaitReady()
	stays.guest("ann").wantCharacter(home, 3)
	stays.wantNodes("a")
}

func TestPlayersOfANodeThatHasGoneFitOnAFullOne(t *testing.T) {
	f := newFleet(t)
	var nodes []*server
	for _, name := range []string{"a", "b"} {
		cfg := f.settings(name)
		cfg.Server.MaxPlayers = 1
		nodes = append(nodes, start(t, cfg))
	}
	nodes[0].guest("ann")
	bob := nodes[1].guest("bob")
	bob.count(1, 2)
	bob.Close()

	nodes[0].resume(bob).wantCharacter(home, 2)
	nodes[0].refuses(client.Options{Guest: "cat"}, client.CodeFull, "full")
}

func TestNodeThatIsStillJoiningRefusesToDrain(t *testing.T) {
	f := newFleet(t)
	running := f.start("a")[0]
	free, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	must(t, free.Close())
	// With another secret it never gets in, so it is joining until it gives up.
	cfg := f.settings("b")
	cfg.Admin.Listen, cfg.Cluster.Secret, cfg.Cluster.FailureTimeout = free.Addr().String(), strings.Repeat("s", 32), 2*time.Second
	gaveUp := make(chan error, 1)
	go func() {
		_, err := tryStart(t, cfg, (&yard{}).define)
		gaveUp <- err
	}()

	eventually(t, "the drain is refused", func() bool {
		_, err := adminapi.NewClient(cfg.Admin.Listen, "").Drain(bounded(t))
		if err == nil {
			t.Fatal("a node that had not joined has drained")
		}
		return strings.Contains(err.Error(), "still starting")
	})
	if err := <-gaveUp; err == nil {
		t.Error("a node with another secret has joined")
	}
	running.wantNodes("a")
}
