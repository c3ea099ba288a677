package backend

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/store"
)

func TestFileIsPrivateExclusiveAndDurable(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "data")
	b := fileBackend(t, dir)
	info, err := os.Stat(dir)
	must(t, err)
	if runtime.GOOS != "windows" && info.Mode().Perm() != 0o700 {
		t.Errorf("the folder has mode %v", info.Mode())
	}
	if _, err := openFile(dir); err == nil || !strings.Contains(err.Error(), "in use by another process") {
		t.Fatalf("a second open returned %v", err)
	}
	lease, _ := b.login("ann", "a")
	b.wantSave(lease, 2, "hero", nil)
	must(t, b.Close())

	b = fileBackend(t, dir)
	b.wantSave(lease, 1, "late", store.ErrStale)
	b.wantResume("ann", "a", "b", nil)
	b.wantCharacter("ann", "hero")
}

func TestForeignFileIsRefusedAndKept(t *testing.T) {
	path := filepath.Join(t.TempDir(), fileName)
	content := bytes.Repeat([]byte("not a database\n"), 2000)
	must(t, os.WriteFile(path, content, 0o600))
	if _, err := openFile(filepath.Dir(path)); err == nil || !strings.Contains(err.Error(), path) {
		t.Fatalf("got %v", err)
	}
	if after, _ := os.ReadFile(path); !bytes.Equal(after, content) {
		t.Fatal("the file was changed")
	}
}

func TestTruncatedFileIsRefused(t *testing.T) {
	dir := t.TempDir()
	b := fileBackend(t, dir)
	lease, _ := b.login("ann", "a")
	b.wantSave(lease, 1, strings.Repeat("x", 1<<20), nil)
	must(t, b.Close())
	for _, size := range []int64{1 << 19, 16384, 8192, 4096, 100, 0} {
		must(t, os.Truncate(filepath.Join(dir, fileName), size))
		if _, err := openFile(dir); err == nil || !strings.Contains(err.Error(), "backup") {
			t.Fatalf("at %d bytes: got %v", size, err)
		}
	}
}

func TestFileBatchIsAllOrNothing(t *testing.T) {
	b := fileBackend(t, t.TempDir())
	lease, _ := b.login("ann", "a")
	b.wantSave(lease, 1, "before", nil)
	unstorable := store.Lease{Name: strings.Repeat("x", bolt.MaxKeySize+1), Fence: 1}
	if _, err := b.Save(t.Context(), []store.Write{{Lease: lease, Seq: 2, Data: []byte("after")}, {Lease: unstorable}}); err == nil {
		t.Fatal("the batch was accepted")
	}
	b.wantCharacter("ann", "before")
}

func TestFileSweepsExpiredSessions(t *testing.T) {
	b := fileBackend(t, t.TempDir())
	for i := range 5 {
		b.login(fmt.Sprint("gone", i), "x")
	}
	b.advance(testTTL / 2)
	lease, _ := b.login("ann", "a")
	b.advance(testTTL * 3 / 4)
	b.wantSave(lease, 1, "hero", nil)
	must(t, b.Store.(*fileStore).db.View(func(tx *bolt.Tx) error {
		if left := tx.Bucket(sessionBucket).Stats().KeyN; left != 1 {
			t.Errorf("%d sessions are left, want 1", left)
		}
		return nil
	}))
	b.wantResume("ann", "a", "b", nil)
}
