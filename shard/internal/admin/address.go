// Package admin serves a server's admin address: health, metrics, profiles, the web pages, and the
// JSON interface that package adminapi describes.
//
// Handler lasts as long as the process. What it says of a space comes from a Generation, which lasts
// as long as one engine.
package admin

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/moderation"
	"github.com/worldmesh/worldmesh/internal/node/quarantine"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Options are what the admin address shows of the process. All but Page and Abandoned are required,
// and the functions are called concurrently.
type Options struct {
	// Token is what requests must carry as their bearer. ReadToken, unless it is empty, does for those that only read.
	Token, ReadToken string
	// OpenToWatch lets requests that only read do without it. The listener must then be loopback.
	OpenToWatch bool
	Metrics     http.Handler
	// Page is the game's own web page.
	Page   fs.FS
	Status func() adminapi.Status
	// Ready returns why players cannot join now, or nil.
	Ready     func(context.Context) error
	MintToken func(name string, bot bool) (string, error)
	// Drain moves the node's regions and players away, and returns when that is done.
	Drain func(context.Context) error
	// Backup writes one of the whole world.
	Backup func(context.Context, io.Writer) error
	// Quarantine is the store's list of game code that did not return.
	Quarantine quarantine.Registry
	// Abandoned, if set, fails once so much of that code still runs that the process needs a restart.
	Abandoned func() error
	Moderator *moderation.Moderator
	Spaces    *Spaces
}

const (
	healthPath = "/healthz"
	readyPath  = "/readyz"
	// readyTime bounds Options.Ready.
	readyTime = 3 * time.Second
)

var errBetweenGenerations = refuse(http.StatusServiceUnavailable, "the node is joining the world or recovering it; try again in a moment")

type address struct {
	Options
	guard guard
}

// Generation returns that of the main space, or nil while the node joins or recovers it.
func (a *address) Generation() *Generation { return a.Spaces.Generation(world.Main) }

// Handler returns the whole admin address.
func Handler(options Options) http.Handler {
	a := &address{Options: options, guard: newGuard(options.Token, options.ReadToken, options.OpenToWatch)}

	// pprof.Cmdline is left out: the arguments may hold a Redis password.
	profiles := http.NewServeMux()
	profiles.HandleFunc("/debug/pprof/", pprof.Index)
	profiles.HandleFunc("/debug/pprof/profile", pprof.Profile)
	profiles.HandleFunc("/debug/pprof/symbol", pprof.Symbol)
	profiles.HandleFunc("/debug/pprof/trace", pprof.Trace)

	private := http.NewServeMux()
	private.Handle("GET /metrics", a.Metrics)
	// A profile can stop every goroutine, and shows the arguments on their stacks.
	private.Handle("/debug/pprof/", a.guard.only(a.guard.hasToken, profiles))
	private.Handle("GET "+adminapi.PathStatus, answer(func(*http.Request) (adminapi.Status, error) { return a.Status(), nil }))
	private.HandleFunc("POST "+adminapi.PathBackup, a.backup)
	private.Handle("POST "+adminapi.PathToken, answer(a.token))
	private.Handle("POST "+adminapi.PathDrain, answer(a.drain))
	private.HandleFunc("POST "+adminapi.PathCommands+"{name}", a.command)
	private.Handle("GET "+adminapi.PathQuarantine, answer(a.quarantined))
	private.Handle("POST "+adminapi.PathRelease, a.decide(quarantine.Released))
	private.Handle("POST "+adminapi.PathDiscard, a.decide(quarantine.Discarded))
	a.addPlayerRoutes(private)
	private.Handle("GET "+adminapi.PathSpaces, answer(a.Spaces.list))
	private.Handle("GET /v1/", a.Spaces)
	private.Handle("POST "+adminapi.PathRegions+"/", a.Spaces)

	public := http.NewServeMux()
	public.HandleFunc("GET "+healthPath, a.health)
	public.HandleFunc("GET "+readyPath, a.ready)
	public.Handle("GET "+adminapi.PathJoin, a.guard.only(a.mayJoin, answer(a.join)))
	addPages(public, a.Page)
	public.Handle("/", a.guard.only(a.guard.mayWatch, private))
	return a.guard.protect(public)
}

// health passes between generations: restarting a node that is recovering the world would only delay that.
func (a *address) health(w http.ResponseWriter, _ *http.Request) {
	generation := a.Generation()
	if generation == nil {
		plain(w, http.StatusOK, "ok, but not in the world")
		return
	}
	err := generation.hung()
	if err == nil && a.Abandoned != nil {
		err = a.Abandoned()
	}
	if err != nil {
		plain(w, http.StatusServiceUnavailable, err.Error())
	} else {
		plain(w, http.StatusOK, "ok")
	}
}

// notReady returns why players cannot join now, or nil.
func (a *address) notReady(r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), readyTime)
	defer cancel()
	generation := a.Generation()
	if generation == nil {
		return errBetweenGenerations
	}
	return cmp.Or(a.Ready(ctx), generation.Monitor.ticking(longestTick))
}

func (a *address) ready(w http.ResponseWriter, r *http.Request) {
	switch err := a.notReady(r); {
	case err == nil:
		plain(w, http.StatusOK, "ok")
	case a.guard.mayWatch(r):
		plain(w, http.StatusServiceUnavailable, "not ready: "+err.Error())
	default: // the reason may name the store's address
		plain(w, http.StatusServiceUnavailable, "not ready")
	}
}

// mayJoin lets anyone learn how to come in as a guest, where guests are admitted.
func (a *address) mayJoin(r *http.Request) bool { return a.guard.mayWatch(r) || a.Status().Guests }

// join keeps browsers from dialling in vain, for which they would hold their later dials back.
func (a *address) join(r *http.Request) (adminapi.Join, error) {
	if a.notReady(r) != nil {
		return adminapi.Join{}, refuse(http.StatusServiceUnavailable, "the server takes no players just now: try again shortly")
	}
	s := a.Status()
	return adminapi.Join{Address: s.Address, BrowserSHA256: s.BrowserSHA256, WebSocketURL: s.WebSocketURL, Guests: s.Guests}, nil
}

func (a *address) token(r *http.Request) (response adminapi.TokenResponse, err error) {
	var request adminapi.TokenRequest
	if json.NewDecoder(http.MaxBytesReader(nil, r.Body, 4096)).Decode(&request) != nil {
		return response, refuse(http.StatusBadRequest, `the body is not a request for a token; send {"name": "alice"}`)
	}
	if err := token.CheckName(request.Name); err != nil {
		return response, refuse(http.StatusBadRequest, "%v", err)
	}
	response.Token, err = a.MintToken(request.Name, request.Bot)
	return response, err
}

// drainTime bounds a drain.
const drainTime = 2 * time.Minute

// drain goes on if the operator hangs up, so that no node is left half drained.
func (a *address) drain(r *http.Request) (adminapi.Drained, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), drainTime)
	defer cancel()
	began, node := time.Now(), a.Status().Node
	switch err := a.Drain(ctx); {
	case errors.Is(err, context.DeadlineExceeded):
		return adminapi.Drained{}, refuse(http.StatusServiceUnavailable, `the node was not drained within %s; "nodes" shows what it still has`, drainTime)
	case err != nil:
		return adminapi.Drained{}, refuse(http.StatusConflict, "%v", err)
	}
	return adminapi.Drained{Node: node, Seconds: time.Since(began).Seconds()}, nil
}
