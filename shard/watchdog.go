package shard

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/atomic"

	"github.com/worldmesh/worldmesh/internal/base/wait"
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
	here, elsewhere atomic.Error
	question        *rpc.Question[rpc.None, rpc.None]
}

func newWatchdog(engine *engine.Engine, endpoint *rpc.Endpoint, log *slog.Logger) *watchdog {
	w := &watchdog{engine: engine, rpc: endpoint, log: log}
	w.question = rpc.Define(endpoint, "stuck", func(context.Context, rpc.None) (rpc.None, error) { return false, w.here.Load() })
	return w
}

// Stuck returns why the world stands still, if game code on any node is the cause.
func (w *watchdog) Stuck() error { return errors.Join(w.here.Load(), w.elsewhere.Load()) }

func (w *watchdog) watch(ctx context.Context) {
	// It counts looks and not time, so that a pause of the whole process is blamed on nobody.
	const patience = int(stuckAfter / watchEvery)
	seen, tick, stillFor := map[tickio.Running]int{}, w.engine.Tick(), 0
	for wait.Sleep(ctx, watchEvery) {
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
	w.here.Store(fmt.Errorf("game code does not return, in the phase %q of the %s %s, at %s", call.Phase, call.Kind, call.Entity, at))
}

func (w *watchdog) askOthers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, watchEvery)
	defer cancel()
	answers, _ := w.question.Some(ctx, w.rpc.Others(), false) // a node that is silent is not this one's to report
	if i := slices.IndexFunc(answers, func(a rpc.Answer[rpc.None]) bool { return a.Err != nil && !errors.Is(a.Err, rpc.ErrGone) }); i >= 0 {
		w.elsewhere.Store(fmt.Errorf("on node %q, %w", w.rpc.Name(answers[i].Node), answers[i].Err))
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

// gameLine returns the innermost line of game code on the goroutines that have a profiler's label.
func gameLine(label, value string) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // writing to a string cannot fail
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if !strings.Contains(stack, fmt.Sprintf("%q:%q", label, value)) {
			continue
		}
		for _, frame := range profileFrame.FindAllStringSubmatch(stack, -1) {
			if function, line := frame[1], frame[2]; isGameCode(function) {
				return line
			}
		}
	}
	return "an unknown line"
}

var (
	profileFrame = regexp.MustCompile(`(?m)^#\t0x\w+\t(.+)\+0x\w+\t+(.+:\d+)$`)
	engineCode   = regexp.MustCompile(`^github\.com/worldmesh/worldmesh/(region|internal|shard)[./]`)
)

// isGameCode leaves out the engine and the standard library, whose paths start without a dot.
func isGameCode(function string) bool {
	root, _, nested := strings.Cut(function, "/")
	if !nested {
		root, _, _ = strings.Cut(function, ".")
	}
	build, _ := debug.ReadBuildInfo()
	ownModule := build != nil && strings.HasPrefix(build.Main.Path+"/", root+"/")
	return !engineCode.MatchString(function) && (root == "main" || ownModule || strings.Contains(root, "."))
}
