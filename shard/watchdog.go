package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/pprof"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// stuckAfter is how long one call of game code may take before it is reported.
	stuckAfter = 3 * time.Second
	watchEvery = 250 * time.Millisecond
)

// watchdog reports game code that does not return. Go cannot interrupt it, so all that the server
// can do is to say where it is, and not to wait for it.
type watchdog struct {
	engine *engine.Engine
	rpc    *rpc.Endpoint
	log    *slog.Logger
	// unstopped is why the regions were still running when they were to stop, or nil.
	unstopped error
	// here and elsewhere describe the call that is stuck on this node or on another, or are nil.
	here, elsewhere atomic.Pointer[error]
	question        *rpc.Question[rpc.None, rpc.None]
}

func newWatchdog(engine *engine.Engine, endpoint *rpc.Endpoint, log *slog.Logger) *watchdog {
	w := &watchdog{engine: engine, rpc: endpoint, log: log}
	w.question = rpc.Define(endpoint, "stuck", func(context.Context, rpc.None) (rpc.None, error) { return false, loadError(&w.here) })
	return w
}

func loadError(err *atomic.Pointer[error]) error {
	if stored := err.Load(); stored != nil {
		return *stored
	}
	return nil
}

// Stuck returns why the world stands still, if game code on any node is the cause.
func (w *watchdog) Stuck() error { return errors.Join(loadError(&w.here), loadError(&w.elsewhere)) }

func (w *watchdog) watch(ctx context.Context) {
	ticker := time.NewTicker(watchEvery)
	defer ticker.Stop()
	// It counts looks and not time, so that a pause of the whole process is blamed on nobody.
	const patience = int(stuckAfter / watchEvery)
	seen, tick, stillFor := map[tickio.Running]int{}, w.engine.Tick(), 0
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		before, stuck := seen, false
		seen = map[tickio.Running]int{}
		for _, call := range w.engine.Running() {
			if seen[call] = before[call] + 1; seen[call] == patience {
				w.report(call)
			}
			stuck = stuck || seen[call] >= patience
		}
		if !stuck && w.here.Swap(nil) != nil {
			w.log.Info("the game code that was stuck has returned")
		}
		if stillFor++; tick != w.engine.Tick() {
			tick, stillFor = w.engine.Tick(), 0
			w.elsewhere.Store(nil)
		} else if stillFor >= patience {
			w.askOthers(ctx)
		}
	}
}

func (w *watchdog) report(call tickio.Running) {
	at := gameLine(engine.RegionLabel, strconv.Itoa(int(call.Region)))
	w.log.Error("game code has not returned for 3 s, and the world stands still until it does",
		"kind", call.Kind, "entity", call.Entity, "phase", call.Phase, "at", at, "tick", call.Tick)
	w.here.Store(new(fmt.Errorf("game code does not return, in the phase %q of the %s %s, at %s", call.Phase, call.Kind, call.Entity, at)))
}

func (w *watchdog) askOthers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, watchEvery)
	defer cancel()
	answers, _ := w.question.Some(ctx, w.rpc.Others(), false) // a node that is silent is not this one's to report
	if i := slices.IndexFunc(answers, func(a rpc.Answer[rpc.None]) bool { return a.Err != nil && !errors.Is(a.Err, rpc.ErrGone) }); i >= 0 {
		w.elsewhere.Store(new(fmt.Errorf("on node %q, %w", w.rpc.Name(answers[i].Node), answers[i].Err)))
	}
}

// runRegions returns once ctx has ended and the regions have stopped, or cannot.
func (w *watchdog) runRegions(ctx context.Context, clock *engine.Clock) {
	stopped := make(chan struct{})
	go func() { w.engine.Run(ctx, clock); close(stopped) }()
	for <-ctx.Done(); w.unstopped == nil; {
		select {
		case <-stopped:
			return
		case <-time.After(watchEvery):
			w.unstopped = w.Stuck()
		}
	}
	w.engine.Abandon()
}

// Supervise runs game code for a login. If that does not return, the login fails without it.
func (w *watchdog) Supervise(hook string, avatar world.ID, call func() error) error {
	const label = "login"
	done := make(chan error, 1)
	go pprof.Do(context.Background(), pprof.Labels(label, avatar.String()), func(context.Context) { done <- call() })
	for range int(stuckAfter / watchEvery) {
		select {
		case err := <-done:
			return err
		case <-time.After(watchEvery):
		}
	}
	return fmt.Errorf("game code does not return, in %s of the %s %s, at %s", hook, w.engine.Rules().Avatar.Name, avatar, gameLine(label, avatar.String()))
}
