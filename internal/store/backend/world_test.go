package backend

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

// takeWorld begins a generation, as a node does that finds nobody running the world.
func (b *backend) takeWorld() store.WorldLease {
	b.t.Helper()
	old, _, err := b.ReadMembership(b.t.Context())
	must(b.t, err)
	lease := store.WorldLease{Generation: max(old.Generation+1, uint64(time.Now().UnixMicro())), Token: fmt.Sprint(rand.Uint64())}
	must(b.t, b.SwapMembership(b.t.Context(), old, store.Membership{WorldLease: lease}))
	return lease
}

// claimWorld is takeWorld with a check of the checkpoint.
func (b *backend) claimWorld(want string) store.WorldLease {
	b.t.Helper()
	lease := b.takeWorld()
	data, err := b.LoadCheckpoint(b.t.Context(), lease)
	must(b.t, err)
	if string(data) != want || (data == nil) != (want == "") {
		b.t.Fatalf("the checkpoint is %.40q (%d bytes), want %.40q (%d bytes)", data, len(data), want, len(want))
	}
	return lease
}

func (b *backend) wantCheckpoint(lease store.WorldLease, tick uint64, data string, want error) {
	b.t.Helper()
	if err := b.SaveCheckpoint(b.t.Context(), lease, tick, []byte(data)); !errors.Is(err, want) {
		b.t.Fatalf("saving %.40q: got %v, want %v", data, err, want)
	}
}

func (b *backend) wantRenewWorld(lease store.WorldLease, want error) {
	b.t.Helper()
	if err := b.RenewLease(b.t.Context(), lease, testTTL); !errors.Is(err, want) {
		b.t.Fatalf("renewing the world: got %v, want %v", err, want)
	}
}

func noise(size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return string(data)
}

func TestHazardDelayedCheckpointIsRefused(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		lease := b.claimWorld("")
		for _, tick := range []uint64{9, 10, 1<<53 + 1, math.MaxUint64} {
			b.wantCheckpoint(lease, tick, "new", nil)
			b.wantCheckpoint(lease, tick, "new", nil)
			b.wantRenewWorld(lease, nil)
			b.wantCheckpoint(lease, tick-1, "old", store.ErrStale)
		}
		// A new lease may start a new world, at a lower tick.
		b.wantCheckpoint(b.claimWorld("new"), 0, "fresh", nil)
		b.claimWorld("fresh")
	})
}

func TestOvertakenWorldLeaseChangesNothing(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		old := b.claimWorld("")
		b.wantCheckpoint(old, 1, "one", nil)
		lease := b.claimWorld("one")
		for _, stale := range []store.WorldLease{old, {}, {Generation: lease.Generation, Token: "twin"}} {
			b.wantCheckpoint(stale, 99, "late", store.ErrStale)
			b.wantRenewWorld(stale, store.ErrStale)
		}
		b.wantRenewWorld(lease, nil)
		b.claimWorld("one")
	})
}

func TestMembershipChangesOnlyFromWhatWasRead(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		empty, live, err := b.ReadMembership(t.Context())
		if must(t, err); live || empty.Generation != 0 {
			t.Fatalf("a new store has %+v, live: %v", empty, live)
		}
		first, rival := record(5, "a", "one"), record(5, "b", "one")
		must(t, b.SwapMembership(t.Context(), empty, first))
		if err := b.SwapMembership(t.Context(), empty, rival); !errors.Is(err, store.ErrStale) {
			t.Errorf("a second change of the same membership gave %v", err)
		}
		b.wantRenewWorld(rival.WorldLease, store.ErrStale)
		for _, c := range []struct {
			ttl, wait time.Duration
			live      bool
		}{{testTTL, testTTL / 2, true}, {testTTL, 2 * testTTL, false}, {testTTL, 0, true}, {0, 0, false}} {
			must(t, b.RenewLease(t.Context(), first.WorldLease, c.ttl))
			b.advance(c.wait)
			if got, live, err := b.ReadMembership(t.Context()); err != nil || got.WorldLease != first.WorldLease || string(got.Data) != "one" || live != c.live {
				t.Errorf("%v after a renewal for %v the store has %+v, live: %v (%v)", c.wait, c.ttl, got, live, err)
			}
		}
	})
}

func TestWorldLeaseSurvivesExpiryAndAWipe(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		lease := b.claimWorld("")
		b.advance(2 * testTTL)
		b.wantRenewWorld(lease, nil)
		b.wipe()
		b.wantCheckpoint(lease, 5, "after", nil)
		b.wantRenewWorld(lease, nil)
		lease = b.claimWorld("after")

		b.wipe()
		b.claimWorld("")
		b.wantCheckpoint(lease, 6, "late", store.ErrStale)
	})
}

func TestCancelledCheckpointKeepsTheLastOne(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		lease := b.claimWorld("")
		b.wantCheckpoint(lease, 1, "kept", nil)
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		if err := b.SaveCheckpoint(ctx, lease, 2, []byte("cancelled")); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
		b.claimWorld("kept")
	})
}

