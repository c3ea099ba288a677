package backend

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/store"
)

// pagesOf returns a closed store's file, its page size, and the ids of its pages by type.
func pagesOf(t *testing.T, b *backend) (content []byte, size int, ids map[string][]int) {
	s, ids := b.Store.(*fileStore), map[string][]int{}
	must(t, s.db.View(func(tx *bolt.Tx) error {
		for id := 0; ; id++ {
			info, err := tx.Page(id)
			if info == nil {
				return err
			}
			if ids[info.Type] = append(ids[info.Type], id); info.Type != "free" {
				id += info.OverflowCount
			}
		}
	}))
	size = s.db.Info().PageSize
	must(t, b.Close())
	content, err := os.ReadFile(s.path)
	must(t, err)
	return content, size, ids
}

func openCopy(t *testing.T, content []byte) (*fileStore, error) {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, fileName), content, 0o600))
	s, err := openFile(dir)
	if err == nil {
		t.Cleanup(func() { _ = s.Close() })
	}
	return s, err
}

func TestFreeListThatNamesAPageInUseIsRefusedBeforeAnyWrite(t *testing.T) {
	b, _ := soundStore(t)
	b.wantSave(store.Lease{Name: "long", Fence: 1}, 1, strings.Repeat("y", 1<<14), nil)
	sound, size, ids := pagesOf(t, b)
	inUse := slices.Concat(ids["branch"], ids["leaf"])
	for _, id := range ids["leaf"] {
		if more := int(binary.NativeEndian.Uint32(sound[id*size+12:])); more > 0 {
			inUse = append(inUse, id+more) // the end of a long page
		}
	}
	for _, id := range inUse {
		damaged := bytes.Clone(sound)
		binary.NativeEndian.PutUint64(damaged[ids["freelist"][0]*size+pageHeaderBytes:], uint64(id))
		if _, err := openCopy(t, damaged); !errors.Is(err, errDamagedFile) {
			t.Errorf("with page %d on the list, the start gave %v", id, err)
		}
	}
}

func TestPageThatReachesIntoAnotherIsRefusedBeforeAnyWrite(t *testing.T) {
	b, _ := soundStore(t)
	sound, size, ids := pagesOf(t, b)
	for _, id := range append(ids["branch"], ids["leaf"]...) {
		damaged := bytes.Clone(sound)
		damaged[id*size+12]++
		if _, err := openCopy(t, damaged); !errors.Is(err, errDamagedFile) {
			t.Errorf("with page %d too long, the start gave %v", id, err)
		}
	}
}

func TestLargeFileIsCheckedAfterTheStartAndNoRecordIsSpoiltMeanwhile(t *testing.T) {
	const players = 4 * leavesAtStart
	hero := func(i int) store.Write {
		return store.Write{Lease: store.Lease{Name: fmt.Sprintf("p%05d", i), Fence: 1}, Data: fmt.Appendf(nil, "%01500d", i)}
	}
	b := fileBackend(t, t.TempDir())
	var writes []store.Write
	for i := range players {
		writes = append(writes, hero(i))
	}
	_, err := b.Save(t.Context(), writes)
	must(t, err)
	content, size, _ := pagesOf(t, b)
	victim := hero(players - 100)
	page := bytes.Index(content, victim.Data) / size
	content[page*size+12] += 3

	s, err := openCopy(t, content)
	must(t, err)
	for range 5 { // the first frees the neighbours, and the others would reuse them
		_, _ = s.Save(t.Context(), []store.Write{victim}) // it fails once the check has come that far
	}
	s.health.checking.Wait()
	if err := s.Verify(t.Context()); !errors.Is(err, store.ErrLost) || !errors.Is(err, errDamagedFile) {
		t.Errorf("the check gave %v", err)
	}
	after, err := os.ReadFile(s.path)
	if must(t, err); !bytes.Equal(after[(page+1)*size:][:3*size], content[(page+1)*size:][:3*size]) {
		t.Error("the neighbours were written over")
	}
	must(t, s.Close())
	if again, err := openCopy(t, after); err == nil {
		if again.health.checking.Wait(); again.Verify(t.Context()) == nil {
			t.Error("the next start takes the file for sound")
		}
	}
}

func BenchmarkOpenAMillionCharacters(b *testing.B) {
	dir := b.TempDir()
	s, err := openFile(dir)
	must(b, err)
	s.db.NoSync = true
	batch := make([]store.Entry, 10_000)
	for n := 0; n < 1_000_000; n += len(batch) {
		for i := range batch {
			batch[i] = store.Entry{Key: fmt.Sprintf("player%07d", n+i), Value: make([]byte, 200)}
		}
		must(b, fileRestore{s}.PutCharacters(b.Context(), batch))
	}
	must(b, s.Close())
	for b.Loop() {
		s, err := openFile(dir)
		must(b, err)
		must(b, s.Close())
	}
}
