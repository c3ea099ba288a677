package backend

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/store"
)

const soundPlayers = 60

func heroOf(i int) (name, record string) {
	return fmt.Sprint("player", i), fmt.Sprint(i, strings.Repeat(" sword", 30))
}

// soundStore has enough characters for a tree of two levels.
func soundStore(t *testing.T) (b *backend, path string) {
	dir := t.TempDir()
	b = fileBackend(t, dir)
	var writes []store.Write
	for i := range soundPlayers {
		name, record := heroOf(i)
		writes = append(writes, store.Write{Lease: store.Lease{Name: name, Fence: 1}, Seq: 1, Data: []byte(record)})
	}
	// A store that is in use has free pages. bbolt notices a page that is too long when it comes to one of those.
	b.wantSave(store.Lease{Name: "hoarder", Fence: 1}, 1, strings.Repeat("x", 1<<17), nil)
	_, err := b.Save(t.Context(), writes)
	must(t, err)
	b.wantSave(store.Lease{Name: "hoarder", Fence: 1}, 2, "", nil)
	for range 2 { // as bbolt takes a damaged head for a torn write, and goes back by one
		_, err := b.Save(t.Context(), writes)
		must(t, err)
	}
	return b, filepath.Join(dir, fileName)
}

// wantNoneHidden logs everyone in and saves them, which rewrites every page, and logs them in again. It
// accepts a character that is refused, but none that has changed or seems never to have been.
func wantNoneHidden(t *testing.T, damage string, s *fileStore) (refused int) {
	t.Helper()
	s.db.NoSync = true
	for i := range 2 * soundPlayers {
		name, want := heroOf(i % soundPlayers)
		lease, got, err := s.Claim(t.Context(), store.Claim{Name: name, TTL: testTTL})
		switch {
		case err != nil:
			refused++
		case string(got) != want:
			t.Errorf("%s: %s has become %q", damage, name, got)
		case i < soundPlayers:
			_, _ = s.Save(t.Context(), []store.Write{{Lease: lease, Seq: 1, Data: got}}) // the second login shows the outcome
		}
	}
	return refused
}

func TestStartReadsNoCharactersAndDamagedOnesStopTheStore(t *testing.T) {
	b, path := soundStore(t)
	pageSize := b.Store.(*fileStore).db.Info().PageSize
	b.wantCheckpoint(b.claimWorld(""), 1, "world", nil)
	must(t, b.Close())
	content, err := os.ReadFile(path)
	must(t, err)
	name, record := heroOf(9) // the last in order, since the start looks whether there is a first
	for page := range slices.Chunk(content, pageSize) {
		if bytes.Contains(page, []byte(name+"\x01\x00"+record)) {
			clear(page)
		}
	}
	must(t, os.WriteFile(path, content, 0o600))

	s, err := Open(t.Context(), Options{Folder: filepath.Dir(path), Log: slog.New(slog.DiscardHandler)})
	must(t, err)
	_, _, err = s.Claim(t.Context(), store.Claim{Name: name, TTL: testTTL})
	if !errors.Is(err, errDamagedFile) || !strings.Contains(err.Error(), path) || !strings.Contains(err.Error(), "backup") {
		t.Errorf("the login gave %v", err)
	}
	_, _, err = s.Claim(t.Context(), store.Claim{Name: "player0", TTL: testTTL})
	if verdict := s.Verify(t.Context()); !errors.Is(err, store.ErrLost) || !errors.Is(verdict, store.ErrLost) {
		t.Errorf("the next login gave %v, and the check %v", err, verdict)
	}
	must(t, s.Close())
	if after, _ := os.ReadFile(path); !bytes.Equal(after, content) {
		t.Error("the damaged file was written to")
	}
}

func TestHiddenCharacterIsNotTakenForNew(t *testing.T) {
	b := fileBackend(t, t.TempDir())
	lease, _ := b.login("ann", "a")
	b.wantSave(lease, 1, "hero", nil)
	b.login("ann", "b")
	must(t, b.Store.(*fileStore).db.Update(func(tx *bolt.Tx) error { return tx.Bucket(characterBucket).Delete([]byte("ann")) }))
	for range 2 {
		b.wantResume("ann", "", "c", store.ErrUnreadable)
	}
}

