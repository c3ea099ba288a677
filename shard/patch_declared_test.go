package shard_test

import (
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/region"
)

func TestDeclaredRenameKeepsTheGoldBothWays(t *testing.T) {
	type forward struct {
		Coins int64 `mesh:"all,saved,was=Gold"`
	}
	type back struct {
		Gold int64 `mesh:"all,saved,was=Coins"`
	}
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		play(t, cfg, build(withGold{5000}), "Gold", 5000, false)
		play(t, cfg, build(forward{}), "Coins", 5000, true)
		wantRefusedBuild(t, cfg, build(withGold{}), "field Coins")
		play(t, cfg, build(back{}), "Gold", 5000, false)
	})
}

func TestOfflineCharacterKeepsItsClassThroughEditsOfTheList(t *testing.T) {
	t.Parallel()
	type bare struct {
		Class uint8 `mesh:"all,saved"`
	}
	type listed struct {
		Class uint8 `mesh:"all,saved,list=classes"`
	}
	with := func(classes ...string) func(*region.Game) error {
		return build(listed{}, func(g *region.Game, _ *region.Kind[listed]) { g.List("classes", classes...) })
	}
	cfg := settings(t)
	play(t, cfg, build(bare{1}), "Class", 1, false)
	wantRefusedBuild(t, cfg, with("knight"), `entry number 2 of the list "classes"`)
	startBuild(t, cfg, with("knight", "wizard")).Stop()
	wantRefusedBuild(t, cfg, with("knight", "thief"), `"ann"`, `"wizard"`)
	startBuild(t, cfg, with("bard", "knight", "wizard")).Stop()
	play(t, cfg, with("bard", "monk", "knight", "wizard"), "Class", 3, false)
}

func TestUnchangedBuildStartsWithoutReadingTheCharacters(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	play(t, cfg, build(withGold{1}), "Gold", 1, false)
	drop := func(_ *region.Game, heroes *region.Kind[withCoins]) { heroes.DropFields("Gold") }
	for _, want := range []int{1, 0} {
		s := startBuild(t, cfg, build(withCoins{}, drop))
		if s.Stop(); len(s.Log.With("every stored character")) != want {
			t.Errorf("the characters were not read %d times: %q", want, s.Log.With(""))
		}
	}
}

func TestNodeHoldsTheWorldThroughALongTrialOfCharacters(t *testing.T) {
	cfg := newFleet(t).settings("a")
	play(t, cfg, build(withGold{1}), "Gold", 1, false)
	cfg.Cluster.FailureTimeout = 500 * time.Millisecond
	db := openStore(t, cfg)
	defer func() { must(t, db.Close()) }()
	var once sync.Once
	startBuild(t, cfg, build(withGold{}, func(_ *region.Game, heroes *region.Kind[withGold]) {
		heroes.Migrate(func(map[string]any) error {
			once.Do(func() {
				time.Sleep(2 * cfg.Cluster.FailureTimeout)
				for ctx, live := bounded(t), false; !live && !t.Failed(); time.Sleep(10 * time.Millisecond) {
					var err error
					if _, live, err = db.ReadMembership(ctx); err != nil {
						t.Errorf("the lease has run out, so another node would take the world: %v", err)
					}
				}
			})
			return nil
		})
	}))
}
