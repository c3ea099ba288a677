package backend

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

func TestCharacterOutlivesItsSession(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		lease, data := b.login("ann", "a")
		if data != nil {
			t.Fatalf("a new player has the character %q", data)
		}
		b.wantSave(lease, 0, "\x00\xff\r\n", nil)
		must(t, b.Release(t.Context(), lease))
		b.advance(100 * testTTL)
		b.wantCharacter("ann", "\x00\xff\r\n")

		lease, _ = b.login("ann", "b")
		b.wantSave(lease, 0, "", nil)
		if _, data := b.login("ann", "c"); data == nil || len(data) != 0 {
			t.Fatalf("an empty character came back as %#v", data)
		}
	})
}

func TestHazardDelayedSaveIsRefused(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		lease, _ := b.login("ann", "a")
		b.wantSave(lease, 2, "dropped the sword", nil)
		b.wantSave(lease, 1, "has the sword", store.ErrStale)
		b.wantCharacter("ann", "dropped the sword")
	})
}

func TestSeqOrdersWritesOverItsWholeRange(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		lease, _ := b.login("ann", "a")
		for _, seq := range []uint64{9, 10, 1<<53 + 1, math.MaxUint64} {
			b.wantSave(lease, seq, "new", nil)
			b.wantSave(lease, seq, "new", nil)
			b.wantRenew(lease, "a", nil)
			b.wantSave(lease, seq-1, "old", store.ErrStale)
		}
		b.wantCharacter("ann", "new")
	})
}

func TestSecondLoginFencesTheFirst(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		first, _ := b.login("ann", "a")
		b.wantSave(first, 50, "first", nil)
		second, _ := b.login("ann", "b")
		if second.Fence <= first.Fence || second.Holder == first.Holder {
			t.Fatalf("lease %v followed %v", second, first)
		}
		b.wantSave(first, 51, "late", store.ErrStale)
		b.wantSave(second, 1, "second", nil)
		b.wantRenew(first, "a", store.ErrStale)
		b.wantResume("ann", "a", "x", store.ErrNoSession)
		must(t, b.Release(t.Context(), first))
		if _, data := b.wantResume("ann", "b", "c", nil); string(data) != "second" {
			t.Fatalf("resumed with %q", data)
		}
	})
}

func TestLeasesThatWereNeverGrantedAreStale(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		b.wantSave(store.Lease{Name: "ann"}, 1, "no lease", store.ErrStale)
		twin, _ := b.login("ann", "a")
		twin.Holder = "another"
		b.wantSave(twin, 1, "same fence", store.ErrStale)
		b.wantRenew(twin, "b", store.ErrStale)
		must(t, b.Release(t.Context(), twin))
		b.wantResume("ann", "a", "c", nil)
	})
}

func TestAClaimForTheLeaseAloneLeavesTheSession(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		first, _ := b.login("ann", "a")
		second, _, err := b.Claim(t.Context(), store.Claim{Name: "ann", ResumeHash: "b", KeepSession: true, TTL: testTTL})
		must(t, err)
		b.wantSave(first, 1, "late", store.ErrStale)
		b.wantSave(second, 1, "moved", nil)
		b.wantResume("ann", "b", "x", store.ErrNoSession)
		b.wantResume("ann", "a", "c", nil)
	})
}

func TestResumeTokenWorksOnce(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		b.wantResume("ann", "a", "x", store.ErrNoSession)
		lease, _ := b.login("ann", "a")
		b.wantResume("ann", "wrong", "x", store.ErrNoSession)
		b.wantResume("bob", "a", "x", store.ErrNoSession)
		b.wantSave(lease, 1, "undisturbed", nil)

		var wins atomic.Int32
		var racers sync.WaitGroup
		for i := range 8 {
			racers.Go(func() {
				_, _, err := b.Claim(t.Context(), store.Claim{Name: "ann", Presented: "a", ResumeHash: fmt.Sprint(i), TTL: testTTL})
				if err == nil {
					wins.Add(1)
				} else if !errors.Is(err, store.ErrNoSession) {
					t.Error(err)
				}
			})
		}
		racers.Wait()
		if wins.Load() != 1 {
			t.Fatalf("%d resumes succeeded with one token", wins.Load())
		}
		b.wantSave(lease, 2, "replaced", store.ErrStale)
	})
}