func TestRefusedWriteSparesThoseThatShareItsCommit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := fileBackend(t, t.TempDir())
		s, names := b.Store.(*fileStore), []string{"ann", strings.Repeat("x", bolt.MaxKeySize+1), "bob"}
		s.writer <- struct{}{} // as during a sync
		var logins sync.WaitGroup
		for i, name := range names {
			logins.Go(func() {
				if _, _, err := s.Claim(t.Context(), store.Claim{Name: name, TTL: testTTL}); (err != nil) != (i == 1) {
					t.Errorf("login %d gave %v", i, err)
				}
			})
		}
		synctest.Wait()
		<-s.writer
		logins.Wait()
	})
}

func TestDamageToAnyPageIsRefusedOrHarmless(t *testing.T) {
	b, path := soundStore(t)
	pageSize := b.Store.(*fileStore).db.Info().PageSize
	must(t, b.Close())
	sound, err := os.ReadFile(path)
	must(t, err)
	noise, refused := rand.NewChaCha8([32]byte{}), 0
	const header = 16
	for kind, spoil := range map[string]func(page []byte){
		"zeros":                func(page []byte) { clear(page) },
		"noise":                func(page []byte) { _, _ = noise.Read(page) },
		"noise after its head": func(page []byte) { _, _ = noise.Read(page[header:]) },
		"zeros after its head": func(page []byte) { clear(page[header:]) },
		"a wild offset":        func(page []byte) { page[header+7] = 0x7f },
		"a shorter name":       func(page []byte) { page[header+8]-- },
		"an endless page":      func(page []byte) { page[header-1] = 0x7f },
		"an entry fewer":       func(page []byte) { page[10]-- },
		"an entry more":        func(page []byte) { page[10]++ },
		"a wild size":          func(page []byte) { page[header+14] ^= 0x80 },
	} {
		for page := range (len(bytes.TrimRight(sound, "\x00")) + pageSize - 1) / pageSize {
			if bytes.Count(sound[page*pageSize:][:pageSize], []byte("x")) == pageSize {
				continue // free
			}
			noise.Seed([32]byte{byte(page)})
			damage, damaged := fmt.Sprintf("%s in page %d", kind, page), bytes.Clone(sound)
			spoil(damaged[page*pageSize:][:pageSize])
			path := filepath.Join(t.TempDir(), fileName)
			must(t, os.WriteFile(path, damaged, 0o600))
			s, err := openFile(filepath.Dir(path))
			if err == nil {
				refused += wantNoneHidden(t, damage, s)
				must(t, s.Close())
				continue
			}
			refused++
			if after, _ := os.ReadFile(path); !errors.Is(err, errDamagedFile) || !bytes.Equal(after, damaged) {
				t.Errorf("%s gave %v, or the file was changed", damage, err)
			}
		}
	}
	if refused == 0 {
		t.Error("no damage was noticed")
	}
}

func TestDamageWhileTheStoreIsOpenIsAnError(t *testing.T) {
	b, path := soundStore(t)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	pageSize := b.Store.(*fileStore).db.Info().PageSize
	_, err = file.WriteAt(make([]byte, 64*pageSize), int64(2*pageSize))
	must(t, errors.Join(err, file.Close()))
	_, _, claimErr := b.Claim(t.Context(), store.Claim{Name: "player1", TTL: testTTL})
	_, saveErr := b.Save(t.Context(), []store.Write{{Lease: store.Lease{Name: "player1", Fence: 1}, Seq: 2}})
	if !errors.Is(claimErr, errDamagedFile) || !errors.Is(saveErr, errDamagedFile) {
		t.Errorf("got %v and %v", claimErr, saveErr)
	}
}

func TestSoundFileOpensAsItGrowsAndShrinks(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(1, 2))
	for round := range 12 {
		b := fileBackend(t, dir) // which fails the test if the file is refused
		b.Store.(*fileStore).db.NoSync = true
		if round%3 == 2 {
			b.advance(2 * testTTL) // so that all sessions are swept
		}
		var writes []store.Write
		var renewals []store.Renewal
		for range 1 << round {
			lease := store.Lease{Name: fmt.Sprint("player", random.IntN(1000)), Fence: 1}
			writes = append(writes, store.Write{Lease: lease, Data: make([]byte, random.IntN(1<<random.IntN(15)))})
			renewals = append(renewals, store.Renewal{Lease: lease})
		}
		_, saveErr := b.Save(t.Context(), writes)
		_, renewErr := b.Renew(t.Context(), renewals[:random.IntN(len(renewals))], testTTL)
		must(t, errors.Join(saveErr, renewErr, b.Close()))
	}
	fileBackend(t, dir)
}
