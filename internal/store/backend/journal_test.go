package backend

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/store"
)

const testStream = "1-a-7"

func entryOf(number uint64) []byte { return fmt.Appendf(nil, "entry %03d", number) }

func (b *backend) appendEntries(first, last uint64) {
	b.t.Helper()
	must(b.t, b.CreateStream(b.t.Context(), testStream))
	for number := first; number <= last; number++ {
		must(b.t, b.AppendStream(b.t.Context(), testStream, number, entryOf(number)))
	}
}

func (b *backend) wantSealed(first, last uint64, want error) {
	b.t.Helper()
	var entries [][]byte
	for number := first; number <= last; number++ {
		entries = append(entries, entryOf(number))
	}
	if got, err := b.SealStream(b.t.Context(), testStream); !errors.Is(err, want) || !slices.EqualFunc(got, entries, bytes.Equal) {
		b.t.Fatalf("sealing gives %q and %v, want entries %d to %d and %v", got, err, first, last, want)
	}
}

func TestASealedOrMissingStreamTakesNothing(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		refused := func(number uint64) {
			t.Helper()
			if err := b.AppendStream(t.Context(), testStream, number, entryOf(number)); !errors.Is(err, store.ErrStale) {
				t.Fatalf("appending gives %v", err)
			}
		}
		refused(1)
		b.wantSealed(1, 0, store.ErrUnreadable)
		b.appendEntries(1, 3)
		b.appendEntries(3, 4) // as after a lost answer
		if b.AppendStream(t.Context(), testStream, 6, entryOf(6)) == nil {
			t.Fatal("a gap was taken")
		}
		b.wantSealed(1, 4, nil)
		must(t, errors.Join(b.CreateStream(t.Context(), testStream), b.TrimStream(t.Context(), testStream, 4)))
		refused(5)
		b.wantSealed(1, 4, nil)
		must(t, errors.Join(b.DeleteStream(t.Context(), testStream), b.DeleteStream(t.Context(), testStream)))
		refused(5)
		b.wantSealed(1, 0, store.ErrUnreadable)
	})
}

func TestTrimmingKeepsWhatIsAskedFor(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		for first := uint64(1); first < 10; first += 3 {
			b.appendEntries(first, first+2)
			must(t, b.TrimStream(t.Context(), testStream, first))
		}
		b.appendEntries(10, 10)
		b.wantSealed(7, 10, nil)
	})
}

func TestOnlyTheWorldsLeaseReadsOrWritesTheIndex(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		old, next := store.Membership{WorldLease: store.WorldLease{Generation: 1, Token: "a"}}, store.Membership{WorldLease: store.WorldLease{Generation: 2, Token: "b"}}
		swap := func(by store.Membership, from, to string, want bool, refusal error) {
			t.Helper()
			if swapped, err := b.SwapJournalIndex(t.Context(), by.WorldLease, []byte(from), []byte(to)); swapped != want || !errors.Is(err, refusal) {
				t.Fatalf("swapping %q for %q: %v, %v", from, to, swapped, err)
			}
		}
		must(t, b.SwapMembership(t.Context(), store.Membership{}, old))
		swap(old, "", "one", true, nil)
		swap(old, "", "two", false, nil)
		must(t, b.SwapMembership(t.Context(), old, next))
		swap(old, "one", "two", false, store.ErrStale)
		if _, err := b.ReadJournalIndex(t.Context(), old.WorldLease); !errors.Is(err, store.ErrStale) {
			t.Errorf("an old lease reads the index: %v", err)
		}
		if index, err := b.ReadJournalIndex(t.Context(), next.WorldLease); string(index) != "one" || err != nil {
			t.Errorf("the index is %q: %v", index, err)
		}
	})
}

// crashedJournal returns a store whose last process wrote three entries, and the file that has them. A character
// was stored after the second.
func crashedJournal(t *testing.T) (b *backend, path string, data []byte) {
	dir := t.TempDir()
	b = fileBackend(t, dir)
	b.appendEntries(1, 2)
	lease, _ := b.login("ann", "")
	b.wantSave(lease, 1, "a sword", nil)
	b.appendEntries(3, 3)
	must(t, b.Close())
	path = streamFiles{filepath.Join(dir, journalFolder), testStream}.path(1)
	data, err := os.ReadFile(path)
	must(t, err)
	return fileBackend(t, dir), path, data
}

func TestATornTailIsPassedOverUnlessACharacterRestsOnIt(t *testing.T) {
	b, path, data := crashedJournal(t)
	each := len(data) / 3
	for size := range data {
		var want error
		if size < 2*each {
			want = store.ErrUnreadable
		}
		// A power cut can leave zeros in place of the end.
		for _, zeros := range []int{0, len(data) - size} {
			must(t, os.WriteFile(path, append(data[:size:size], make([]byte, zeros)...), 0o600))
			b.wantSealed(1, uint64(size/each), want)
		}
	}
}

func TestDamageBeforeTheTailIsNotTakenForOne(t *testing.T) {
	b, path, data := crashedJournal(t)
	for at := range len(data) * 2 / 3 {
		damaged := bytes.Clone(data)
		damaged[at] ^= 0x10
		must(t, os.WriteFile(path, damaged, 0o600))
		b.wantSealed(1, uint64(at/(len(data)/3)), store.ErrUnreadable)
	}
}

func TestAnAppendWritesOverWhatAFailedOneHasLeft(t *testing.T) {
	b := fileBackend(t, t.TempDir())
	b.appendEntries(1, 1)
	stream := b.Store.(*fileStore).journal.streams[testStream]
	_, err := stream.file.WriteAt([]byte("half"), stream.size)
	must(t, err)
	b.appendEntries(2, 3)
	b.wantSealed(1, 3, nil)
}

func TestAJournalThatIsDeletedUnderTheServerStopsIt(t *testing.T) {
	dir := t.TempDir()
	b := fileBackend(t, dir)
	b.appendEntries(1, 1)
	must(t, os.RemoveAll(filepath.Join(dir, journalFolder)))
	if err := b.AppendStream(t.Context(), testStream, 2, entryOf(2)); !errors.Is(err, store.ErrLost) {
		t.Errorf("appending gives %v", err)
	}
}

func TestAStreamThatRedisHasLostPartOfIsRefused(t *testing.T) {
	b := redisBackend(t, redistest.Start(t).URL)
	const last = entriesAtOnce + 2
	b.appendEntries(1, last)
	b.wantSealed(1, last, nil)
	s := b.Store.(*redisStore)
	for _, lost := range []uint64{last, 2} {
		must(t, s.single.client.XDel(t.Context(), s.streamKeys(testStream)[0], fmt.Sprint(lost, "-0")).Err())
		b.wantSealed(1, lost-1, store.ErrUnreadable)
	}
}
