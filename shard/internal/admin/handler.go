// Package admin serves a server's admin address: health, metrics, profiles, and the JSON
// interface that package adminapi describes.
package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/balance"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/token"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Options are what the admin address shows. All but Token are required, and the functions are
// called concurrently.
type Options struct {
	Mesh     *mesh.Mesh
	Monitor  *Monitor
	Balancer *balance.Balancer
	Metrics  http.Handler
	Node     string
	// Token is what requests must carry as their bearer. Without one, the listener must be loopback.
	Token  string
	Status func() adminapi.Status
	// Ready returns why players cannot join now, or nil.
	Ready     func(context.Context) error
	MintToken func(name string) (string, error)
	// PlayerName returns the name of an avatar's player, or "". It is asked about every handoff.
	PlayerName func(world.ID) string
}

const (
	healthPath = "/healthz"
	readyPath  = "/readyz"
	// readyTime bounds Options.Ready.
	readyTime = 3 * time.Second
)

type server struct {
	Options
	guard     guard
	followers atomic.Int32
	// auditing lets one audit run at a time, since each costs every region part of a tick.
	auditing chan struct{}
}

// Handler returns the whole admin address. A stream ends only when its request's context does, so
// end the server's BaseContext before calling Shutdown.
func Handler(options Options) http.Handler {
	s := &server{Options: options, guard: newGuard(options.Token), auditing: make(chan struct{}, 1)}
	s.Monitor.history.nameWith(s.PlayerName)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", index)
	mux.HandleFunc("GET "+healthPath, s.health)
	mux.HandleFunc("GET "+readyPath, s.ready)
	mux.Handle("GET /metrics", s.Metrics)
	// pprof.Cmdline is left out: the arguments may hold a Redis password.
	mux.HandleFunc("/debug/pprof/", pprof.Index)
	mux.HandleFunc("/debug/pprof/profile", pprof.Profile)
	mux.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	mux.HandleFunc("/debug/pprof/trace", pprof.Trace)

	mux.Handle("GET "+adminapi.PathStatus, answer(func(*http.Request) (adminapi.Status, error) { return s.Status(), nil }))
	mux.Handle("GET "+adminapi.PathRegions, answer(s.regions))
	mux.Handle("GET "+adminapi.PathLayout, answer(s.layout))
	mux.Handle("GET "+adminapi.PathHandoffs, answer(s.handoffs))
	mux.Handle("GET "+adminapi.PathSummary, answer(s.summary))
	mux.HandleFunc("GET "+adminapi.PathFollow, s.follow)
	mux.Handle("GET "+adminapi.PathEntity, answer(s.entity))
	mux.Handle("GET "+adminapi.PathAudit, answer(s.audit))
	mux.Handle("POST "+adminapi.PathToken, answer(s.token))
	mux.Handle("POST "+adminapi.PathSplit, s.order(s.split))
	mux.Handle("POST "+adminapi.PathMerge, s.order(s.merge))
	mux.Handle("POST "+adminapi.PathPin, s.order(s.pin))
	mux.Handle("POST "+adminapi.PathUnpin, s.order(s.unpin))
	return s.guard.protect(mux)
}

func index(w http.ResponseWriter, _ *http.Request) {
	plain(w, http.StatusOK, "This is the admin address of a worldmesh server.\n")
	for _, path := range []string{
		healthPath, readyPath, "/metrics", "/debug/pprof/", adminapi.PathStatus, adminapi.PathRegions, adminapi.PathLayout,
		adminapi.PathHandoffs, adminapi.PathFollow, adminapi.PathSummary, adminapi.PathEntity + "?id=ID", adminapi.PathAudit,
	} {
		_, _ = fmt.Fprintln(w, path)
	}
}

func (s *server) ticking() error {
	if silence, stalled := s.Monitor.stalled(); stalled {
		return fmt.Errorf("the world has not ticked for %s", silence.Round(time.Second))
	}
	return nil
}

func (s *server) health(w http.ResponseWriter, _ *http.Request) {
	if err := s.ticking(); err != nil {
		plain(w, http.StatusServiceUnavailable, err.Error())
		return
	}
	plain(w, http.StatusOK, "ok")
}

func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), readyTime)
	defer cancel()
	err := s.ticking()
	if err == nil {
		err = s.Ready(ctx)
	}
	switch {
	case err == nil:
		plain(w, http.StatusOK, "ok")
	case s.guard.trusts(r):
		plain(w, http.StatusServiceUnavailable, "not ready: "+err.Error())
	default: // the reason may name the store's address
		plain(w, http.StatusServiceUnavailable, "not ready")
	}
}

func (s *server) token(r *http.Request) (response adminapi.TokenResponse, err error) {
	var request adminapi.TokenRequest
	if json.NewDecoder(http.MaxBytesReader(nil, r.Body, 4096)).Decode(&request) != nil {
		return response, refuse(http.StatusBadRequest, `the body is not a request for a token; send {"name": "alice"}`)
	}
	if err := token.CheckName(request.Name); err != nil {
		return response, refuse(http.StatusBadRequest, "%v", err)
	}
	response.Token, err = s.MintToken(request.Name)
	return response, err
}

// refusal is an error with its HTTP status.
type refusal struct {
	status  int
	message string
}

func (r *refusal) Error() string { return r.message }

func refuse(status int, format string, args ...any) error {
	return &refusal{status, fmt.Sprintf(format, args...)}
}

// answer serves what a function returns as JSON.
func answer[T any](compute func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if value, err := compute(r); err != nil {
			fail(w, err)
		} else {
			writeJSON(w, http.StatusOK, value)
		}
	}
}

func fail(w http.ResponseWriter, err error) {
	status := http.StatusInternalServerError
	if r, ok := errors.AsType[*refusal](err); ok {
		status = r.status
	}
	writeJSON(w, status, adminapi.Failure{Error: err.Error()})
}

func writeJSON(w http.ResponseWriter, status int, value any) {
	body, err := json.Marshal(value)
	if err != nil {
		fail(w, fmt.Errorf("cannot encode the answer: %w", err))
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // a client that has gone needs no telling
}

func plain(w http.ResponseWriter, status int, line string) {
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(status)
	_, _ = fmt.Fprintln(w, line)
}
