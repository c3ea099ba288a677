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
		if record, saved := string(b.record("ann")), s.single.client.HGet(ctx, s.checkpointKey(), "0").Val(); !strings.Contains(record, "has the sword") ||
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
	other.Expect(ownStamps(loser)[0])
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
	old := store.Stamp{Writer: 7, Micros: ownStamps(s)[0].Micros - uint64((24*time.Hour + time.Minute).Microseconds())}
	must(t, s.single.client.HSet(ctx, s.home().historyKey(), "writer:7", old.Micros).Err())
	must(t, s.SetLabel(ctx, Label{World: "avalon"}))
	if s.single.client.HExists(ctx, s.home().historyKey(), "writer:7").Val() {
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
			must(t, s.(*redisStore).single.client.ACLSetUser(t.Context(), "default", "-@dangerous", acl).Err())
			if acl == "-info" {
				b, s = sharedBackend(t, master.URL)
			}
			waitUntil(t, "the replica is known", func() bool { return s.Verify(t.Context()) == nil && s.(*redisStore).single.replicas() == 1 })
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

func TestAStreamThatGoesBackIsAppendedAgainOrNotReplayed(t *testing.T) {
	t.Parallel()
	server, ctx := redistest.Start(t, "--appendfsync", "always"), t.Context()
	o := Options{Folder: t.TempDir(), Redis: server.URL, Prefix: "test:", Log: slog.New(slog.DiscardHandler)}
	b, kept := openBackend(t, o), [][]byte{entryOf(2), entryOf(3), entryOf(4), entryOf(5)}
	b.appendEntries(1, 1)
	restore := server.Backup()
	for n := range 3 {
		must(t, store.AppendKept(ctx, b, testStream, 2, kept[:n+1]))
	}

	restore()
	if err := store.AppendKept(ctx, b, testStream, 3, kept[1:]); !errors.Is(err, store.ErrLost) {
		t.Errorf("a gap that cannot be filled gave %v", err)
	}
	must(t, store.AppendKept(ctx, b, testStream, 2, kept))
	b.wantSealed(1, 5, nil)

	// The writer is gone, but has stored a character that rests on the lost entries.
	restore()
	other := openBackend(t, o)
	for _, stamp := range ownStamps(b.Store.(Shared)) {
		if stamp.Writer&streamBit != 0 {
			other.Store.(Shared).Expect(stamp)
		}
	}
	other.wantSave(store.Lease{Name: "ann", Fence: 1}, 1, "has the sword", nil)
	withCharacter := server.Backup()
	o.Fresh = true // there is no checkpoint
	openBackend(t, o).wantSealed(1, 1, store.ErrUnreadable)

	// Only a survivor knows of them, so it stops the others.
	withCharacter()
	other.wantSealed(1, 0, store.ErrLost)
	_, err := Open(ctx, o)
	wantRefusal(t, err, "has gone back")
}

func TestRowsThatGoBackOrVanishAreNotRead(t *testing.T) {
	t.Parallel()
	server, ctx := redistest.Start(t, "--appendfsync", "always"), t.Context()
	b := redisBackend(t, server.URL)
	b.wantUpdate(1, nil, rowsOf("a=1"), true)
	older := server.Backup()
	b.wantUpdate(1, rowsOf("a=1"), rowsOf("a=2"), true)
	written := func() string {
		return server.Client().InfoMap(ctx, "persistence").Item("Persistence", "aof_current_size")
	}
	before := written()
	if b.wantUpdate(1, rowsOf("a=1"), rowsOf("a=3"), false); written() != before {
		t.Error("a failed expectation was written to the disk")
	}
	must(t, server.Client().Del(ctx, "test:rows:1").Err())
	for range 2 {
		if _, err := b.ReadRows(ctx, 1, "a"); !errors.Is(err, store.ErrLost) {
			t.Errorf("got %v", err)
		}
		older()
	}
}

func TestRowsThatAFailoverWouldUndoAreNotRead(t *testing.T) {
	t.Parallel()
	master, ctx := redistest.Start(t), t.Context()
	replica := master.StartReplica()
	writer, reader := redisBackend(t, master.URL), redisBackend(t, master.URL)
	replica.Pause()
	_, err := writer.UpdateRows(ctx, 1, nil, rowsOf("a=1"))
	wantRefusal(t, err, "no replica")
	_, err = reader.ReadRows(ctx, 1, "a")
	wantRefusal(t, err, "no replica")
	replica.Resume()
	waitUntil(t, "the row is read", func() bool {
		values, err := reader.ReadRows(ctx, 1, "a")
		return err == nil && string(values[0]) == "1"
	})
}

func TestAStampVouchesForOthersOnlyOnceTheyWereFound(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendfsync", "always")
	_, watcher := sharedBackend(t, server.URL)
	write := func() {
		b, s := sharedBackend(t, server.URL)
		b.wantUpdate(0, nil, nil, true)
		watcher.Expect(ownStamps(s)[0])
	}
	for range 2 * fewStamps {
		write()
	}
	must(t, watcher.Verify(t.Context()))
	if left := watcher.(*redisStore).stamps.expected(0); strings.Count(left, "=") != 1 {
		t.Errorf("the stamps are %s", left)
	}
	restore := server.Backup()
	write()
	restore()
	for range 2 * fewStamps {
		write()
	}
	if err := watcher.Verify(t.Context()); !errors.Is(err, store.ErrLost) {
		t.Errorf("got %v", err)
	}
}

func ownStamps(s store.Stamps) []store.Stamp {
	all, _ := s.StampsSince(0)
	return all
}
