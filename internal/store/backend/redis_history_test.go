package backend

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

func TestNothingIsReadOrWrittenAfterALoss(t *testing.T) {
	t.Parallel()
	server, ctx := redistest.Start(t), t.Context()
	b := redisBackend(t, server.URL)
	world := b.claimWorld("")
	ann, _ := b.login("ann", "a")
	b.wantCheckpoint(world, 1, "before", nil)
	b.wantSave(ann, 1, "has the sword", nil)
	restore := server.Backup()
	b.wantSave(ann, 2, "gave it away", nil)
	// Each must notice by itself, as the first to meet the Redis that has gone back.
	for what, call := range map[string]func() error{
		"claim": func() error { _, _, err := b.Claim(ctx, store.Claim{Name: "ann", TTL: testTTL}); return err },
		"save": func() error {
			_, err := b.Save(ctx, []store.Write{{Lease: ann, Seq: 3, Data: []byte("later")}})
			return err
		},
		"checkpoint": func() error { return b.SaveCheckpoint(ctx, world, 2, []byte("after")) },
		"load":       func() error { _, err := b.Store.(Shared).LoadCheckpoint(ctx, world); return err },
		"ping":       func() error { return b.Ping(ctx) },
	} {
		restore()
		if err := call(); !errors.Is(err, store.ErrLost) {
			t.Errorf("a %s gave %v", what, err)
		}
		s := b.Store.(*redisStore)
		if record, saved := string(b.record("ann")), s.client.HGet(ctx, s.checkpointKey(), "0").Val(); !strings.Contains(record, "has the sword") ||
			!strings.Contains(saved, "before") {
			t.Errorf("after a %s the store has %q and %q", what, record, saved)
		}
	}
}

func TestLaterWriteOfAnotherProcessHidesNoLoss(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	first, loser := sharedBackend(t, server.URL)
	second, other := sharedBackend(t, server.URL)
	ann, _ := first.login("ann", "a")
	bob, _ := second.login("bob", "b")
	restore := server.Backup()
	first.wantSave(ann, 1, "gave it away", nil)
	restore()
	second.wantSave(bob, 1, "knows nothing of that", nil)
	other.Expect(loser.Stamp())
	if err := other.Verify(t.Context()); !errors.Is(err, store.ErrLost) {
		t.Fatalf("got %v", err)
	}

	accepted, err := Open(t.Context(), Options{Folder: t.TempDir(), Redis: server.URL, Prefix: "test:", AcceptLoss: true, Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	defer func() { must(t, accepted.Close()) }()
	if err := loser.Verify(t.Context()); !errors.Is(err, store.ErrLost) {
		t.Errorf("a process from before the accepted loss got %v", err)
	}
	must(t, accepted.Verify(t.Context()))
}

func TestStampsOfProcessesLongGoneAreClearedAndNotMissed(t *testing.T) {
	t.Parallel()
	b, shared := sharedBackend(t, redistest.Start(t).URL)
	s, ctx := shared.(*redisStore), t.Context()
	ann, _ := b.login("ann", "a")
	b.wantSave(ann, 1, "hero", nil)
	old := store.Stamp{Writer: 7, Micros: s.Stamp().Micros - uint64((stampLifetime + time.Minute).Microseconds())}
	must(t, s.client.HSet(ctx, s.historyKey(), "writer:7", old.Micros).Err())
	must(t, s.SetLabel(ctx, Label{World: "avalon"}))
	if s.client.HExists(ctx, s.historyKey(), "writer:7").Val() {
		t.Error("the old stamp is still there")
	}
	_, frozen := sharedBackend(t, "redis://"+s.server.addr)
	frozen.Expect(old)
	must(t, errors.Join(frozen.Verify(ctx), s.Verify(ctx)))
}

func TestSaveWaitsForAReplicaOnAPlainURL(t *testing.T) {
	for name, acl := range map[string]string{"with INFO": "+info", "without": "-info"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			master := redistest.Start(t)
			b, s := sharedBackend(t, master.URL)
			replica := master.StartReplica() // one that comes later counts too
			must(t, s.(*redisStore).client.ACLSetUser(t.Context(), "default", "-@dangerous", acl).Err())
			if acl == "-info" {
				b, s = sharedBackend(t, master.URL)
			}
			waitUntil(t, "the replica is known", func() bool { return s.Verify(t.Context()) == nil && s.(*redisStore).hasReplica() })
			ann, _ := b.login("ann", "a")
			replica.Pause()
			if _, err := b.Save(t.Context(), []store.Write{{Lease: ann}}); err == nil || !strings.Contains(err.Error(), "no replica") {
				t.Errorf("a save that a failover would undo gave %v", err)
			}
			replica.Resume()
			waitUntil(t, "a save is confirmed", func() bool { _, err := b.Save(t.Context(), []store.Write{{Lease: ann}}); return err == nil })
		})
	}
}
