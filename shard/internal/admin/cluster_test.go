package admin_test

import (
	"errors"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// startNode adds a node to a world of two regions, whose border the pacer crosses. Only the
// requests and commands of what it returns are of use.
func startNode(t *testing.T, redis *redistest.Server, name string) (*testWorld, launch.Server) {
	t.Helper()
	cfg := servertest.Config(t)
	cfg.Admin.Token, cfg.World.Regions, cfg.Store.Redis = "sesame", "2x1", redis.URL
	cfg.Cluster.Node, cfg.Cluster.Peer, cfg.Cluster.FailureTimeout = name, "127.0.0.1:0", 20*time.Second
	node, err := servertest.Start(t, cfg, "test", func(g *region.Game) error { return defineGame(g, struct{}{}) }, launch.Extras{})
	must(t, err)
	w := &testWorld{address: node.AdminAddr().String(), stopWorld: node.Stop}
	w.client = adminapi.NewClient(w.address, "sesame")
	t.Cleanup(w.client.Close)
	return w, node
}

func TestAnyNodeAnswersForTheCluster(t *testing.T) {
	redis, ctx := redistest.Start(t), t.Context()
	a, first := startNode(t, redis, "a")
	b, _ := startNode(t, redis, "b")
	c, third := startNode(t, redis, "c")
	status := first.Status()
	player, err := client.Dial(ctx, client.Options{Address: status.Address, CertificateSHA256: status.CertificateSHA256, Guest: pacer})
	must(t, err)
	defer player.Close()

	var world adminapi.Overview
	until(t, "all to answer", func() bool {
		world, err = c.client.Overview(ctx)
		return err == nil && len(world.Nodes) == 3 && !slices.ContainsFunc(world.Nodes, func(n adminapi.Node) bool { return !n.Answering })
	})
	if n := world.Nodes[0]; n.Name != "a" || !n.Leader || n.Admin != a.address || n.Connections != 1 || n.LinkBytesOut == 0 || n.Peer == "127.0.0.1:0" {
		t.Errorf("the leader is %+v", n)
	}
	// One node has no region, and shows none.
	if len(world.Regions) != 2 || world.Regions[0].Node == world.Regions[1].Node {
		t.Fatalf("the regions are %+v", world.Regions)
	}
	nodeOf := func(id grid.RegionID) string { return world.Regions[id].Node }

	var epochs []uint64
	enough := errors.New("enough")
	err = c.client.Follow(ctx, adminapi.Query{Region: new(grid.RegionID(0)), Limit: 2}, func() {}, func(e adminapi.Event) error {
		h := e.Handoff
		if h.Player != pacer || h.Reason != handoff.Walked || h.FromNode != nodeOf(h.From) || h.ToNode != nodeOf(h.To) {
			t.Errorf("a crossing is %+v", h)
		}
		if epochs = append(epochs, h.Epoch); len(epochs) == 8 {
			return enough
		}
		return nil
	})
	if !errors.Is(err, enough) || !slices.IsSorted(epochs) || epochs[7] != epochs[0]+7 {
		t.Errorf("the epochs are %v: %v", epochs, err)
	}
	for _, w := range []*testWorld{a, b, c} {
		e, err := w.client.Entity(ctx, pacer)
		must(t, err)
		if last := e.Handoffs[len(e.Handoffs)-1]; e.Node != nodeOf(*e.Owner) || last.Epoch != e.Epoch || !slices.Equal(e.Ghosts, []grid.RegionID{1 - *e.Owner}) {
			t.Errorf("the pacer is %+v", e)
		}
		if result, err := w.client.Audit(ctx); err != nil || result.Violations() > 0 || result.Players != 1 || result.Ghosts != 1 {
			t.Errorf("the audit gave %+v, %v", result, err)
		}
		_, body := w.request(t, "GET", adminapi.PathScene, "Authorization", "Bearer sesame")
		if d := decode[adminapi.Scene](t, body).Dots; len(d.IDs) != 1 || d.Names[0] != pacer || len(d.Ghosts[1-d.Owners[0]]) != 1 {
			t.Errorf("the scene is %s", body)
		}
	}
	// A bounce is made of two handoffs that different nodes have traced.
	if s, err := b.client.Summary(ctx, adminapi.Query{}); err != nil || s.BetweenNodes != s.Count || s.Count < 8 || s.Bouncing != 1 {
		t.Errorf("the summary is %+v, %v", s, err)
	}

	// Zero, as a region and as a place, is what gob would lose on the way to the leader.
	out, _ := b.run(t, 0, "regions", "split", "0", "--axis", "y", "--at", "0")
	wantLines(t, out, `split 2 from 0 at y=0`)
	out, _ = c.run(t, 0, "regions")
	wantLines(t, out, `^2 +[abc] .* pinned$`, `split 2 from 0 at y=0: an operator`, `┃`)
	_, note := c.run(t, 1, "regions", "merge", "0", "0")
	wantLines(t, note, `with itself; name two regions$`)

	// As serve does, the shard closes as soon as it has drained, and the answer still gets out.
	var closing sync.WaitGroup
	closing.Go(func() {
		select {
		case <-third.Done():
			c.stopWorld()
		case <-ctx.Done():
		}
	})
	out, _ = c.run(t, 0, "drain")
	closing.Wait()
	wantLines(t, out, `^Node c was drained`)
	if nodes, err := b.client.Nodes(ctx); err != nil || len(nodes) != 2 {
		t.Errorf("after the drain the nodes are %+v, %v", nodes, err)
	}
}
