package backend

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"
)

func tryFolder(t *testing.T, dir string) error {
	s, err := Open(t.Context(), Options{Folder: dir, Log: slog.New(slog.DiscardHandler)})
	if err == nil {
		must(t, s.Close())
	}
	return err
}

func copyOf(t *testing.T, dir string) string {
	copied := t.TempDir()
	must(t, os.CopyFS(copied, os.DirFS(dir)))
	return copied
}

func TestCrashAtAnyStepLeavesAFolderThatOpens(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows lets nobody copy a database that is in use")
	}
	dir := t.TempDir()
	b, crashes := fileBackend(t, dir), map[string]string{}
	crash := func(when string) { crashes[when] = copyOf(t, dir) }
	crash("before the first claim")
	world := b.claimWorld("")
	ann, _ := b.login("ann", "a")
	crash("before the first checkpoint")
	for tick := range uint64(3) {
		before, _ := os.ReadFile(filepath.Join(dir, checkpointName))
		b.wantCheckpoint(world, tick, fmt.Sprint("world ", tick), nil)
		crash(fmt.Sprint("after rename ", tick))

		early := copyOf(t, dir)
		path := filepath.Join(early, checkpointName)
		if must(t, os.Rename(path, path+draftSuffix)); before != nil {
			must(t, os.WriteFile(path, before, 0o600))
		}
		crashes[fmt.Sprint("before rename ", tick)] = early
		if tick == 0 {
			continue // so that two checkpoints come in a row
		}

		b.wantSave(ann, tick, "hero", nil)
		crash(fmt.Sprint("after save ", tick))
		behind := copyOf(t, dir)
		must(t, os.WriteFile(filepath.Join(behind, checkpointName), before, 0o600))
		if err := tryFolder(t, behind); err == nil || !strings.Contains(err.Error(), "different moments") {
			t.Errorf("a character with the checkpoint just before its own gave %v", err)
		}
	}
	for when, dir := range crashes {
		if err := tryFolder(t, dir); err != nil {
			t.Fatalf("%s: %v", when, err)
		}
		// The next start may crash too.
		next := fileBackend(t, dir)
		if _, err := next.LoadCheckpoint(t.Context(), next.takeWorld()); err != nil || tryFolder(t, copyOf(t, dir)) != nil {
			t.Errorf("%s and again after the claim: the folder is refused", when)
		}
	}
}

func TestFolderThatAnEarlierReleaseHasRunOnOpens(t *testing.T) {
	dir := t.TempDir()
	b := fileBackend(t, dir)
	world := b.claimWorld("")
	b.wantCheckpoint(world, 1, "one", nil)
	other := copyOfCheckpoint(t, dir)
	b.wantCheckpoint(world, 2, "two", nil)
	b.login("ann", "a")
	// It claims the world and replaces the checkpoint, and knows of no pairing.
	must(t, b.Store.(*fileStore).db.Update(func(tx *bolt.Tx) error { _, err := tx.Bucket(worldBucket).NextSequence(); return err }))
	b.setCheckpoint(other)
	must(t, b.Close())
	must(t, tryFolder(t, dir))
}

func copyOfCheckpoint(t *testing.T, dir string) []byte {
	record, err := os.ReadFile(filepath.Join(dir, checkpointName))
	must(t, err)
	return record
}
