package backend

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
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
	for range 2 { // as bbolt takes a damaged head for a torn write, and goes back by one
		_, err := b.Save(t.Context(), writes)
		must(t, err)
	}
	return b, filepath.Join(dir, fileName)
}

// wantNoneHidden accepts a character that is refused, but none that has changed or seems never to have been.
func wantNoneHidden(t *testing.T, damage string, s Store) {
	t.Helper()
	db := s.(*fileStore).db
	db.NoSync = true
	must(t, db.Update(func(tx *bolt.Tx) error {
		characters := tx.Bucket(characterBucket)
		for i := range soundPlayers {
			name, want := heroOf(i)
			record := characters.Get([]byte(name))
			if got, err := envelope.Unseal(record); record == nil || err == nil && string(got) != want {
				t.Errorf("%s: %s has become %q", damage, name, got)
			}
			must(t, characters.Put([]byte(name), record)) // so that the commit rewrites every page
		}
		return nil
	}))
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
			noise.Seed([32]byte{byte(page)})
			damage, damaged := fmt.Sprintf("%s in page %d", kind, page), bytes.Clone(sound)
			spoil(damaged[page*pageSize:][:pageSize])
			path := filepath.Join(t.TempDir(), fileName)
			must(t, os.WriteFile(path, damaged, 0o600))
			s, err := OpenFile(filepath.Dir(path))
			if err == nil {
				wantNoneHidden(t, damage, s)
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
