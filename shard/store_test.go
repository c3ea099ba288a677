package shard_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/config"
	"github.com/worldmesh/worldmesh/internal/redistest"
	"github.com/worldmesh/worldmesh/shard/internal/store"
	"github.com/worldmesh/worldmesh/transport/client"
)

// exchange returns a player's record, and replaces it unless replacement is empty. It needs the
// store to itself.
func exchange(t *testing.T, cfg config.Config, name, replacement string) string {
	t.Helper()
	ctx := bounded(t)
	open := func() (store.Store, error) { return store.OpenFile(cfg.Store.Data) }
	if cfg.Store.Redis != "" {
		open = func() (store.Store, error) {
			return store.OpenRedis(ctx, cfg.Store.Redis, cfg.Store.Prefix+":", slog.New(slog.DiscardHandler))
		}
	}
	db, err := open()
	must(t, err)
	defer func() { must(t, db.Close()) }()
	lease, record, err := db.Claim(ctx, store.Claim{Name: name, TTL: time.Second})
	must(t, err)
	if replacement != "" {
		results, err := db.Save(ctx, []store.Write{{Lease: lease, Seq: 1, Data: []byte(replacement)}})
		must(t, err)
		must(t, results[0])
	}
	return string(record)
}

func TestHazardUnreadableCharacterIsRefusedAndLeftAlone(t *testing.T) {
	onBothStores(t, func(t *testing.T, cfg config.Config) {
		at := func(x string) string {
			return fmt.Sprintf(`{"format":1,"game":"yard","version":0,"pos":[%s,600,0],"yaw":0,"fields":{"Count":5}}`, x)
		}
		records := map[string]string{"nan": at("NaN"), "infinite": at("-1e999"), "huge": at("1e38"), "cut": at("300")[:40]}
		for name, record := range records {
			exchange(t, cfg, name, record)
		}
		exchange(t, cfg, "sound", at("300"))

		s := start(t, cfg)
		for name := range records {
			if s.refuses(client.Options{Guest: name}, client.CodeUnreadable, "ask the operator") {
				t.Errorf("%s is told to retry", name)
			}
			if len(s.log.with(`cannot be read; it is left as it is" player=`+name)) != 1 {
				t.Errorf("the log does not name %s once", name)
			}
		}
		s.guest("sound").wantCharacter(away, 5)
		s.wantAvatars(1)
		if n := s.refusals("unreadable"); n != float64(len(records)) {
			t.Errorf("counted %v refusals, want %d", n, len(records))
		}
		s.stop()
		for name, record := range records {
			if now := exchange(t, cfg, name, ""); now != record {
				t.Errorf("the record of %s has become %s", name, now)
			}
		}
	})
}

func TestOnlyChangedCharactersAreWritten(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	s := start(t, cfg)
	ann := s.guest("ann")
	eventually(t, "the new character is saved", func() bool { return s.saves() == 1 })
	s.passTicks(client.Tick(2500 * time.Millisecond / cfg.World.Tick))
	if n := s.saves(); n != 1 {
		t.Errorf("an idle character was written %v times", n)
	}
	ann.count(1, 1)
	eventually(t, "the change is saved", func() bool { return s.saves() == 2 })
}

// twoServers returns two processes' worth of one game on one Redis.
func twoServers(t *testing.T, ttl time.Duration) (first, second *server) {
	url := redistest.Start(t).URL
	one := func() *server {
		cfg := settings(t)
		cfg.Store.Redis, cfg.Login.Grace, cfg.Login.SessionTTL = url, ttl, ttl
		return start(t, cfg)
	}
	return one(), one()
}

func TestSecondProcessTakesAPlayerOver(t *testing.T) {
	t.Parallel()
	// The first process learns of it from a refused save, or else from a refused renewal.
	for name, ttl := range map[string]time.Duration{"busy": time.Hour, "idle": 3 * time.Second} {
		t.Run(name, func(t *testing.T) {
			first, second := twoServers(t, ttl)
			old := first.guest("ann")
			eventually(t, "the new character is saved", func() bool { return first.saves() == 1 })
			old.count(1, 1)
			eventually(t, "the change is saved", func() bool { return first.saves() == 2 })

			ann := second.guest("ann")
			ann.wantCharacter(home, 1)
			if name == "busy" {
				old.sendCounts(2, 2)
			}
			if old.endsWith(client.CodeReplaced, "somewhere else") {
				t.Error("the old link is told to retry")
			}
			first.wantAvatars(0)
			ann.walk(away)
			ann.logout()
			first.guest("ann").wantCharacter(away, 1)
		})
	}
}

func TestPlayerWhoReturnsFromAnotherProcessBringsTheirProgress(t *testing.T) {
	t.Parallel()
	first, second := twoServers(t, time.Hour)
	// The avatar waits, unchanged, so the first process has no reason to ask the store about it.
	first.guest("ann").Close()
	eventually(t, "the new character is saved", func() bool { return first.saves() == 1 })

	ann := second.guest("ann")
	ann.walk(away)
	ann.count(1, 3)
	ann.logout()
	first.guest("ann").wantCharacter(away, 3)
	first.wantAvatars(1)
}

func TestPlayGoesOnWhileTheStoreIsAway(t *testing.T) {
	t.Parallel()
	redis, cfg := redistest.Start(t), settings(t)
	cfg.Store.Redis = redis.URL
	s := start(t, cfg)
	ann, bob := s.guest("ann"), s.guest("bob")
	ready := func() bool { status, _ := s.get("/readyz"); return status == http.StatusOK }

	redis.Stop()
	ann.walk(away)
	bob.seesAt(ann, away)
	eventually(t, "a save has failed", func() bool { return s.metric(`store_errors_total{operation="save"}`) > 0 })
	if !s.refuses(client.Options{Guest: "cat"}, client.CodeUnavailable, "try again") {
		t.Error("a client is told not to retry")
	}
	s.refuses(client.Options{Guest: "ann"}, client.CodeUnavailable, "try again")
	if ready() {
		t.Error("the server says that it is ready")
	}
	ann.count(1, 3)
	loggedOut := make(chan error, 1)
	go func(ctx context.Context) { loggedOut <- ann.Logout(ctx) }(bounded(t))
	bob.loses(ann)

	redis.Restart()
	if err := <-loggedOut; err != nil {
		wantClosed(t, err, client.CodeUnavailable, "yet to take the character")
	}
	eventually(t, "saving works again", func() bool { return len(s.log.with("saving characters works again")) > 0 && ready() })
	s.guest("ann").wantCharacter(away, 3)
	s.resume(bob).count(1, 1)
	s.wantAvatars(2)
}
