package shard_test

import (
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/transport/client"
)

// away is across a border from home.
var away = vec{X: 300, Y: 600}

func TestDroppedClientResumesUnnoticed(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		ann, watcher := s.guest("ann"), s.guest("watcher")
		watcher.sees(ann)
		ann.count(1, 3)
		// The goal is not saved, so only the very same avatar gets there.
		ann.order("walk", away, 0)
		ann.count(4, 4)
		ann.Close()
		s.awaitPlayers(2, 1)
		watcher.seesAt(ann, away)

		back := s.resume(ann)
		back.sees(watcher)
		back.count(5, 6)
		back.wantCharacter(away, 6)
		watcher.until("the watcher is up to date", func(r *client.Replica) bool { return r.Entity(ann.id).Int("Count") == 6 })
		watcher.wantHistory(ann, 1)
		if n := len(back.hears("greeting", 0)); n > 0 {
			t.Errorf("the join hook ran %d more times", n)
		}
	})
}

func TestResumeTokenWorksOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		first := s.guest("ann")
		second := s.resume(first)
		s.refuses(client.Options{Resume: first.ResumeToken()}, client.CodeSessionEnded, "log in again")
		second.count(1, 1)

		third := s.resume(second)
		third.logout()
		s.refuses(client.Options{Resume: third.ResumeToken()}, client.CodeSessionEnded, "log in again")
		s.refuses(client.Options{Resume: "?"}, client.CodeDenied, "not a resume token")
		s.wantAvatars(0)
	})
}

func TestAvatarIsSavedAndGoneAfterTheGrace(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		cfg.Login.Grace = 100 * time.Millisecond
		s := start(t, cfg)
		ann, watcher := s.guest("ann"), s.guest("watcher")
		watcher.sees(ann)
		ann.walk(away)
		ann.count(1, 3)
		ann.Close()
		watcher.loses(ann)
		watcher.wantHistory(ann, 1, client.ReasonLoggedOut)
		s.wantAvatars(1)
		s.refuses(client.Options{Resume: ann.ResumeToken()}, client.CodeSessionEnded, "log in again")
		s.guest("ann").wantCharacter(away, 3)
	})
}

func TestShutdownSavesAndSessionsOutliveIt(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		connected, dropped := s.guest("connected"), s.guest("dropped")
		connected.walk(away)
		dropped.count(1, 2)
		dropped.Close()
		connected.count(1, 3)
		s.Stop()
		if !connected.endsWith(client.CodeShutdown, "shutting down") {
			t.Error("a client is told not to retry after a shutdown")
		}

		s = start(t, cfg)
		s.resume(connected).wantCharacter(away, 3)
		s.resume(dropped).wantCharacter(home, 2)
		s.wantAvatars(2)
	})
}

func TestLoginRightAfterLogoutLosesNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		watcher := s.guest("watcher")
		for round := range 4 {
			ann := s.guest("ann")
			ann.wantCharacter(home, int64(round))
			watcher.until("the new avatar is seen", func(*client.Replica) bool { return watcher.entered[ann.id] == round+1 })
			ann.count(round+1, round+1)
			ann.logout()
		}
		s.wantAvatars(1)
	})
}

func TestHazardSecondLoginDuringAHandoffLeavesOneAvatar(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		// The avatar is handed off on every tick, and without a grace any close that counted would remove it.
		cfg.World.HandoffMargin, cfg.Login.Grace = 10, 0
		s := start(t, cfg)
		ann, watcher := s.guest("ann"), s.guest("watcher")
		watcher.sees(ann)
		ann.order("pace", vec{X: -40, Y: 500}, 0)
		eventually(t, "the avatar is pacing", func() bool { return s.Metric(`handoffs_total{reason="walked"}`) > 2 })

		const logins = 5
		for n := 1; n <= logins; n++ {
			old := ann
			ann = s.guest("ann")
			if old.endsWith(client.CodeReplaced, "somewhere else") {
				t.Error("the old link is told to retry")
			}
			old.Close()
			ann.count(n, n)
			s.wantAvatars(2)
		}
		ann.walk(away)
		ann.wantCharacter(away, logins)
		watcher.seesAt(ann, away)
		watcher.wantHistory(ann, 1)
		s.awaitPlayers(2, 2)
	})
}

func TestSimultaneousLoginsLeaveOneConnection(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		s := start(t, cfg)
		rivals := make([]*player, 6)
		var logins sync.WaitGroup
		for i := range rivals {
			logins.Go(func() { rivals[i], _ = s.dial(client.Options{Guest: "ann"}) }) // one may be replaced before its welcome
		}
		logins.Wait()
		var open []*player
		eventually(t, "one connection is left", func() bool {
			open = nil
			for _, p := range rivals {
				if p != nil && p.Err() == nil {
					open = append(open, p)
				}
			}
			return len(open) == 1
		})
		open[0].sees(open[0])
		open[0].count(1, 1)
		s.wantAvatars(1)
	})
}
