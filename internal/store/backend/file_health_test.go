//go:build unix

package backend

import (
	"errors"
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/worldmesh/worldmesh/internal/store"
)

// limit lowers one of the process's limits until undo is called. Its test must not be parallel.
func limit(t *testing.T, resource int, lower func(*syscall.Rlimit)) (undo func()) {
	var old syscall.Rlimit
	must(t, syscall.Getrlimit(resource, &old))
	lowered := old
	lower(&lowered)
	must(t, syscall.Setrlimit(resource, &lowered))
	undo = func() { must(t, syscall.Setrlimit(resource, &old)) }
	t.Cleanup(undo)
	return undo
}

func TestPingFailsWhileTheDiskTakesNoWrites(t *testing.T) {
	// "go test" logs each file that is opened to a file of its own, which the limit would stop too.
	if flag.Lookup("test.testlogfile").Value.String() != "" {
		if out, err := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$").CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
		return
	}
	signal.Ignore(syscall.SIGXFSZ)
	defer signal.Reset(syscall.SIGXFSZ)
	var (
		b     *backend
		world store.WorldLease
		ann   store.Lease
	)
	large := []byte(noise(2 << 20))
	for what, write := range map[string]func() error{
		"checkpoint": func() error { return b.SaveCheckpoint(t.Context(), world, 1, large) },
		"character":  func() error { _, err := b.Save(t.Context(), []store.Write{{Lease: ann, Data: large}}); return err },
	} {
		b = fileBackend(t, t.TempDir())
		world = b.claimWorld("")
		ann, _ = b.login("ann", "a")
		undo := limit(t, syscall.RLIMIT_FSIZE, func(l *syscall.Rlimit) { l.Cur = 1 << 20 })
		failure, ping := write(), b.Ping(t.Context())
		if undo(); failure == nil || ping == nil || !strings.Contains(ping.Error(), "free space") {
			t.Errorf("a %s gave %v, and Ping %v", what, failure, ping)
		}
		must(t, errors.Join(write(), b.Ping(t.Context())))
	}
}

func TestSavingNeedsNoFreeDescriptor(t *testing.T) {
	b := fileBackend(t, t.TempDir())
	world := b.claimWorld("")
	ann, _ := b.login("ann", "a")
	undo := limit(t, syscall.RLIMIT_NOFILE, func(l *syscall.Rlimit) { l.Cur = 128 })
	for tick := range uint64(3) {
		for file, err := os.Open(os.DevNull); err == nil; file, err = os.Open(os.DevNull) {
			t.Cleanup(func() { _ = file.Close() })
		}
		b.wantCheckpoint(world, tick, "world", nil)
		b.wantSave(ann, tick, "hero", nil)
	}

	limit(t, syscall.RLIMIT_NOFILE, func(l *syscall.Rlimit) { l.Cur = 0 })
	err := b.SaveCheckpoint(t.Context(), world, 9, []byte("world"))
	if undo(); err == nil || !strings.Contains(err.Error(), "ulimit -n") || strings.Contains(err.Error(), "permissions") {
		t.Errorf("with no descriptor at all: %v", err)
	}
}

func TestOlderCopyWrittenOverTheOpenFileIsNoticed(t *testing.T) {
	dir := t.TempDir()
	b, path := fileBackend(t, dir), filepath.Join(dir, fileName)
	ann, _ := b.login("ann", "a")
	older, err := os.ReadFile(path)
	must(t, err)
	b.wantSave(ann, 1, "hero", nil)
	must(t, os.WriteFile(path, older, 0o600))
	_, err = b.Save(t.Context(), []store.Write{{Lease: ann, Seq: 2}})
	if !errors.Is(err, store.ErrLost) || !errors.Is(b.Ping(t.Context()), store.ErrLost) {
		t.Errorf("got %v", err)
	}
}
