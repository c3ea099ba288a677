package shard_test

import (
	"log/slog"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/transport/client"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("got %v, want one line with %q", err, part)
		}
	}
}

func wantNoStart(t *testing.T, cfg config.Config, parts ...string) {
	t.Helper()
	program, err := tickio.Compile("yard", cfg.Settings(), new(yard).define)
	must(t, err)
	s, err := launch.Start(bounded(t), cfg, program, slog.New(slog.DiscardHandler), launch.Extras{})
	if err == nil {
		defer func() { _ = s.Close() }()
	}
	wantError(t, err, parts...)
}

// onRedis returns the settings of a world in a Redis of its own, and an operator's connection to that.
func onRedis(t *testing.T) (config.Config, *redistest.Server, *redis.Client) {
	t.Parallel()
	cfg, server := settings(t), redistest.Start(t)
	cfg.Store.Redis, cfg.Store.CheckpointEvery = server.URL, 100*time.Millisecond
	return cfg, server, connect(t, server.URL)
}

// awaitCheckpoint waits for one that was begun after the call.
func (s *server) awaitCheckpoint() {
	s.t.Helper()
	stored := func() float64 {
		return s.Metric(`store_seconds_count{operation="checkpoint"}`) - s.Metric(`store_errors_total{operation="checkpoint"}`)
	}
	want := stored() + 2
	eventually(s.t, "a checkpoint is stored", func() bool { return stored() >= want })
}

// stray changes a field that is in a checkpoint but not in a character's record.
func (p *player) stray() {
	p.t.Helper()
	p.sendCounts(-1, -1)
	p.hasStrayed()
}

func (p *player) hasStrayed() {
	p.t.Helper()
	p.until("the avatar has its stray", func(r *client.Replica) bool { return r.Self().Int("Strays") == 1 })
}

func TestCleanRestartLosesNothingOnAnyLayout(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		cfg.Store.CheckpointEvery = time.Hour // so that only the stop can have saved it
		s := start(t, cfg)
		ann, bob := s.guest("ann"), s.guest("bob")
		ann.stray()
		bob.order("pace", vec{X: -40, Y: 500}, 0)
		bob.count(1, 1)
		for i, layout := range []string{"1x1", "4x3"} {
			ann.sendCounts(i+1, i+1)
			ann.until("the count is shown", func(r *client.Replica) bool { return r.Self().Int("Count") == int64(i+1) })
			stopped := s.Status().Tick
			s.Stop()

			cfg.World.Regions = layout
			s = start(t, cfg)
			if tick := s.Status().Tick; tick < stopped {
				t.Errorf("the world went back from tick %d to %d", stopped, tick)
			}
			s.awaitPlayers(2, 0)
			s.wantAvatars(2)
			ann = s.resume(ann)
			ann.hasStrayed()
			ann.until("the count is kept", func(r *client.Replica) bool { return r.Self().Int("Count") == int64(i+1) })
			for _, side := range []float64{1, -1} {
				ann.until("bob still paces", func(r *client.Replica) bool { e := r.Entity(bob.id); return e != nil && e.Pos().X*side > 0 })
			}
			if n := len(ann.hears("greeting", 0)); n > 0 {
				t.Errorf("the join hook ran %d more times", n)
			}
		}
	})
}

func TestRecoveredAvatarLeavesAfterTheGraceAndIsSaved(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		s.guest("ann").count(1, 3)
		s.Stop()
		// As after a crash, the character's own record is behind.
		exchange(t, cfg, "ann", `{"format":1,"game":"yard","fields":{"Count":1}}`)

		cfg.Login.Grace = 0
		s = start(t, cfg)
		s.awaitPlayers(0, 0)
		s.guest("ann").wantCharacter(home, 3)
	})
}

func TestFreshWorldKeepsOnlyTheCharacters(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		ann := s.guest("ann")
		ann.walk(away)
		ann.count(1, 3)
		ann.stray()
		s.Stop()
		exchange(t, cfg, "ann", `{"format":1,"game":"yard","fields":{"Count":1}}`)

		// The new world then stays, without the flag.
		for _, cfg.Store.Fresh = range []bool{true, false} {
			s = start(t, cfg)
			s.wantAvatars(0)
			if cfg.Store.Fresh {
				s.Stop()
			}
		}
		s.guest("ann").wantCharacter(away, 3)
	})
}

