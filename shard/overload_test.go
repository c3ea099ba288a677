package shard_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

func TestOverloadedWorldStaysReadySaysSoOnceAndMakesLoginsWait(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Limits.LoginTimeout = time.Minute
	s, err := tryStart(t, cfg, func(g *region.Game) error {
		sloths := region.NewKind[struct{}](g, "sloth", region.KindOptions{})
		g.OnStart(func(c *region.Ctx) { sloths.Spawn(c, region.Body{}, struct{}{}) })
		sloths.Each(g.Phase("dawdle"), func(*region.Ctx, *struct{}) { time.Sleep(5 * cfg.World.Tick) })
		region.NewKind[hero](g, "hero", region.KindOptions{}).Avatar(region.AvatarHooks[hero]{})
		return nil
	})
	must(t, err)
	eventually(t, "the log names the overload", func() bool { return len(s.Log.With("the server is overloaded")) > 0 })
	const players = 30
	before := s.Status().Tick
	var logins sync.WaitGroup
	for n := range players {
		logins.Go(func() {
			if _, err := s.dial(client.Options{Guest: fmt.Sprint("guest", n)}); err != nil {
				t.Error(err)
			}
		})
	}
	logins.Wait()
	if ticks := s.Status().Tick - before; ticks < players-1 {
		t.Errorf("%d players came in within %d ticks", players, ticks)
	}
	if status, body := s.Get("/readyz"); status != http.StatusOK || s.Metric("game_speed_ratio") > 0.25 {
		t.Errorf("/readyz gives %d %s at a speed of %v", status, body, s.Metric("game_speed_ratio"))
	}
	if lines := s.Log.With("level=WARN"); len(lines) != 1 {
		t.Errorf("the warnings are %q", lines)
	}
}

func TestNobodyNewComesInWhileCheckpointsFail(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Store.CheckpointEvery = 50 * time.Millisecond
	s := start(t, cfg)
	ann, obstacle := s.guest("ann"), filepath.Join(cfg.Store.Data, "world.checkpoint.draft", "obstacle")
	eventually(t, "a folder is in the way of checkpoints", func() bool { return os.MkdirAll(obstacle, 0o700) == nil })
	s.awaitUnready("checkpoints cannot be saved")
	s.refuses(client.Options{Guest: "bob"}, client.CodeUnavailable, "cannot save")
	s.resume(ann)

	must(t, os.RemoveAll(filepath.Dir(obstacle)))
	eventually(t, "the server is ready", func() bool { status, _ := s.Get("/readyz"); return status == http.StatusOK })
	s.guest("bob")
}

func (s *server) awaitUnready(cause string) {
	s.t.Helper()
	eventually(s.t, "/readyz fails with "+cause, func() bool {
		status, body := s.Get("/readyz")
		return status == http.StatusServiceUnavailable && strings.Contains(body, cause)
	})
}