func TestSessionExpiresUnlessRenewed(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		ann, _ := b.login("ann", "a")
		bob, _ := b.login("bob", "b")
		cy, _ := b.login("cy", "c")
		b.advance(testTTL * 3 / 4)
		b.wantRenew(ann, "a", nil)
		b.wantRenew(cy, "c", nil)
		b.advance(testTTL * 3 / 4)
		b.wantResume("ann", "a", "a2", nil)
		b.wantResume("bob", "b", "b2", store.ErrNoSession)
		b.advance(testTTL / 2)
		b.wantResume("cy", "c", "c2", store.ErrNoSession)

		b.wantSave(bob, 1, "nobody else has claimed it", nil)
		b.wantRenew(bob, "b", nil)
		b.wantResume("bob", "b", "b2", nil)
		b.advance(2 * testTTL)
		b.wantRenew(bob, "b", store.ErrStale)
	})
}

func TestLateRenewalDoesNotReviveAReleasedSession(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		lease, _ := b.login("ann", "a")
		must(t, b.Release(t.Context(), lease))
		must(t, b.Release(t.Context(), lease))
		b.wantSave(lease, 1, "last save", nil)
		b.wantRenew(lease, "a", store.ErrStale)
		b.wantResume("ann", "a", "x", store.ErrNoSession)
		lease, _ = b.login("ann", "b")
		b.wantRenew(lease, "b", nil)
		b.wantCharacter("ann", "last save")
	})
}

func TestLiveHoldersRefillAnEmptiedStore(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		replaced, _ := b.login("ann", "old")
		ann, _ := b.login("ann", "a")
		bob, _ := b.login("bob", "b")
		b.wipe()
		b.wantRenew(replaced, "old", nil)
		b.wantSave(ann, 7, "kept", nil)
		b.wantSave(replaced, 8, "late", store.ErrStale)
		b.wantResume("ann", "old", "x", store.ErrNoSession)
		b.wantCharacter("ann", "kept")
		b.wantRenew(bob, "b", nil)
		b.wantResume("bob", "b", "b2", nil)
	})
}

func TestBatchesAnswerForEachItem(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		stale, _ := b.login("ann", "old")
		live, _ := b.login("ann", "a")
		var writes []store.Write
		var renewals []store.Renewal
		var want []error
		for i := range 2*pipelineLength + 3 {
			lease, result := live, error(nil)
			if i%7 == 3 {
				lease, result = stale, store.ErrStale
			}
			writes = append(writes, store.Write{Lease: lease, Seq: uint64(i), Data: fmt.Append(nil, i)})
			renewals = append(renewals, store.Renewal{Lease: lease, ResumeHash: "a"})
			want = append(want, result)
		}
		for _, size := range []int{0, len(want)} {
			saved, err := b.Save(t.Context(), writes[:size])
			must(t, err)
			renewed, err := b.Renew(t.Context(), renewals[:size], testTTL)
			must(t, err)
			if len(saved) != size || len(renewed) != size {
				t.Fatalf("%d and %d results for %d items", len(saved), len(renewed), size)
			}
			for i := range size {
				if !errors.Is(saved[i], want[i]) || !errors.Is(renewed[i], want[i]) {
					t.Fatalf("item %d: save %v, renewal %v, want %v", i, saved[i], renewed[i], want[i])
				}
			}
		}
		b.wantCharacter("ann", fmt.Sprint(len(want)-1))
	})
}