func TestDamagedIndexGivesALeaseAndIsKept(t *testing.T) {
	flipped := envelope.Seal([]byte("world"))
	flipped[3] ^= 1
	for _, record := range [][]byte{flipped, {}} {
		onBothStores(t, func(t *testing.T, b *backend) {
			b.setCheckpoint(record)
			var lease store.WorldLease
			for range 2 {
				lease = b.takeWorld()
				if _, err := b.LoadCheckpoint(t.Context(), lease); !errors.Is(err, store.ErrUnreadable) {
					t.Fatalf("got %v", err)
				}
			}
			b.wantCheckpoint(lease, 0, "fresh", nil)
			b.claimWorld("fresh")
		})
	}
}

func TestDamagedIndexIsReadFromItsCopy(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		lease := b.claimWorld("")
		b.wantCheckpoint(lease, 1, "one", nil)
		b.wantCheckpoint(lease, 2, "two", nil)
		b.setCheckpoint([]byte("rubbish"))
		b.claimWorld("two")
		b.wantCheckpoint(b.claimWorld("two"), 3, "three", nil)
		b.claimWorld("three")
	})
}

func TestIndexIsRefusedWithoutItsChunks(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		ctx, lease, large := t.Context(), b.claimWorld(""), noise(2<<20)
		must(t, errors.Join(b.PutChunk(ctx, "a", []byte(large)), b.PutChunk(ctx, "b", nil)))
		must(t, b.SaveCheckpoint(ctx, lease, 1, []byte("whole"), "a", "b"))
		b.advance(2 * testTTL)
		must(t, b.DeleteChunks(ctx, []string{"b", "never"}))
		if err := b.SaveCheckpoint(ctx, lease, 2, []byte("half"), "a", "b"); !errors.Is(err, store.ErrIncomplete) {
			t.Errorf("got %v", err)
		}
		b.claimWorld("whole")
		if _, err := b.ReadChunk(ctx, "b"); !errors.Is(err, store.ErrUnreadable) {
			t.Errorf("a deleted chunk gave %v", err)
		}
		data, err := b.ReadChunk(ctx, "a")
		must(t, err)
		if names, err := b.ListChunks(ctx); err != nil || !slices.Equal(names, []string{"a"}) || string(data) != large {
			t.Errorf("the store has %q (%v), and %d bytes in the first", names, err, len(data))
		}
	})
}

// A failover can come between any two commands.
func TestRedisCommitsNoChunkThatItHasLost(t *testing.T) {
	b := redisBackend(t, redistest.Start(t).URL)
	if err := b.Store.(*redisStore).commit(t.Context(), b.claimWorld(""), 1, []byte("half"), []string{"lost"}); !errors.Is(err, store.ErrIncomplete) {
		t.Fatalf("got %v", err)
	}
	b.claimWorld("")
}

func TestFullRedisKeepsTheLastCheckpoint(t *testing.T) {
	b := redisBackend(t, redistest.Start(t, "--maxmemory", "8mb").URL)
	lease := b.claimWorld("")
	b.wantCheckpoint(lease, 1, "kept", nil)
	if err := b.PutChunk(t.Context(), "large", []byte(noise(10<<20))); err == nil || !strings.Contains(err.Error(), "raise its maxmemory") {
		t.Fatalf("got %v", err)
	}
	client := b.Store.(*redisStore).single.client
	if keys, err := client.Keys(t.Context(), "*large*").Result(); err != nil || len(keys) != 0 {
		t.Fatalf("got %q, %v", keys, err)
	}
	must(t, client.ConfigSet(t.Context(), "maxmemory", "0").Err())
	b.claimWorld("kept")
}

func TestCheckpointFileIsDurableAndLeavesNoDrafts(t *testing.T) {
	dir := t.TempDir()
	b := fileBackend(t, dir)
	old := b.claimWorld("")
	b.wantCheckpoint(old, 7, "kept", nil)
	must(t, b.Close())
	if err := b.SaveCheckpoint(t.Context(), old, 8, []byte("late")); err == nil {
		t.Fatal("a closed store took a checkpoint")
	}
	must(t, os.WriteFile(filepath.Join(dir, checkpointName+draftSuffix), bytes.Repeat([]byte("cut short"), 99), 0o600))

	b = fileBackend(t, dir)
	lease := b.claimWorld("kept")
	b.wantCheckpoint(lease, 8, "next", nil)
	b.claimWorld("next")
	if entries, err := os.ReadDir(dir); err != nil || len(entries) != 2 {
		t.Fatalf("got %v, %v, want the database and the checkpoint", entries, err)
	}
}

func TestLoginsAndRenewalsDoNotWaitForTheCheckpointFile(t *testing.T) {
	b := fileBackend(t, t.TempDir())
	world := b.claimWorld("")
	writing := &b.Store.(*fileStore).world.writing
	writing.Lock()
	defer writing.Unlock()
	lease, _ := b.login("ann", "a")
	b.wantSave(lease, 1, "hero", nil)
	b.wantRenewWorld(world, nil)
}
