// Package servertest starts a real server in the test's process, and plays on it over loopback.
package servertest

import (
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/ops/launch"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/region"
	_ "github.com/worldmesh/worldmesh/shard" // sets launch.Start
	"github.com/worldmesh/worldmesh/transport/client"
)

// Config returns the settings of a quick world on free ports, whose four regions meet on the axes.
func Config(t testing.TB) config.Config {
	cfg := config.Default()
	cfg.World.Tick, cfg.World.Regions, cfg.World.CommandQueue = 10*time.Millisecond, "2x2", 1024
	cfg.Server.Listen, cfg.Admin.Listen, cfg.Store.Data = "127.0.0.1:0", "127.0.0.1:0", t.TempDir()
	cfg.Store.CheckpointEvery, cfg.Store.SaveEvery = time.Second, time.Second
	cfg.Limits.LoginTimeout = time.Minute // a first login takes some ticks, which a busy machine can stretch
	cfg.Cluster.TransferAfter = 0         // so that a test knows which node has a client
	return cfg
}

// Server is stopped when its test ends. Any goroutine may use it.
type Server struct {
	launch.Server
	// Log has every level, and is shown if the test fails.
	Log testkit.Log

	t      testing.TB
	token  string
	closed sync.Once
}

// Start returns the server's error if it refuses to start. A game that does not compile ends the test.
func Start(t testing.TB, cfg config.Config, game string, define func(*region.Game) error, extras launch.Extras) (*Server, error) {
	t.Helper()
	program, err := tickio.Compile(game, cfg.Settings(), define)
	testkit.Must(t, err)
	s := &Server{t: t, token: cfg.Admin.Token}
	log := slog.New(slog.NewTextHandler(&s.Log, &slog.HandlerOptions{Level: slog.LevelDebug}))
	if s.Server, err = launch.Start(testkit.Bounded(t), cfg, program, log, extras); err != nil {
		return nil, err
	}
	t.Cleanup(func() {
		if s.Stop(); t.Failed() {
			t.Logf("the log of %s:\n%s", s.AdminAddr(), &s.Log)
		}
	})
	return s, nil
}

// Close stops the server the first time that it is called, and returns how that went.
func (s *Server) Close() (err error) {
	s.closed.Do(func() { err = s.Server.Close() })
	return err
}

// Stop closes the server, and fails the test on an error.
func (s *Server) Stop() {
	if err := s.Close(); err != nil {
		s.t.Errorf("closing the server: %v", err)
	}
}

// Get requests a path of the admin API.
func (s *Server) Get(path string) (status int, body string) {
	s.t.Helper()
	return Get(s.t, s.AdminAddr().String(), s.token, path)
}

// Metric returns a series by its name after "worldmesh_". It ends the test if there is none.
func (s *Server) Metric(series string) float64 {
	s.t.Helper()
	_, page := s.Get("/metrics")
	value, found := Metric(page, "worldmesh_"+series)
	if !found {
		s.t.Fatalf("/metrics has no %s", series)
	}
	return value
}

// Refusals returns how many clients were refused for a reason.
func (s *Server) Refusals(reason string) float64 {
	s.t.Helper()
	return s.Metric(`refusals_total{reason="` + reason + `"}`)
}

// Get requests a path from the admin API at an address, which may be that of another process.
func Get(t testing.TB, address, token, path string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(testkit.Bounded(t), http.MethodGet, "http://"+address+path, nil)
	testkit.Must(t, err)
	if request.Close = true; token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := http.DefaultClient.Do(request)
	testkit.Must(t, err)
	defer func() { _ = response.Body.Close() }()
	data, err := io.ReadAll(response.Body)
	testkit.Must(t, err)
	return response.StatusCode, string(data)
}

// Metric finds a series in the text of /metrics.
func Metric(page, series string) (value float64, found bool) {
	_, rest, _ := strings.Cut(page, "\n"+series+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	return value, err == nil
}

// Until waits until done reports true of a client's view. It ends the test if the client is disconnected first.
func Until(t testing.TB, c *client.Client, what string, done func(r *client.Replica) bool) {
	t.Helper()
	testkit.Eventually(t, what, func() (ok bool) {
		t.Helper()
		c.Do(func(r *client.Replica) { ok = done(r) })
		if err := c.Err(); !ok && err != nil {
			t.Fatalf("disconnected while waiting until %s: %v", what, err)
		}
		return ok
	})
}