func TestNamesStayApart(t *testing.T) {
	names := []string{"a", "A", "a b", "a+b", "a%20b", "a:b", "session:a", "../a", "*", "{a}", "a\r\nb", "a\x00", "é", "e\u0301", "勇者"}
	onBothStores(t, func(_ *testing.T, b *backend) {
		for _, name := range names {
			lease, _ := b.login(name, "hash of "+name)
			b.wantSave(lease, 1, name, nil)
		}
		for _, name := range names {
			b.wantResume(name, "hash of "+name, "next", nil)
			b.wantCharacter(name, name)
		}
	})
}

func TestUnreadableCharacterIsNeverOverwritten(t *testing.T) {
	flipped := envelope.Seal([]byte("hero"))
	flipped[3] ^= 1
	cases := []struct {
		name, remedy string
		record       []byte
	}{
		{"flipped", "backup", flipped},
		{"empty", "backup", []byte{}},
		{"newer", "upgrade", withVersion(envelope.Format+1, "hero")},
	}
	onBothStores(t, func(t *testing.T, b *backend) {
		for _, c := range cases {
			earlier, _ := b.login(c.name, "a")
			b.setRecord(c.name, c.record)
			for range 2 {
				lease, _, err := b.Claim(t.Context(), store.Claim{Name: c.name, ResumeHash: "b", TTL: testTTL})
				if !errors.Is(err, store.ErrUnreadable) || lease != (store.Lease{}) ||
					!strings.Contains(err.Error(), `"`+c.name+`"`) || !strings.Contains(err.Error(), c.remedy) {
					t.Fatalf("%s: got %v, %v", c.name, lease, err)
				}
			}
			b.wantSave(earlier, 1, "blank", store.ErrStale)
			b.wantResume(c.name, "b", "c", store.ErrNoSession)
			if got := b.record(c.name); !bytes.Equal(got, c.record) {
				t.Fatalf("%s: the record became %q", c.name, got)
			}
			b.setRecord(c.name, envelope.Seal([]byte("restored")))
			b.wantCharacter(c.name, "restored")
		}
	})
}

func TestDamagedLeaseAffectsOnePlayer(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		ann, _ := b.login("ann", "a")
		bob, _ := b.login("bob", "b")
		b.damageLease("ann")
		results, err := b.Save(t.Context(), []store.Write{{Lease: ann}, {Lease: bob}})
		if err != nil || !errors.Is(results[0], store.ErrStale) || results[1] != nil {
			t.Fatalf("got %v, %v", results, err)
		}
		b.wantResume("ann", "a", "x", store.ErrUnreadable)
	})
}

func TestCallsThatCannotWorkReturnErrors(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		lease, _ := b.login("ann", "a")
		_, _, noName := b.Claim(t.Context(), store.Claim{TTL: testTTL})
		_, _, noTTL := b.Claim(t.Context(), store.Claim{Name: "ann"})
		_, noRenewalTTL := b.Renew(t.Context(), []store.Renewal{{Lease: lease}}, 0)
		if noName == nil || noTTL == nil || noRenewalTTL == nil {
			t.Fatalf("got %v; %v; %v", noName, noTTL, noRenewalTTL)
		}
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := b.Save(cancelled, []store.Write{{Lease: lease}}); !errors.Is(err, context.Canceled) {
			t.Fatalf("a cancelled save returned %v", err)
		}
		b.wantRenew(lease, "a", nil)

		must(t, b.Ping(t.Context()))
		must(t, b.Close())
		if _, err := b.Save(t.Context(), []store.Write{{Lease: lease}}); err == nil || b.Ping(t.Context()) == nil {
			t.Fatal("a closed store still answers")
		}
	})
}

func withVersion(version uint16, data string) []byte {
	record := append(binary.LittleEndian.AppendUint16(nil, version), data...)
	return binary.LittleEndian.AppendUint64(record, xxhash.Sum64(record))
}
