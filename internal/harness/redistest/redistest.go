// Package redistest gives a test a real Redis of its own, alone or with a replica and sentinels.
package redistest

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	binaryVariable = "WORLDMESH_REDIS_SERVER"
	// patience only bounds a hang, so it is generous to a loaded machine.
	patience = 30 * time.Second
	// portAttempts covers another process taking the port before Redis binds it.
	portAttempts = 20
)

var errPortTaken = errors.New("its port is in use")

// Server is a running redis-server. Only the test's own goroutine may call its
// methods, since they can fail the test.
type Server struct {
	// URL is redis://127.0.0.1:PORT. It stays the same across restarts.
	URL string

	t           testing.TB
	binary, dir string
	port        string
	settings    []string
	sentinel    string      // a sentinel's configuration file
	process     *os.Process // nil while stopped
	paused      bool
	operator    *redis.Client
	exited      chan struct{}
}

// Start runs a Redis on a free loopback port until the test ends. It has an
// append-only file, as in production; settings such as "--appendonly", "no" are
// added to its command line.
//
// The binary is $WORLDMESH_REDIS_SERVER, or redis-server on the PATH. Without
// one the test is skipped, or fails if CI=true.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	return (&Server{t: t, binary: findBinary(t), dir: t.TempDir(), settings: settings}).start()
}

func (s *Server) start() *Server {
	s.t.Helper()
	s.t.Cleanup(s.Kill)
	s.launch(func() { s.port = freePort(s.t) })
	s.URL = "redis://127.0.0.1:" + s.port
	return s
}

// Stop shuts Redis down cleanly, if it is running, and waits until it has gone.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	s.Resume()
	if s.process.Signal(syscall.SIGTERM) != nil {
		_ = s.process.Kill()
	}
	select {
	case <-s.exited:
	case <-time.After(patience):
		_ = s.process.Kill()
		<-s.exited
	}
	s.process = nil
}

// Kill ends Redis as a crash would, if it is running, and waits until it has gone.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill()
		<-s.exited
		s.process, s.paused = nil, false
	}
}

// Restart stops Redis if it is running, and starts it again on the same port
// with the data that it had persisted.
func (s *Server) Restart() {
	s.t.Helper()
	s.Stop()
	s.launch(func() {})
}

func (s *Server) launch(choosePort func()) {
	s.t.Helper()
	for attempt := 1; ; attempt++ {
		choosePort()
		err := s.run()
		if err == nil {
			return
		}
		s.Stop()
		if !errors.Is(err, errPortTaken) || attempt == portAttempts {
			s.t.Fatalf("cannot start %s: %v", s.binary, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

// run returns once Redis accepts commands. It learns that from the log, since
// an answer on the port could come from another test's server.
func (s *Server) run() error {
	args := []string{"--bind", "127.0.0.1", "--port", s.port, "--dir", s.dir}
	readyLine := "Ready to accept connections"
	if s.sentinel == "" {
		args = append(append(args, "--save", "", "--appendonly", "yes"), s.settings...)
	} else {
		args, readyLine = append([]string{s.sentinel, "--sentinel"}, args...), "+monitor master"
	}
	cmd := exec.Command(s.binary, args...)
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	cmd.Stderr = cmd.Stdout
	dieWithParent(cmd)

	started, ready, exited := make(chan error), make(chan struct{}), make(chan struct{})
	var log strings.Builder // the goroutine's until it closes exited
	go func() {
		defer close(exited)
		// The parent that dieWithParent watches is this thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err != nil {
			return
		}
		for lines, signal := bufio.NewScanner(output), sync.OnceFunc(func() { close(ready) }); lines.Scan(); {
			log.WriteString(lines.Text() + "\n")
			if strings.Contains(lines.Text(), readyLine) {
				signal()
			}
		}
		_ = cmd.Wait()
	}()
	if err := <-started; err != nil {
		return err
	}
	s.process, s.exited = cmd.Process, exited

	select {
	case <-ready:
		return nil
	case <-exited:
	case <-time.After(patience):
		s.Stop()
	}
	if strings.Contains(log.String(), "already in use") {
		return errPortTaken
	}
	return fmt.Errorf("it did not become ready; its log:\n%s", log.String())
}

func findBinary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv(binaryVariable); path != "" {
		return path
	}
	path, err := exec.LookPath("redis-server")
	if err != nil {
		const remedy = "run `make test`, install Redis, or set " + binaryVariable
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s needs redis-server, and CI=true allows no skip: %s", t.Name(), remedy)
		}
		t.Skipf("skipped %s, which needs redis-server: %s", t.Name(), remedy)
	}
	return path
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("cannot find a free port for Redis: %v", err)
	}
	defer func() { _ = listener.Close() }()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
