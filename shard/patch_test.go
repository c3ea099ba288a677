package shard_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/transport/client"
)

type (
	withGold struct {
		Gold int64 `mesh:"all,saved"`
	}
	withCoins struct {
		Coins int64 `mesh:"all,saved"`
	}
	withUnsavedGold struct {
		Gold int64 `mesh:"all"`
	}
)

// build returns a game whose players are Ts, of whom a new one starts as first.
func build[T any](first T, declare ...func(*region.Game, *region.Kind[T])) func(*region.Game) error {
	return func(g *region.Game) error {
		heroes := region.NewKind[T](g, "hero", region.KindOptions{})
		heroes.Avatar(region.AvatarHooks[T]{
			Start: func(string, *rand.Rand) vec { return vec{X: 9000} },
			Join: func(_ *region.Ctx, state *T, login region.Login) {
				if login.New {
					*state = first
				}
			},
		})
		for _, more := range declare {
			more(g, heroes)
		}
		return nil
	}
}

func startBuild(t *testing.T, cfg config.Config, define func(*region.Game) error) *server {
	t.Helper()
	s, err := tryStart(t, cfg, define)
	must(t, err)
	return s
}

func wantRefusedBuild(t *testing.T, cfg config.Config, define func(*region.Game) error, parts ...string) {
	t.Helper()
	s, err := tryStart(t, cfg, define)
	if err == nil {
		s.Stop()
	}
	wantError(t, err, parts...)
}

// play runs a build for one login of ann's, and checks a field of hers. Unless she stays, she is
// offline afterwards, and in no checkpoint.
func play(t *testing.T, cfg config.Config, define func(*region.Game) error, field string, want int64, stays bool) {
	t.Helper()
	cfg.Store.CheckpointEvery = 20 * time.Millisecond
	s := startBuild(t, cfg, define)
	ann := s.guest("ann")
	ann.Do(func(r *client.Replica) {
		if got := r.Self().Int(field); got != want {
			t.Errorf("%s is %d, want %d", field, got, want)
		}
	})
	if !stays {
		ann.logout()
		s.awaitCheckpoint()
	}
	s.Stop()
}

func TestForgottenRenameLosesNoGold(t *testing.T) {
	t.Parallel()
	for name, stays := range map[string]bool{"online": true, "offline": false} {
		t.Run(name, func(t *testing.T) {
			onBothStores(t, func(t *testing.T, cfg config.Config) {
				play(t, cfg, build(withGold{5000}), "Gold", 5000, stays)
				for _, cfg.Store.Fresh = range []bool{true, false} {
					wantRefusedBuild(t, cfg, build(withCoins{}), "field Gold", "was=Gold", `DropFields("Gold")`)
					wantRefusedBuild(t, cfg, build(withUnsavedGold{}), "field Gold", "no longer saved")
				}
				play(t, cfg, build(withGold{}), "Gold", 5000, stays)
			})
		})
	}
}

func TestBuildThatWouldLockAnOfflinePlayerOutIsRefused(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	play(t, cfg, build(withGold{70_000}), "Gold", 70_000, false)
	wantRefusedBuild(t, cfg, build(struct {
		Gold int16 `mesh:"saved"`
	}{}), `1 of the characters, such as "ann"`, "70000 does not fit")
}

func TestFreshWorldOfAnotherBuildKeepsTheCheckpointsCharacters(t *testing.T) {
	t.Parallel()
	type restless struct {
		Gold int64 `mesh:"all,saved"`
		Mood int8
	}
	cfg := settings(t)
	play(t, cfg, build(restless{5000, 1}), "Gold", 5000, true)
	// As after a crash, the character's own record is behind.
	exchange(t, cfg, "ann", `{"format":1,"game":"yard","fields":{}}`)
	wantRefusedBuild(t, cfg, build(withUnsavedGold{}), "field Mood")
	cfg.Store.Fresh = true
	wantRefusedBuild(t, cfg, build(withCoins{}), "field Gold")
	play(t, cfg, build(withGold{}), "Gold", 5000, false)
}

