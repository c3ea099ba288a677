package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/worldmesh/worldmesh/transport/client"
)

// setDiskFull makes the kernel refuse each write of the server to a file, or take them again.
func (s *server) setDiskFull(full bool) {
	var limit unix.Rlimit
	must(s.t, unix.Getrlimit(unix.RLIMIT_FSIZE, &limit))
	if full {
		limit.Cur = 0
	}
	must(s.t, unix.Prlimit(s.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
}

func TestFullDiskKeepsPlayGoingAndTheLastCheckpoint(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_STORE_CHECKPOINT_EVERY=100ms")
	s := sh.serve()
	ann := s.enter(client.Options{Guest: "ann"})

	s.setDiskFull(true)
	s.awaitLog("check the data folder's permissions and free space")
	eventually(t, "/readyz fails", func() bool { return strings.Contains(s.get("/readyz"), "checkpoints cannot be saved") })
	if _, err := s.dial(client.Options{Guest: "bob"}); !isClosedAs(err, client.CodeUnavailable) {
		t.Errorf("a login gave %v", err)
	}
	var before client.Tick
	ann.Do(func(r *client.Replica) { before = r.Tick() })
	until(t, ann, "play has gone on", func(r *client.Replica) bool { return r.Tick() > before+5 })

	s.setDiskFull(false)
	s.awaitLog("saving checkpoints works again")
	s.enter(client.Options{Guest: "bob"})

	s.setDiskFull(true)
	eventually(t, "saving fails again", func() bool { return strings.Count(s.log.String(), "saving checkpoints fails") == 2 })
	must(t, s.Process.Signal(os.Interrupt))
	if exit, ok := errors.AsType[*exec.ExitError](s.Wait()); !ok || exit.ExitCode() != 1 {
		t.Errorf("a stop that saved nothing ended with %v", exit)
	}
	s.awaitLog("the final checkpoint is not stored")
	if n := strings.Count(s.log.String(), "saving checkpoints works again"); n != 1 {
		t.Errorf("the log says %d times that saving works again", n)
	}
	sh.serve().enter(client.Options{Resume: ann.ResumeToken()})
}

func TestFirstStartOnAFullDiskLeavesNoFile(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	command := sh.command("serve")
	command.Path, command.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 0 && exec "$@"`, "sh"}, command.Args...)
	if output, err := command.CombinedOutput(); err == nil || !strings.Contains(string(output), "check the free space") {
		t.Errorf("got %v and %q", err, output)
	}
	if left, err := os.ReadDir(filepath.Join(sh.dir, "data")); err != nil || len(left) > 0 {
		t.Errorf("the data folder has %v, %v", left, err)
	}
}
