package store

import (
	"bytes"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster"
	"github.com/worldmesh/worldmesh/internal/redistest"
)

func sharedBackend(t *testing.T, url string) (*backend, Shared) {
	s, err := OpenRedis(t.Context(), url, "test:", slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return &backend{Store: s, t: t}, s.(Shared)
}

func record(generation uint64, token, data string) cluster.Record {
	return cluster.Record{Lease: cluster.Lease{Generation: generation, Token: token}, Data: []byte(data)}
}

func TestRollChangesOnlyFromWhatWasRead(t *testing.T) {
	t.Parallel()
	_, s := sharedBackend(t, redistest.Start(t).URL)
	empty, live, err := s.ReadRoll(t.Context())
	if must(t, err); live || empty.Generation != 0 {
		t.Fatalf("a new store has %+v, live: %v", empty, live)
	}
	first, rival := record(5, "a", "one"), record(5, "b", "one")
	must(t, s.SwapRoll(t.Context(), empty, first))
	must(t, s.SwapRoll(t.Context(), empty, first)) // as when go-redis sends it again
	if err := s.SwapRoll(t.Context(), empty, rival); !errors.Is(err, cluster.ErrOutdated) {
		t.Errorf("a second change of the same roll gave %v", err)
	}
	if err := s.RenewLease(t.Context(), rival.Lease, time.Hour); !errors.Is(err, cluster.ErrOutdated) {
		t.Errorf("renewing the same generation with another token gave %v", err)
	}
	for _, ttl := range []time.Duration{time.Hour, 0} {
		must(t, s.RenewLease(t.Context(), first.Lease, ttl))
		if got, live, err := s.ReadRoll(t.Context()); err != nil || got.Lease != first.Lease || string(got.Data) != "one" || live != (ttl > 0) {
			t.Errorf("after a renewal for %v the store has %+v, live: %v (%v)", ttl, got, live, err)
		}
	}
}

func TestEndedEraCanWriteNothing(t *testing.T) {
	t.Parallel()
	all, s := sharedBackend(t, redistest.Start(t).URL)
	ctx, old, next := t.Context(), record(5, "a", "old"), record(6, "b", "next")
	must(t, s.SwapRoll(ctx, cluster.Record{}, old))
	zombie := &backend{Store: s.Under(LeaseOf(old.Lease)), t: t}
	lease, _ := zombie.login("ann", "resume")
	zombie.wantSave(lease, 1, "kept", nil)
	must(t, s.SaveCheckpoint(ctx, LeaseOf(old.Lease), 100, []byte("world")))

	must(t, s.SwapRoll(ctx, old, next))
	_, _, claimed := zombie.Claim(ctx, Claim{Name: "bob", TTL: time.Hour})
	_, saved := zombie.Save(ctx, []Write{{Lease: lease, Seq: 2, Data: []byte("late")}})
	_, renewed := zombie.Renew(ctx, []Renewal{{Lease: lease, ResumeHash: "other"}}, time.Hour)
	for what, err := range map[string]error{"claim": claimed, "save": saved, "renewal": renewed, "release": zombie.Release(ctx, lease)} {
		if err == nil || !strings.Contains(err.Error(), "gone on without this process") {
			t.Errorf("a %s of the old era gave %v", what, err)
		}
	}
	if err := s.SaveCheckpoint(ctx, LeaseOf(old.Lease), 200, []byte("late")); !errors.Is(err, ErrStale) {
		t.Errorf("a checkpoint of the old era gave %v", err)
	}
	if _, err := s.LoadCheckpoint(ctx, LeaseOf(old.Lease)); !errors.Is(err, ErrStale) {
		t.Errorf("loading in the old era gave %v", err)
	}
	if data, err := s.LoadCheckpoint(ctx, LeaseOf(next.Lease)); err != nil || string(data) != "world" {
		t.Errorf("the new era loads %q (%v)", data, err)
	}
	must(t, s.SaveCheckpoint(ctx, LeaseOf(next.Lease), 90, []byte("its ticks start again")))
	all.wantResume("ann", "resume", "again", nil)
	all.wantCharacter("ann", "kept")
}

func TestNodesShareASecret(t *testing.T) {
	t.Parallel()
	url := redistest.Start(t).URL
	secret := func(name string) []byte {
		_, s := sharedBackend(t, url)
		value, err := s.OfferSecret(t.Context(), name, []byte(rand.Text()+rand.Text()))
		must(t, err)
		return value
	}
	if first := secret("cluster"); !bytes.Equal(first, secret("cluster")) || bytes.Equal(first, secret("login")) {
		t.Error("want one secret for each name")
	}
}

func TestSaveCountsOnlyOnceAReplicaHasIt(t *testing.T) {
	t.Parallel()
	g := redistest.StartGroup(t, redistest.Passwords{})
	b, _ := sharedBackend(t, g.URL)
	lease, _ := b.login("ann", "a")
	save := func() error {
		_, err := b.Save(t.Context(), []Write{{Lease: lease, Seq: 1, Data: []byte("sword")}})
		return err
	}
	g.Replica.Pause()
	if err := save(); err == nil || !strings.Contains(err.Error(), "no replica") {
		t.Errorf("a save that a failover would undo gave %v", err)
	}
	g.Replica.Resume()
	waitUntil(t, "the replica has caught up", func() bool { return save() == nil })
}
