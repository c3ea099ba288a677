package shard_test

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/persist/backup"
	"github.com/worldmesh/worldmesh/region"
)

var entities = flag.Int("entities", 20_000, "how many entities TestLargeWorldIsSavedAsItChanges has")

// quarry is a yard with rocks, of which one in a thousand changes on every tick.
func quarry(side float64) func(*region.Game) error {
	type rock struct{ Vein, Wear uint64 }
	return func(g *region.Game) error {
		rocks := region.NewKind[rock](g, "rock", region.KindOptions{})
		g.OnStart(func(c *region.Ctx) {
			for range *entities {
				pos := vec{X: (c.Rand().Float64() - 0.5) * side, Y: (c.Rand().Float64() - 0.5) * side}
				rocks.Spawn(c, region.Body{Pos: pos}, rock{Vein: c.Rand().Uint64()})
			}
		})
		rocks.Each(g.Phase("erode"), func(_ *region.Ctx, r *rock) {
			if r.Vein%1000 == 0 {
				r.Wear++
			}
		})
		return (&yard{}).define(g)
	}
}

// chunkSizes returns those of the checkpoints in a data folder, by name.
func chunkSizes(data string) map[string]int64 {
	sizes := map[string]int64{}
	entries, _ := os.ReadDir(filepath.Join(data, "checkpoints"))
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil { // or it has just been deleted
			sizes[entry.Name()] = info.Size()
		}
	}
	return sizes
}

func TestLargeWorldIsSavedAsItChanges(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	// Checkpoints follow each other without a pause, and a backup must still get its turn.
	cfg.Store.CheckpointEvery, cfg.World.Regions, cfg.World.Width, cfg.World.Depth = cfg.World.Tick, "2x1", 200_000, 200_000
	timed := func(what string, run func()) {
		began := time.Now()
		run()
		t.Logf("%s: %v", what, time.Since(began).Round(time.Millisecond))
	}
	var s *server
	run := func() {
		var err error
		s, err = tryStart(t, cfg, quarry(cfg.World.Width))
		must(t, err)
	}
	audit := func() (landed bool) {
		result, err := s.admin.Audit(t.Context())
		if must(t, err); result.Entities != *entities || result.Violations() > 0 {
			t.Fatalf("the audit found %+v", result)
		}
		return result.InTransit == 0
	}
	run()
	for landed := false; !landed; {
		landed = audit()
	}
	timed("an audit", func() { audit() })
	var whole int64
	for range 2 { // each takes a checkpoint, and the first may have all that has landed
		timed("a backup", func() {
			must(t, s.admin.WithData(cfg.Store.Data).Backup(t.Context(), func(stream io.Reader) error {
				counted := &io.LimitedReader{R: stream, N: 1 << 62}
				_, _, err := backup.Check(counted, func(int, int) {})
				whole = 1<<62 - counted.N
				return err
			}))
		})
	}
	before := chunkSizes(cfg.Store.Data)
	timed("the stop", s.Stop)
	var written int64
	for name, size := range chunkSizes(cfg.Store.Data) {
		if _, old := before[name]; !old {
			written += size
		}
	}
	if t.Logf("the world takes %d bytes, and the stop has written %d", whole, written); written == 0 || written > whole/20 {
		t.Error("the stop has not written just what has changed")
	}
	timed("the start", run)
	audit()
}

func TestAuditWaitsForASlowWorld(t *testing.T) {
	t.Parallel()
	var slow atomic.Bool
	cfg := settings(t)
	s, err := tryStart(t, cfg, func(g *region.Game) error {
		snails := region.NewKind[struct{}](g, "snail", region.KindOptions{})
		g.OnStart(func(c *region.Ctx) { snails.Spawn(c, region.Body{}, struct{}{}) })
		snails.Each(g.Phase("crawl"), func(*region.Ctx, *struct{}) {
			if slow.Load() { // so that a common tick is further off than in any world that keeps time
				time.Sleep(8 * time.Second / time.Duration(cfg.World.FarTicks))
			}
		})
		return (&yard{}).define(g)
	})
	must(t, err)
	s.wantAvatars(0)
	slow.Store(true)
	defer slow.Store(false)
	s.wantAvatars(0)
}
