package backend

import (
	"bytes"
	"crypto/rand"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

func sharedBackend(t *testing.T, url string) (*backend, Shared) {
	s, err := openRedis(t.Context(), url, "test:", slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { _ = s.Close() })
	return &backend{Store: s, t: t}, s
}

func record(generation uint64, token, data string) store.Membership {
	return store.Membership{WorldLease: store.WorldLease{Generation: generation, Token: token}, Data: []byte(data)}
}

func TestResentChangeOfMembershipSucceeds(t *testing.T) {
	t.Parallel()
	_, s := sharedBackend(t, redistest.Start(t).URL)
	for range 2 {
		must(t, s.SwapMembership(t.Context(), store.Membership{}, record(5, "a", "one")))
	}
}

func TestEndedGenerationCanWriteNothing(t *testing.T) {
	t.Parallel()
	all, s := sharedBackend(t, redistest.Start(t).URL)
	ctx, old, next := t.Context(), record(5, "a", "old"), record(6, "b", "next")
	must(t, s.SwapMembership(ctx, store.Membership{}, old))
	zombie := &backend{Store: s.Under(old.WorldLease).(Store), t: t}
	lease, _ := zombie.login("ann", "resume")
	zombie.wantSave(lease, 1, "kept", nil)
	must(t, s.SaveCheckpoint(ctx, old.WorldLease, 100, []byte("world")))

	must(t, s.SwapMembership(ctx, old, next))
	_, _, claimed := zombie.Claim(ctx, store.Claim{Name: "bob", TTL: time.Hour})
	_, saved := zombie.Save(ctx, []store.Write{{Lease: lease, Seq: 2, Data: []byte("late")}})
	_, renewed := zombie.Renew(ctx, []store.Renewal{{Lease: lease, ResumeHash: "other"}}, time.Hour)
	for what, err := range map[string]error{"claim": claimed, "save": saved, "renewal": renewed, "release": zombie.Release(ctx, lease)} {
		if err == nil || !strings.Contains(err.Error(), "gone on without this process") {
			t.Errorf("a %s of the old generation gave %v", what, err)
		}
	}
	if err := s.SaveCheckpoint(ctx, old.WorldLease, 200, []byte("late")); !errors.Is(err, store.ErrStale) {
		t.Errorf("a checkpoint of the old generation gave %v", err)
	}
	if _, err := s.LoadCheckpoint(ctx, old.WorldLease); !errors.Is(err, store.ErrStale) {
		t.Errorf("loading in the old generation gave %v", err)
	}
	if data, err := s.LoadCheckpoint(ctx, next.WorldLease); err != nil || string(data) != "world" {
		t.Errorf("the new generation loads %q (%v)", data, err)
	}
	must(t, s.SaveCheckpoint(ctx, next.WorldLease, 90, []byte("its ticks start again")))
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
		_, err := b.Save(t.Context(), []store.Write{{Lease: lease, Seq: 1, Data: []byte("sword")}})
		return err
	}
	g.Replica.Pause()
	if err := save(); err == nil || !strings.Contains(err.Error(), "no replica") {
		t.Errorf("a save that a failover would undo gave %v", err)
	}
	g.Replica.Resume()
	waitUntil(t, "the replica has caught up", func() bool { return save() == nil })
}
