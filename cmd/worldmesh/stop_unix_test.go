//go:build unix

package main

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/redistest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/transport/client"
)

// onlyAtTheStop leaves the last save as the only one that can have a new player in it.
const onlyAtTheStop = "WORLDMESH_STORE_CHECKPOINT_EVERY=1h"

// wantSavedBy lets a player in, stops the server, and looks for the player's avatar in the next one.
func (sh *shell) wantSavedBy(s *server, stop func()) {
	sh.t.Helper()
	s.enter(client.Options{Guest: "ann"})
	stop()
	if err := s.Wait(); err != nil {
		sh.t.Errorf("the server ended with %v", err)
	}
	sh.succeeds("entity", "ann", "--admin", sh.serve().Admin)
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _, _ = r.Close(), w.Close() })
	return r, w
}

// fullPipe has no room for another byte, as when nobody reads it.
func fullPipe(t *testing.T) *os.File {
	_, w := pipe(t)
	raw, err := w.SyscallConn()
	must(t, err)
	must(t, raw.Control(func(fd uintptr) {
		for _, size := range []int{4096, 1} {
			for err = nil; err == nil; {
				_, err = syscall.Write(int(fd), make([]byte, size))
			}
		}
	}))
	return w
}

func TestEverySignalThatStopsTheServerSavesFirst(t *testing.T) {
	t.Parallel()
	if signal.Ignored(syscall.SIGHUP) { // the tests run under nohup, which a child inherits unless there is a handler
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGQUIT} {
		t.Run(signal.String(), func(t *testing.T) {
			sh := newShell(t, onlyAtTheStop)
			s := sh.serve()
			sh.wantSavedBy(s, func() { must(t, s.Process.Signal(signal)) })
			if log := s.log.String(); !strings.Contains(log, "saving the world") || strings.Contains(log, "goroutine profile") != (signal == syscall.SIGQUIT) {
				t.Error("the log lacks its last lines, or the stacks that only SIGQUIT asks for")
			}
		})
	}
}

func TestMoreSignalsDoNotAbortTheLastSave(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	sh := newShell(t, onlyAtTheStop, "WORLDMESH_STORE_REDIS="+redis.URL)
	s := sh.serve()
	sh.wantSavedBy(s, func() {
		redis.Pause() // so that the save is still under way
		defer redis.Resume()
		must(t, s.Process.Signal(syscall.SIGTERM))
		s.awaitLog("saving the world")
		for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGTERM} {
			time.Sleep(time.Millisecond)
			_ = s.Process.Signal(signal) // the exit status tells if it has died
		}
	})
}

func TestSignalsDuringTheStartEndItInOrder(t *testing.T) {
	t.Parallel()
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = silent.Close() }()
	var log testkit.Log
	command := newShell(t).command("serve", "--redis", "redis://"+silent.Addr().String())
	command.Stderr = &log
	must(t, command.Start())
	conn, err := silent.Accept()
	must(t, err)
	for range 3 {
		_ = command.Process.Signal(syscall.SIGTERM)
		time.Sleep(20 * time.Millisecond)
	}
	_, _ = conn.Close(), silent.Close()
	if exit, ok := errors.AsType[*exec.ExitError](command.Wait()); !ok || exit.ExitCode() != 1 || !strings.Contains(log.String(), "told to stop") {
		t.Errorf("the server ended with %v, and said %q", exit, log.String())
	}
}

func TestUnderNohupAHangUpDoesNotStopTheServer(t *testing.T) {
	t.Parallel()
	sh := newShell(t, "WORLDMESH_STORE_CHECKPOINT_EVERY=20ms")
	s := sh.start(inScript(sh.command("serve", "--json"), `trap "" HUP && exec "$@"`))
	must(t, s.Process.Signal(syscall.SIGHUP))
	s.awaitCheckpoints(5)
	if strings.Contains(s.log.String(), "stopping") {
		t.Error("the server is stopping")
	}
}

func TestAClosedPipeDoesNotCostTheLastSave(t *testing.T) {
	t.Parallel()
	sh := newShell(t, onlyAtTheStop)
	r, w := pipe(t)
	command := sh.command("serve", "--json")
	command.Stderr = w
	s := sh.start(command)
	sh.wantSavedBy(s, func() {
		must(t, r.Close())
		must(t, s.Process.Signal(os.Interrupt))
	})
}

func TestSavingAndStoppingDoNotWaitForTheLog(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	sh := newShell(t, "WORLDMESH_STORE_REDIS="+redis.URL, "WORLDMESH_STORE_CHECKPOINT_EVERY=50ms", "WORLDMESH_LOG_LEVEL=debug")
	command := sh.command("serve", "--json")
	command.Stderr = fullPipe(t)
	s := sh.start(command)
	redis.Stop()
	s.awaitCheckpoints(2) // which fail, and are logged
	redis.Restart()
	eventually(t, "the server is ready", func() bool { return s.get("/readyz") == "ok\n" })
	s.awaitCheckpoints(2)
	sh.wantSavedBy(s, func() { must(t, s.Process.Signal(syscall.SIGTERM)) })
}

func TestStoppingDoesNotWaitForStandardOutput(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	command := sh.command("serve")
	command.Stdout = fullPipe(t)
	must(t, command.Start())
	eventually(t, "the world is saved", func() bool { _, err := os.Stat(sh.dir + "/data/world.checkpoint"); return err == nil })
	must(t, command.Process.Signal(syscall.SIGTERM))
	must(t, command.Wait())
}
