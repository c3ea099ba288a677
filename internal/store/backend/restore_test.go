package backend

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

func withBothOptions(t *testing.T, test func(t *testing.T, o Options)) {
	log := slog.New(slog.DiscardHandler)
	t.Run("file", func(t *testing.T) { test(t, Options{Folder: t.TempDir(), Log: log}) })
	t.Run("redis", func(t *testing.T) {
		test(t, Options{Folder: t.TempDir(), Redis: redistest.Start(t).URL, Prefix: "test:", AllowUnsafeRedis: true, Log: log})
	})
}

func openBackend(t *testing.T, o Options) *backend {
	t.Helper()
	s, err := Open(t.Context(), o)
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return &backend{Store: s, t: t}
}

// playedOn returns a store that a server is running on.
func playedOn(t *testing.T, o Options) (*backend, store.WorldLease) {
	b := openBackend(t, o)
	world := b.claimWorld("")
	ann, _ := b.login("ann", "a")
	b.wantSave(ann, 1, "old hero", nil)
	must(t, errors.Join(b.PutChunk(t.Context(), "old", nil), b.ReplaceEntry(t.Context(), store.Entry{Key: "account:ann", Value: []byte("old")})))
	b.wantUpdate(2, nil, rowsOf("old=1"), true)
	b.wantCheckpoint(world, 9, "old world", nil)
	b.wantRenewWorld(world, nil)
	return b, world
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want %q", err, text)
	}
}

func TestRestoreReplacesAWholeWorldOrLeavesNoneThatStarts(t *testing.T) {
	withBothOptions(t, func(t *testing.T, o Options) {
		const leaseTime = 100 * time.Millisecond
		ctx := t.Context()
		b, world := playedOn(t, o)
		_, err := BeginRestore(ctx, o, true, leaseTime)
		wantRefusal(t, err, "running server")
		must(t, errors.Join(b.RenewLease(ctx, world, 0), b.Close()))
		_, err = BeginRestore(ctx, o, false, leaseTime)
		wantRefusal(t, err, "--replace")
		b = openBackend(t, o)
		b.wantCharacter("ann", "old hero")
		b.claimWorld("old world")
		must(t, b.Close())

		interrupted, err := BeginRestore(ctx, o, true, leaseTime)
		must(t, err)
		must(t, errors.Join(interrupted.PutCharacters(ctx, []store.Entry{{Key: "half", Value: []byte("hero")}}), interrupted.Close()))
		anyway := o
		anyway.AcceptLoss, anyway.Fresh = true, true
		_, err = Open(ctx, anyway)
		wantRefusal(t, err, "was interrupted")
		_, err = OpenReader(ctx, o)
		wantRefusal(t, err, "was interrupted")

		r, err := BeginRestore(ctx, o, false, leaseTime)
		must(t, err)
		rows := make([]store.Row, 130)
		for i := range rows {
			rows[i] = store.Row{Key: fmt.Sprintf("row%03d", i), Value: []byte("new")}
		}
		must(t, errors.Join(r.PutRows(ctx, 2, rows[:128]), r.PutRows(ctx, 63, rows[128:])))
		entries := map[string]string{"accounts": "1", "account:bob": "b", "id:1": "bob", "quarantine:1:state": "s"}
		for key, value := range entries {
			must(t, r.PutEntries(ctx, []store.Entry{{Key: key, Value: []byte(value)}}))
		}
		must(t, errors.Join(r.PutCharacters(ctx, []store.Entry{{Key: "bob", Value: []byte("hero")}, {Key: "damaged"}}), r.PutChunk(ctx, "new", nil),
			r.Finish(ctx, Restored{Label: Label{World: "avalon"}, Tick: 1, Index: []byte("new world"), Chunks: []string{"new"}}), r.Close()))

		b = openBackend(t, o)
		b.claimWorld("new world")
		for name, want := range map[string]string{"bob": "hero", "ann": "", "half": ""} {
			b.wantCharacter(name, want)
		}
		b.wantResume("damaged", "", "d", store.ErrUnreadable)
		var restored []store.Row
		must(t, store.EachRow(ctx, b, func(_ store.Partition, some []store.Row) error { restored = append(restored, some...); return nil }))
		if !reflect.DeepEqual(restored, rows) {
			t.Errorf("the rows are %q", restored)
		}
		got := map[string]string{}
		must(t, b.EachEntry(ctx, func(all []store.Entry) error {
			for _, e := range all {
				got[e.Key] = string(e.Value)
			}
			return nil
		}))
		chunks, _ := b.ListChunks(ctx)
		if label, err := b.Label(ctx); err != nil || label.World != "avalon" || len(chunks) != 1 || !maps.Equal(got, entries) {
			t.Errorf("the store has the label %+v (%v), the chunks %q and the entries %q", label, err, chunks, got)
		}
	})
}

func TestRestoreFencesACutOffServerAndSparesOtherWorlds(t *testing.T) {
	o := Options{Redis: redistest.Start(t).URL, Prefix: "test:", AllowUnsafeRedis: true, Log: slog.New(slog.DiscardHandler)}
	var others []*backend
	for _, prefix := range []string{"test:eu:", "test:world:", "test:id:", "test:rows:", "tests:"} {
		o := o
		o.Prefix = prefix
		b, _ := playedOn(t, o)
		others = append(others, b)
	}
	cutOff, world := playedOn(t, o)
	must(t, cutOff.RenewLease(t.Context(), world, 0))
	r, err := BeginRestore(t.Context(), o, true, time.Second)
	must(t, err)
	defer func() { must(t, r.Close()) }()
	if err := cutOff.SaveCheckpoint(t.Context(), world, 10, []byte("late")); err == nil || !errors.Is(cutOff.Verify(t.Context()), store.ErrLost) {
		t.Errorf("the server from before goes on: %v", err)
	}
	must(t, r.Finish(t.Context(), Restored{Index: []byte("new world")}))
	for _, b := range others {
		b.wantCharacter("ann", "old hero")
		b.claimWorld("old world")
		b.wantScan(2, "", "", 9, "old=1")
		if values, err := b.ReadEntries(t.Context(), "account:ann"); err != nil || values[0] == nil {
			t.Errorf("%s has lost an account: %v", b.Place(), err)
		}
	}
}
