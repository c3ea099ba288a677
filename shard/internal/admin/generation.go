package admin

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// GenerationOptions are one engine and what goes with it. All are required, and the functions are called
// concurrently.
type GenerationOptions struct {
	Engine   *engine.Engine
	Endpoint *rpc.Endpoint
	Monitor  *Monitor
	Balancer *balance.Balancer
	// Totals, unless it is nil, is that of Spaces.
	Totals func(context.Context) []adminapi.Space
	// World is the world's name.
	World   string
	Process func() adminapi.Process
	// PlayerName returns the name of an avatar's player, or "". It is asked about every handoff.
	PlayerName func(world.ID) string
	// Stuck describes the game code on this node that does not return, or is nil.
	Stuck func() error
	// Avatar returns the id of a player's avatar, if there has ever been such a player.
	Avatar func(ctx context.Context, name string) (world.ID, bool)
	// Accounts has the players' names, and Send is that of the world's outbox.
	Accounts store.Accounts
	Send     func(command world.Event, done func(receipt world.Event, err error))
}

// Generation answers for one whole space, by asking its nodes, for as long as one engine lasts. It does
// nothing while nobody asks. Any goroutine may use it.
type Generation struct {
	GenerationOptions
	routes http.ServeMux
	ctx    context.Context //nolint:containedctx // it is the generation's own lifetime
	end    context.CancelCauseFunc

	reports   *rpc.Question[rpc.None, nodeReport]
	layouts   *rpc.Question[rpc.None, adminapi.Layout]
	orders    *rpc.Question[order, verdict]
	traces    *rpc.Question[traceRequest, excerpt]
	audits    query[rpc.None, audit.Part]
	sightings query[[]world.ID, []sighting]
	searches  query[search, []match]
	scenes    query[viewport, scenePart]

	// addresses maps a node to the adminapi.Process that it last reported.
	addresses sync.Map
	followers atomic.Int32
	// An audit, a listing or a scene costs every region part of a tick, so only so many run at a time.
	auditing, sketching *semaphore.Weighted
}

// NewGeneration must be called before the first tick of a map. For an instance, make one for each request, without a Balancer.
func NewGeneration(options GenerationOptions) *Generation {
	e := &Generation{GenerationOptions: options, auditing: semaphore.NewWeighted(1), sketching: semaphore.NewWeighted(maxScenes)}
	e.ctx, e.end = context.WithCancelCause(context.Background())
	if !e.isInstance() {
		e.Monitor.serve(e.Endpoint.Self(), len(e.Engine.Rules().Phases))
		e.Monitor.history.labelWith(e.label)
		e.reports = rpc.Define(e.Endpoint, "admin.report", e.report)
		e.layouts = rpc.Define(e.Endpoint, "admin.layout", e.tellLayout)
		e.orders = rpc.Define(e.Endpoint, "admin.order", e.carryOut)
		e.traces = rpc.Define(e.Endpoint, "admin.trace", e.tellTrace)
	}
	e.audits = defineQuery(e, "admin.audit", e.count, e.condense)
	e.sightings = defineQuery(e, "admin.entity", sight, joinSightings)
	e.searches = defineQuery(e, "admin.entities", findMatches, joinMatches)
	e.scenes = defineQuery(e, "admin.scene", sketch, joinSketches)

	e.routes.Handle("GET "+adminapi.PathOverview, answer(e.overview))
	e.routes.Handle("GET "+adminapi.PathScene, answer(e.scene))
	e.routes.Handle("GET "+adminapi.PathNodes, answer(e.nodes))
	e.routes.Handle("GET "+adminapi.PathRegions, answer(e.regions))
	e.routes.Handle("GET "+adminapi.PathLayout, answer(e.layout))
	e.routes.Handle("GET "+adminapi.PathHandoffs, answer(e.handoffs))
	e.routes.Handle("GET "+adminapi.PathSummary, answer(e.summary))
	e.routes.HandleFunc("GET "+adminapi.PathFollow, e.follow)
	e.routes.Handle("GET "+adminapi.PathEntity, answer(e.entity))
	e.routes.Handle("GET "+adminapi.PathEntities, answer(e.entities))
	e.routes.Handle("GET "+adminapi.PathAudit, answer(e.audit))
	for _, path := range []string{adminapi.PathSplit, adminapi.PathMerge, adminapi.PathPin, adminapi.PathUnpin} {
		e.routes.Handle("POST "+path, answer(e.order))
	}
	return e
}

// ServeHTTP serves the routes that are about the world. It has no guard of its own.
func (e *Generation) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	defer context.AfterFunc(e.ctx, func() { cancel(engine.ErrStopped) })()
	e.routes.ServeHTTP(w, r.WithContext(ctx))
}

// Close ends the streams, and fails the requests that still wait.
func (e *Generation) Close() { e.end(engine.ErrStopped) }

// hung fails if only a restart will help. That does not help an overloaded world, nor one that
// waits for another node.
func (e *Generation) hung() error {
	if e.Stuck() != nil {
		return e.Monitor.ticking(max(minStall, 10*e.Monitor.period))
	}
	return e.Monitor.ticking(longestTick)
}

// patience is how long the regions may take to agree on a tick and reach it.
func (e *Generation) patience() time.Duration {
	return minStall + 4*time.Duration(e.Engine.Rules().FarTicks+2)*e.Engine.Rules().Period
}

// longestBarrier is less than a client waits.
const longestBarrier = 4 * time.Minute

// watchBarrier calls giveUp once the world has stalled. One that is large and slow must be waited for.
func (e *Generation) watchBarrier(ctx context.Context, stalled func() error, giveUp func()) {
	began := time.Now()
	for wait := e.patience(); ; wait = time.Second {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		if stalled() != nil || time.Since(began) > longestBarrier {
			giveUp()
			return
		}
	}
}

// barrier asks every region a question at the end of one tick, and returns each node's answer.
func barrier[Q, A any](ctx context.Context, e *Generation, topic query[Q, A], question Q) ([]A, error) {
	return barrierUntil(ctx, e, topic, question, func() error { return e.Monitor.ticking(minStall) })
}

func barrierUntil[Q, A any](ctx context.Context, e *Generation, topic query[Q, A], question Q, stalled func() error) ([]A, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	began := time.Now()
	go e.watchBarrier(ctx, stalled, func() { cancel(context.DeadlineExceeded) })
	answers, err := topic.Take(ctx, question)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, refuse(http.StatusServiceUnavailable, `the regions did not reach a common tick within %s; "nodes" shows if one is silent, `+
			"and /debug/pprof/goroutine?debug=1 what holds it up", time.Since(began).Round(time.Second))
	}
	return valuesOf(answers), unavailable(err)
}

func valuesOf[A any](answers []rpc.Answer[A]) []A {
	values := make([]A, len(answers))
	for i := range answers {
		values[i] = answers[i].Value
	}
	return values
}

// unavailable explains why the engine or a node did not do something.
func unavailable(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.DeadlineExceeded):
		return refuse(http.StatusServiceUnavailable, `a node is not answering; "nodes" shows which`)
	case errors.Is(err, engine.ErrStopped):
		return refuse(http.StatusServiceUnavailable, "the server is shutting down or recovering the world; ask again in a moment")
	}
	return refuse(http.StatusServiceUnavailable, "%v; try again", err)
}
