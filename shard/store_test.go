package shard_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/store/backend"
	"github.com/worldmesh/worldmesh/transport/client"
)

// takeWorld takes the lease of a world that nobody runs, and loads its checkpoint.
func takeWorld(t *testing.T, db store.Store) (store.WorldLease, []byte) {
	old, _, err := db.ReadMembership(bounded(t))
	lease := store.WorldLease{Generation: old.Generation + 1, Token: "operator"}
	must(t, errors.Join(err, db.SwapMembership(bounded(t), old, store.Membership{WorldLease: lease})))
	data, err := db.LoadCheckpoint(bounded(t), lease)
	must(t, err)
	found, err := checkpoint.Find(bounded(t), db, data)
	must(t, err)
	return lease, found.Data
}

func openStore(t *testing.T, cfg config.Config) backend.Store {
	t.Helper()
	db, err := backend.Open(bounded(t), backend.Options{
		Folder: cfg.Store.Data, Redis: cfg.Store.Redis, Prefix: cfg.Store.Prefix + ":", AllowUnsafeRedis: true, Fresh: true, Log: slog.New(slog.DiscardHandler),
	})
	must(t, err)
	return db
}

// exchange returns a player's record, and replaces it unless replacement is empty. It ends the
// player's lease, and needs an embedded store to itself.
func exchange(t *testing.T, cfg config.Config, name, replacement string) string {
	t.Helper()
	ctx, db := bounded(t), openStore(t, cfg)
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
			if len(s.Log.With(`cannot be read; it is left as it is" player=`+name)) != 1 {
				t.Errorf("the log does not name %s once", name)
			}
		}
		s.guest("sound").wantCharacter(away, 5)
		s.wantAvatars(1)
		if n := s.Refusals("unreadable"); n != float64(len(records)) {
			t.Errorf("counted %v refusals, want %d", n, len(records))
		}
		s.Stop()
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

// A claim whose answer was lost leaves the server with a lease that the store refuses.
func TestRefusedLeaseIsClaimedAgain(t *testing.T) {
	t.Parallel()
	cfg := settings(t)
	cfg.Store.Redis = redistest.Start(t).URL
	s := start(t, cfg)
	ann := s.guest("ann")
	exchange(t, cfg, "ann", "")
	ann.walk(away)
	ann.count(1, 3)
	ann.logout()
	if s.Refusals("stale_write") == 0 {
		t.Error("no save was refused")
	}
	s.guest("ann").wantCharacter(away, 3)
	s.wantAvatars(1)
}

func TestPlayGoesOnWhileTheStoreIsAway(t *testing.T) {
	t.Parallel()
	redis, cfg := redistest.Start(t), settings(t)
	cfg.Store.Redis = redis.URL
	s := start(t, cfg)
	ann, bob := s.guest("ann"), s.guest("bob")
	ready := func() bool { status, _ := s.Get("/readyz"); return status == http.StatusOK }

	redis.Stop()
	ann.walk(away)
	bob.seesAt(ann, away)
	eventually(t, "a checkpoint has failed", func() bool { return s.Metric(`store_errors_total{operation="checkpoint"}`) > 0 })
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
	eventually(t, "saving works again", func() bool { return len(s.Log.With("saving checkpoints works again")) > 0 && ready() })
	s.guest("ann").wantCharacter(away, 3)
	s.resume(bob).count(1, 1)
	s.wantAvatars(2)
}
