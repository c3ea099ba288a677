// Package redistest gives a test a real Redis of its own, alone, with a replica and sentinels, or as a cluster.
package redistest

import (
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
)

const (
	binaryVariable = "WORLDMESH_REDIS_SERVER"
	// portAttempts covers another process taking the port before Redis binds it.
	portAttempts = 20
)

// Server is a running redis-server. Only the test's own goroutine may call its
// methods, since they can fail the test.
type Server struct {
	// URL is redis://127.0.0.1:PORT. It stays the same across restarts.
	URL string

	t        testing.TB
	dir      string
	port     string
	settings []string
	sentinel string           // a sentinel's configuration file
	process  *testkit.Process // nil while stopped
	paused   bool
	// clustered gives it a busPort, on which a cluster's nodes talk.
	clustered bool
	busPort   string
	operator  *redis.Client
}

// Start runs a Redis on a free loopback port until the test ends. It has an
// append-only file, as in production; settings such as "--appendonly", "no" are
// added to its command line.
//
// The binary is $WORLDMESH_REDIS_SERVER, or redis-server on the PATH. Without
// one the test is skipped, or fails if CI=true.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	return (&Server{t: t, dir: t.TempDir(), settings: settings}).start()
}

func (s *Server) start() *Server {
	s.t.Helper()
	s.t.Cleanup(s.Kill) // once, so that after a restart Redis still outlasts the servers that use it
	s.launch(func() { s.port, s.busPort = freePort(s.t), freePort(s.t) })
	s.URL = "redis://127.0.0.1:" + s.port
	return s
}

// Stop shuts Redis down cleanly, if it is running, and waits until it has gone.
func (s *Server) Stop() {
	if s.Resume(); s.process != nil && s.process.Signal(syscall.SIGTERM) == nil {
		s.process.Wait(s.t)
	}
	s.Kill()
}

// Kill ends Redis as a crash would, if it is running, and waits until it has gone.
func (s *Server) Kill() {
	if s.process != nil {
		s.process.Kill(s.t)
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

// launch returns once Redis accepts commands. It learns that from the log, since
// an answer on the port could come from another test's server.
func (s *Server) launch(choosePort func()) {
	s.t.Helper()
	binary := testkit.Program(s.t, binaryVariable, "redis-server")
	args, ready := append([]string{"--save", "", "--appendonly", "yes"}, s.settings...), "Ready to accept connections"
	if s.sentinel != "" {
		args, ready = []string{s.sentinel, "--sentinel"}, `\+monitor master`
	}
	for attempt := 1; ; attempt++ {
		choosePort()
		var err error
		command := exec.Command(binary, slices.Concat(args, []string{"--bind", "127.0.0.1", "--port", s.port, "--dir", s.dir})...)
		if s.clustered {
			command.Args = append(command.Args, "--cluster-port", s.busPort)
		}
		if s.process, err = testkit.Start(s.t, command, ready); err == nil {
			return
		} else if !strings.Contains(err.Error(), "already in use") || attempt == portAttempts {
			s.t.Fatalf("cannot start %s: %v", binary, err)
		}
		time.Sleep(100 * time.Millisecond)
	}
}

func freePort(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	defer func() { _ = listener.Close() }()
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}
