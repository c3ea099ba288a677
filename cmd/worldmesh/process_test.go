package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/worldmesh/worldmesh/internal/harness/servertest"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/transport/client"
)

// asCommand makes the test binary run main, so that the race detector covers child processes too.
const asCommand = "RUN_AS_WORLDMESH"

func TestMain(m *testing.M) {
	if bank := os.Getenv(asShop); bank != "" {
		shopMain(bank)
		return
	}
	if variant := os.Getenv(asGuilds); variant != "" {
		guildsMain(variant)
		return
	}
	if os.Getenv(asDungeon) != "" {
		dungeonMain()
		return
	}
	if os.Getenv(asRealm) != "" {
		realmMain()
		return
	}
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	// Servers that are killed leave their admin tokens in the cache folder, so the tests have their own.
	cache, err := os.MkdirTemp("", "worldmesh-cache-")
	if err != nil {
		panic(err)
	}
	if usual, err := os.UserCacheDir(); err == nil && os.Getenv("GOCACHE") == "" {
		_ = os.Setenv("GOCACHE", filepath.Join(usual, "go-build"))
	}
	_ = os.Setenv("XDG_CACHE_HOME", cache)
	// These tests mostly wait. Many more at once would starve their clusters under the race detector.
	_ = flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+1)) // -parallel overrides it
	goleak.VerifyTestMain(m, goleak.Cleanup(func(status int) { _ = os.RemoveAll(cache); os.Exit(status) }))
}

// noTransfers is for a test that has to know which node has a client.
const noTransfers = "WORLDMESH_CLUSTER_TRANSFER_AFTER=0s"

const patience = testkit.Patience

var must, eventually, bounded, until = testkit.Must, testkit.Eventually, testkit.Bounded, servertest.Until

// shell runs the command in a folder of its own, with no settings but env.
type shell struct {
	t   testing.TB
	dir string
	env []string
	// patience bounds each command.
	patience time.Duration
}

func newShell(t testing.TB, env ...string) *shell {
	inherited := slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "WORLDMESH_") })
	return &shell{t, t.TempDir(), slices.Concat(inherited, []string{
		asCommand + "=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1",
		// So that no mistake reaches a real server on the default addresses.
		"WORLDMESH_SERVER_LISTEN=127.0.0.1:0", "WORLDMESH_ADMIN_LISTEN=127.0.0.1:0",
	}, env), patience}
}

func (sh *shell) command(args ...string) *exec.Cmd {
	self, err := os.Executable()
	must(sh.t, err)
	ctx, cancel := context.WithTimeout(sh.t.Context(), sh.patience)
	sh.t.Cleanup(cancel)
	command := exec.CommandContext(ctx, self, args...)
	command.Dir, command.Env, command.WaitDelay = sh.dir, sh.env, time.Second
	return command
}

func (sh *shell) run(args ...string) (stdout, stderr string, err error) {
	var out, log bytes.Buffer
	command := sh.command(args...)
	command.Stdout, command.Stderr = &out, &log
	err = command.Run()
	return out.String(), log.String(), err
}

func (sh *shell) succeeds(args ...string) string {
	sh.t.Helper()
	stdout, stderr, err := sh.run(args...)
	if err != nil {
		sh.t.Fatalf("%q: %v\n%s%s", args, err, stdout, stderr)
	}
	return stdout
}

// fails wants the exit status 1, and no output but one line that holds text.
func (sh *shell) fails(text string, args ...string) {
	sh.t.Helper()
	stdout, stderr, err := sh.run(args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != 1 {
		sh.t.Errorf("%q ended with %v, want the status 1", args, err)
	}
	if stdout != "" || strings.Count(stderr, "\n") != 1 || !strings.HasPrefix(stderr, "worldmesh: ") || !strings.Contains(stderr, text) {
		sh.t.Errorf("%q printed %q and %q, want one line with %q", args, stdout, stderr, text)
	}
}

// server is a running "serve".
type server struct {
	adminapi.Started
	*exec.Cmd
	t   testing.TB
	log testkit.Log
}

func (sh *shell) serve(args ...string) *server {
	sh.t.Helper()
	return sh.start(sh.command(append([]string{"serve", "--json"}, args...)...))
}

// start waits until a "serve --json" takes players. It keeps the log, unless that goes elsewhere.
func (sh *shell) start(command *exec.Cmd) *server {
	sh.t.Helper()
	s := &server{Cmd: command, t: sh.t}
	if s.Stderr == nil {
		s.Stderr = io.MultiWriter(sh.t.Output(), &s.log)
	}
	out, err := s.StdoutPipe()
	must(sh.t, err)
	must(sh.t, s.Start())
	sh.t.Cleanup(s.kill)
	must(sh.t, json.NewDecoder(out).Decode(&s.Started))
	return s
}

func (s *server) kill() { _, _ = s.Process.Kill(), s.Wait() }

func (s *server) interrupt() {
	s.t.Helper()
	must(s.t, s.Process.Signal(os.Interrupt))
	must(s.t, s.Wait())
}

func (s *server) get(path string) string {
	s.t.Helper()
	_, body := servertest.Get(s.t, s.Admin, adminToken, path) // a server without admin.token does not look
	return body
}

// metric returns zero for a series that the system does not have.
func (s *server) metric(series string) float64 {
	s.t.Helper()
	value, _ := servertest.Metric(s.get("/metrics"), series)
	return value
}

// awaitCheckpoints waits until the server has tried to store that many more.
func (s *server) awaitCheckpoints(count float64) {
	s.t.Helper()
	const series = `worldmesh_store_seconds_count{operation="checkpoint"}`
	before := s.metric(series)
	eventually(s.t, "more checkpoints are stored", func() bool { return s.metric(series) >= before+count })
}

func (s *server) dial(options client.Options) (*client.Client, error) {
	options.NoReconnect = options.ReconnectFor == 0
	options.Address, options.CertificateSHA256 = s.Address, s.CertificateSHA256
	c, err := client.Dial(bounded(s.t), options)
	if err == nil {
		s.t.Cleanup(c.Close)
	}
	return c, err
}
