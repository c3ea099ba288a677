package shard_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

// trap is a game whose code does not return until the test ends: for a player who has counted past
// 2, and in placing one named "lost".
type trap struct {
	t    *testing.T
	line chan string
}

func (p trap) hang() {
	_, file, line, _ := runtime.Caller(0)
	p.line <- fmt.Sprintf("%s:%d", file, line+2)
	<-p.t.Context().Done()
}

func (p trap) define(g *region.Game) error {
	heroes, counts := region.NewKind[hero](g, "hero", region.KindOptions{}), region.NewReliableInput[number](g, "count")
	heroes.Avatar(region.AvatarHooks[hero]{Start: func(name string, _ *rand.Rand) vec {
		if name == "lost" {
			p.hang()
		}
		return home
	}})
	heroes.Each(g.Phase("ponder"), func(c *region.Ctx, h *hero) {
		for in := range counts.Received(c) {
			if h.Count = in.N; h.Count > 2 {
				p.hang()
			}
		}
	})
	return nil
}

func (p trap) start(cfg config.Config) *server {
	s, err := tryStart(p.t, cfg, p.define)
	must(p.t, err)
	return s
}

func (s *server) awaitUnready(cause string) {
	s.t.Helper()
	eventually(s.t, "/readyz fails with "+cause, func() bool {
		status, body := s.Get("/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(body, cause)
	})
}

func TestGameCodeThatNeverReturnsIsNamedAndDoesNotBlockTheStop(t *testing.T) {
	t.Parallel()
	cfg, game := settings(t), trap{t, make(chan string, 1)}
	s := game.start(cfg)
	ann := s.guest("ann")
	ann.count(1, 2)
	saves := s.Metric(`store_seconds_count{operation="checkpoint"}`)
	eventually(t, "the count is in a checkpoint", func() bool { return s.Metric(`store_seconds_count{operation="checkpoint"}`) > saves+1 })
	ann.sendCounts(3, 3)
	line := <-game.line
	s.awaitUnready(line)
	if want := fmt.Sprintf("kind=hero entity=%s phase=ponder at=%s", ann.id, line); len(s.Log.With(want)) != 1 {
		t.Errorf("the log has %q, want one line with %q", s.Log.With("level=ERROR"), want)
	}
	if err := s.Close(); err == nil || !strings.Contains(err.Error(), "the last checkpoint stands") {
		t.Errorf("the stop gave %v", err)
	}

	s = game.start(cfg)
	s.guest("ann").wantCharacter(home, 2)
	if s.Metric("recoveries_total") != 1 || s.Metric("last_recovery_timestamp_seconds") == 0 {
		t.Error("the metrics do not show that the world has gone back")
	}
	s.Stop()
	if s = game.start(cfg); s.Metric("recoveries_total")+s.Metric("last_recovery_timestamp_seconds") != 0 {
		t.Error("the metrics take a clean restart for a recovery")
	}
}

func TestGameCodeThatIsStuckOnOneNodeBlocksTheStopOfNone(t *testing.T) {
	t.Parallel()
	game, url := trap{t, make(chan string, 1)}, redistest.Start(t).URL
	var nodes []*server
	for _, name := range []string{"a", "b"} {
		cfg := settings(t)
		cfg.Store.Redis, cfg.Cluster.Node, cfg.Cluster.Peer = url, name, "127.0.0.1:0"
		nodes = append(nodes, game.start(cfg))
	}
	nodes[0].guest("ann").sendCounts(3, 3)
	line, stopped := <-game.line, make(chan error)
	for _, s := range nodes {
		s.awaitUnready(line)
	}
	for _, s := range nodes {
		go func() { stopped <- s.Close() }()
	}
	for range nodes {
		if err := <-stopped; err == nil || !strings.Contains(err.Error(), line) {
			t.Errorf("the stop gave %v", err)
		}
	}
}

func TestStartHookThatNeverReturnsCostsOnlyThatLogin(t *testing.T) {
	t.Parallel()
	game := trap{t, make(chan string, 1)}
	s := game.start(settings(t))
	s.refuses(client.Options{Guest: "lost"}, client.CodeUnavailable, "could not create the character")
	if line := <-game.line; len(s.Log.With(line)) != 1 {
		t.Errorf("the log has %q, want one line with %s", s.Log.With("level=ERROR"), line)
	}
	s.guest("ann").count(1, 1)
}