func TestFreshStartThatFailsKeepsTheWorld(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	s := start(t, cfg)
	s.guest("ann")
	s.Stop()

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = taken.Close() }()
	failing := cfg
	failing.Store.Fresh, failing.Store.CheckpointEvery, failing.Admin.Listen = true, time.Hour, taken.Addr().String()
	program, err := tickio.Compile("yard", cfg.Settings(), (&yard{}).define)
	must(t, err)
	if _, err := launch.Start(bounded(t), failing, program, slog.New(slog.DiscardHandler), launch.Extras{}); err == nil {
		t.Fatal("the server started on an address that is taken")
	}
	start(t, cfg).wantAvatars(1)
}

func TestUnloadableCheckpointIsKeptUntilFresh(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		s.guest("ann").count(1, 3)
		s.Stop()
		spoil := func() (was string) {
			db := openStore(t, cfg)
			defer func() { must(t, db.Close()) }()
			lease, data := takeWorld(t, db)
			must(t, db.SaveCheckpoint(bounded(t), lease, 0, []byte("rubbish")))
			return string(data)
		}
		spoil()
		wantNoStart(t, cfg, "not a checkpoint", "--fresh")
		if now := spoil(); now != "rubbish" {
			t.Errorf("the checkpoint has become %q", now)
		}
		cfg.Store.Fresh = true
		start(t, cfg).guest("ann").wantCharacter(home, 3)
	})
}

func TestCharacterThatCannotBeStoredRidesInTheCheckpoint(t *testing.T) {
	cfg, _, operator := onRedis(t)
	cfg.Login.Grace = 0
	s := start(t, cfg)
	ann := s.guest("ann")
	must(t, operator.Set(t.Context(), "worldmesh:player:ann", "damaged", 0).Err())
	ann.walk(away)
	ann.count(1, 3)
	ann.Close()
	s.awaitPlayers(0, 0)
	s.Stop()
	// Still without a place to go, it rides on through another life of the server.
	s = start(t, cfg)
	s.wantAvatars(0)
	s.Stop()

	must(t, operator.Del(t.Context(), "worldmesh:player:ann").Err())
	start(t, cfg).guest("ann").wantCharacter(away, 3)
}

func TestSecondProcessIsRefusedUntilTheFirstStops(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		first := start(t, cfg)
		ann := first.guest("ann")
		ann.count(1, 1)
		cfg.Store.Fresh = true // which must not let it touch anything either
		wantNoStart(t, cfg, "another process", "stop")
		ann.count(2, 3)
		first.Stop()

		cfg.Store.Fresh = false
		start(t, cfg).resume(ann).wantCharacter(home, 3)
	})
}

func TestOvertakenProcessSavesNothingMore(t *testing.T) {
	cfg, _, operator := onRedis(t)
	first := start(t, cfg)
	old := first.guest("ann")
	old.count(1, 1)
	first.awaitCheckpoint()

	// The first process's lease keeps running out, as if it were frozen, until the second has started.
	var expiring sync.WaitGroup
	started := make(chan struct{})
	expiring.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; {
			operator.Del(ctx, "worldmesh:world:node")
			select {
			case <-started:
				return
			case <-time.After(10 * time.Millisecond):
			}
		}
	})
	second := start(t, cfg)
	close(started)
	expiring.Wait()
	old.sendCounts(2, 5) // the first may have noticed by now, and then shows none of them

	ann := second.guest("ann")
	ann.wantCharacter(home, 1)
	ann.walk(away)
	ann.logout()
	select {
	case <-first.Done():
	case <-bounded(t).Done():
		t.Fatal("the first process has not noticed")
	}
	wantError(t, first.Close(), "another process has taken over")

	second.Stop()
	third := start(t, cfg)
	third.wantAvatars(0)
	third.guest("ann").wantCharacter(away, 1)
}

func TestStopWithoutTheStoreSaysSoAndKeepsTheLastCheckpoint(t *testing.T) {
	cfg, server, _ := onRedis(t)
	s := start(t, cfg)
	ann := s.guest("ann")
	ann.count(1, 2)
	s.awaitCheckpoint()
	server.Stop()
	ann.count(3, 4)
	wantError(t, s.Close(), "the final checkpoint is not stored")

	server.Restart()
	start(t, cfg).resume(ann).wantCharacter(home, 2)
}
