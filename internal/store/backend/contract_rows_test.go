package backend

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/internal/store"
)

// rowsOf reads "key=value", and "key" for a missing row.
func rowsOf(texts ...string) (rows []store.Row) {
	for _, text := range texts {
		row := store.Row{Key: text}
		if key, value, found := strings.Cut(text, "="); found {
			row = store.Row{Key: key, Value: []byte(value)}
		}
		rows = append(rows, row)
	}
	return rows
}

func (b *backend) wantUpdate(p store.Partition, expect, write []store.Row, want bool) {
	b.t.Helper()
	if updated, err := b.UpdateRows(b.t.Context(), p, expect, write); err != nil || updated != want {
		b.t.Fatalf("expecting %q: got %v, %v", expect, updated, err)
	}
}

func (b *backend) wantScan(p store.Partition, prefix, after string, limit int, want ...string) {
	b.t.Helper()
	rows, err := b.ScanRows(b.t.Context(), p, prefix, after, limit)
	if err != nil || fmt.Sprintf("%q", rows) != fmt.Sprintf("%q", rowsOf(want...)) {
		b.t.Fatalf("scanning %q after %q: got %q, %v; want %q", prefix, after, rows, err, want)
	}
}

func TestRowsChangeWhollyOrNotAtAll(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		b.wantScan(3, "", "", 9)
		b.wantUpdate(3, rowsOf("a"), rowsOf("a=1", "b=2"), true)
		b.wantUpdate(3, rowsOf("a=1", "b"), rowsOf("a=9", "c=9"), false)
		b.wantUpdate(3, rowsOf("a=1", "c=1"), rowsOf("a"), false)
		b.wantUpdate(4, rowsOf("a"), rowsOf("a=other"), true)
		b.wantUpdate(3, rowsOf("a=1", "b=2"), rowsOf("a", "c=\x00\xff"), true)
		values, err := b.ReadRows(t.Context(), 3, "a", "b", "c")
		if err != nil || values[0] != nil || string(values[1]) != "2" || string(values[2]) != "\x00\xff" {
			t.Fatalf("read %q, %v", values, err)
		}
		b.wantScan(3, "", "", 9, "b=2", "c=\x00\xff")
		for _, bad := range []string{"a=", "=1", strings.Repeat("k", 1025) + "=1"} {
			if _, err := b.UpdateRows(t.Context(), 3, nil, rowsOf(bad)); err == nil {
				t.Errorf("stored the row %.20q", bad)
			}
		}
	})
}

func TestRowsAreScannedInTheOrderOfTheirBytes(t *testing.T) {
	onBothStores(t, func(_ *testing.T, b *backend) {
		b.wantUpdate(63, nil, rowsOf("b=1", "a\xff\xff=2", "a\xff=3", "a=4", "a\x00=5", "\xff=6", "B=7"), true)
		b.wantScan(63, "a", "", 9, "a=4", "a\x00=5", "a\xff=3", "a\xff\xff=2")
		b.wantScan(63, "a", "a", 2, "a\x00=5", "a\xff=3")
		b.wantScan(63, "a\xff", "B", 9, "a\xff=3", "a\xff\xff=2")
		b.wantScan(63, "\xff", "", 9, "\xff=6")
		b.wantScan(63, "a", "b", 9)
		b.wantScan(63, "", "", 0)
		b.wantScan(62, "", "", 9)
	})
}

func TestRacingUpdatesOfARowLoseNone(t *testing.T) {
	onBothStores(t, func(t *testing.T, b *backend) {
		b.wantUpdate(0, nil, rowsOf("n=0"), true)
		var group sync.WaitGroup
		for range 12 {
			group.Go(func() {
				for n := 0; ; n++ {
					updated, err := b.UpdateRows(t.Context(), 0, rowsOf("n="+strconv.Itoa(n)), rowsOf("n="+strconv.Itoa(n+1)))
					if err != nil || n == 12 {
						t.Error(errors.Join(err, errors.New("an update found no turn")))
					}
					if updated || err != nil || n == 12 {
						return
					}
				}
			})
		}
		group.Wait()
		b.wantScan(0, "", "", 9, "n=12")
	})
}

func TestReadsAndFailedExpectationsWaitForNoCommit(t *testing.T) {
	b := fileBackend(t, t.TempDir())
	s := b.Store.(*fileStore)
	b.wantUpdate(0, nil, rowsOf("a=1"), true)
	before := s.health.committed.Load()
	must(t, s.write(t.Context(), func(tables) error {
		b.wantScan(0, "", "", 9, "a=1")
		b.wantUpdate(0, rowsOf("a=2"), rowsOf("a=3"), false)
		return errUnchanged
	}))
	if s.health.committed.Load() != before {
		t.Fatal("a write that changed nothing was synced")
	}
}