func TestReleasedCharactersLoseNoFieldToAPatch(t *testing.T) {
	onEachRelease(t, func(t *testing.T, r release) {
		cfg := r.restoreFolder()
		cfg.Store.Fresh = true
		type unsaved struct {
			Count  int32 `mesh:"saved"`
			Strays int32
			Name   region.Text `mesh:"saved"`
			Member bool        `mesh:"saved"`
			Purse  uint64
			Mood   float32 `mesh:"saved"`
			Bag    [2]struct {
				Item int8
				From region.ID
			} `mesh:"saved"`
			Ticket region.Timer `mesh:"saved"`
		}
		wantRefusedBuild(t, cfg, build(unsaved{}), "2 of the characters", "field Purse", "no longer saved")
	})
}

func TestSmallerWorldMovesNoOfflineCharacterUnasked(t *testing.T) {
	t.Parallel()
	cfg, game := settings(t), build(withGold{1})
	play(t, cfg, game, "Gold", 1, false)
	cfg.World.Width = 20000 // which still holds her
	startBuild(t, cfg, game).Stop()
	cfg.World.Width = 6000
	for _, cfg.Store.Fresh = range []bool{true, false} {
		wantRefusedBuild(t, cfg, game, "20000 x 24000", "6000 x 24000", "1 offline characters", "--resize")
	}
	for _, cfg.Store.Resize = range []bool{true, false} {
		startBuild(t, cfg, game).Stop()
	}
}

func TestAnotherSeedIsRefusedUntilFresh(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	start(t, cfg).Stop()
	cfg.World.Seed = 7
	wantNoStart(t, cfg, "world.seed = 1, not 7")
	cfg.Store.Fresh = true
	start(t, cfg)
}

func TestTimersKeepTheirTimeWhenTheTickChanges(t *testing.T) {
	t.Parallel()
	type sleeper struct {
		Wakes   region.Timer `mesh:"saved"`
		Minutes int64        `mesh:"all"`
	}
	game := build(sleeper{}, func(g *region.Game, heroes *region.Kind[sleeper]) {
		heroes.Each(g.Phase("sleep"), func(c *region.Ctx, s *sleeper) {
			if !s.Wakes.Started() {
				s.Wakes.Start(c, g.Ticks(time.Hour))
			}
			s.Minutes = int64((time.Duration(s.Wakes.Remaining(c)) * g.World().Period).Round(5*time.Minute) / time.Minute)
		})
	})
	cfg := settings(t)
	exchange(t, cfg, "released", `{"format":1,"game":"yard","fields":{"Wakes":360000}}`)
	s := startBuild(t, cfg, game)
	s.guest("online")
	s.guest("offline").logout()
	s.Stop()
	// Twice, since the record of format 1 does not say which tick it counts.
	cfg.World.Tick *= 2
	startBuild(t, cfg, game).Stop()
	cfg.World.Tick *= 2
	s = startBuild(t, cfg, game)
	for _, name := range []string{"online", "offline", "released"} {
		s.guest(name).Do(func(r *client.Replica) {
			if got := r.Self().Int("Minutes"); got != 60 {
				t.Errorf("the %s player's hour has become %d minutes", name, got)
			}
		})
	}
}

func TestNodeThatDiffersOnlyInRewindIsRefused(t *testing.T) {
	f := newFleet(t)
	game := func(rewind bool) func(*region.Game) error {
		return func(g *region.Game) error {
			region.NewKind[withGold](g, "hero", region.KindOptions{Rewind: rewind}).Avatar(region.AvatarHooks[withGold]{})
			return nil
		}
	}
	running, cfg := startBuild(t, f.settings("a"), game(false)), f.settings("b")
	cfg.Cluster.FailureTimeout = time.Second
	wantRefusedBuild(t, cfg, game(true), `KindOptions of "hero"`, "Rewind")
	running.wantNodes("a")
}
