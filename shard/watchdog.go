package shard

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/atomic"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// stuckAfter is how long one call of game code may take. It is counted in looks and not in time, so that a
	// pause of the whole process is blamed on nobody.
	stuckAfter = 3 * time.Second
	watchEvery = 250 * time.Millisecond
	stuckLooks = int(stuckAfter / watchEvery)
	// longLooks is for code that may be building a whole world, and for a stack that shows no game code.
	longLooks = int(time.Minute / watchEvery)
	// gatherLooks lets the other calls that are stuck on the same tick be found, so that one recovery does for all.
	gatherLooks = 2

	unknownLine = "an unknown line"
)

// watchdog finds game code that does not return, puts it in quarantine, and has the world recover without it.
type watchdog struct {
	engine     *engine.Engine
	rpc        *rpc.Endpoint
	log        *slog.Logger
	quarantine *quarantineKeeper
	all        *watchdogs
	abandoned  *abandonedCode
	// recover ends this world on every node.
	recover func(cause error)
	// unstopped is why the regions were still running when they were to stop, or nil.
	unstopped error
	// here and elsewhere describe the call that is stuck on this node or on another, or are nil.
	here, elsewhere atomic.Error
	question        *rpc.Question[rpc.None, rpc.None]

	// What follows belongs to the goroutine that looks. stillFor counts the looks since tick.
	seen     map[tickio.Running]stuckCall
	tick     world.Tick
	stillFor int
}

// watchdogs has those of all worlds that run as its keys. One goroutine looks at them all, since there may be thousands.
type watchdogs struct{ sync.Map }

func (all *watchdogs) each(visit func(*watchdog)) {
	all.Range(func(key, _ any) bool {
		w, _ := key.(*watchdog)
		visit(w)
		return true
	})
}

func (all *watchdogs) run(ctx context.Context) {
	for wait.Sleep(ctx, watchEvery) {
		runtime.Gosched() // a call that only waits for a core gets one between two looks
		all.each(func(w *watchdog) { w.look(ctx) })
	}
}

// stuckCall is what is known of a call that has been seen to run.
type stuckCall struct {
	looks int
	at    string
	// stored is the look on which the store took it, and failed is set once the log says that it does not.
	stored int
	failed bool
}

func newWatchdog(r *worldRuntime, joins bool) *watchdog {
	s := r.shard
	w := &watchdog{
		engine: r.engine, rpc: r.endpoint, log: r.world.Log(), all: &s.watchdogs, abandoned: &s.abandoned,
		quarantine: &quarantineKeeper{shard: s, engine: r.engine, joins: joins, seen: map[world.ID]bool{}},
		recover:    r.world.Abandon,
	}
	w.question = rpc.Define(r.endpoint, "stuck", func(context.Context, rpc.None) (rpc.None, error) { return false, w.here.Load() })
	return w
}

// Stuck returns why the world stands still, if game code on any node is the cause.
func (w *watchdog) Stuck() error { return errors.Join(w.here.Load(), w.elsewhere.Load()) }

func (w *watchdog) look(ctx context.Context) {
	before, stuck := w.seen, false
	w.seen = map[tickio.Running]stuckCall{}
	for _, call := range w.engine.Running() {
		c := before[call]
		if c.looks++; c.looks >= stuckLooks {
			w.handle(ctx, call, &c)
			stuck = true
		}
		w.seen[call] = c
	}
	if !stuck && w.here.Swap(nil) != nil {
		w.log.Info("the game code that was stuck has returned")
	}
	if w.stillFor++; w.tick != w.engine.Tick() {
		w.tick, w.stillFor = w.engine.Tick(), 0
		w.elsewhere.Store(nil)
	} else if w.stillFor >= stuckLooks && len(w.rpc.Others()) > 0 {
		w.askOthers(ctx)
	}
}

// handle stores a call before the log or Stuck names it, since the process may be ended as soon as they do.
func (w *watchdog) handle(ctx context.Context, call tickio.Running, c *stuckCall) {
	if c.looks == stuckLooks {
		c.at = gameLine(w.engine.Labels(call.Region)...)
	}
	cause := fmt.Errorf("game code does not return, in the phase %q of the %s %s, at %s", call.Phase, cmp.Or(call.Kind, "hook"), call.Entity, c.at)
	defer w.here.Store(cause)
	log, rules := w.log.With("kind", call.Kind, "entity", call.Entity, "phase", call.Phase, "at", c.at, "tick", call.Tick), w.engine.Rules()
	building := call.Kind == "" && (call.Phase == tickio.StartHook.Name(rules) || call.Phase == tickio.NamedStep.Name(rules))
	switch {
	case c.stored > 0:
		if c.looks == c.stored+gatherLooks {
			w.recover(cause)
		}
	case (building || c.at == unknownLine) && c.looks < longLooks:
		if c.looks == stuckLooks {
			log.Warn("game code has run for 3 s, and the world waits for it; after a minute it is put in quarantine")
		}
	default:
		if err := w.quarantine.add(ctx, call, c.at); err == nil {
			c.stored = c.looks
			log.Error("game code has not returned, so it is put in quarantine and the world goes on without it")
		} else if !c.failed {
			c.failed = true
			log.Error("game code has not returned, and the world stands still until the store can put it in quarantine", "error", err)
		}
	}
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
	w.all.Store(w, nil)
	defer w.all.Delete(w)
	w.quarantine.awaitList(ctx)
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
	w.engine.Interrupt()
	w.abandoned.add(abandonedItem{calls: func() int { return len(w.engine.Running()) }, ended: stopped})
}

// Supervise runs game code for a login. If that does not return, the login fails without it. It is not run
// again for that player meanwhile, or each of the client's retries would take another core.
func (w *watchdog) Supervise(hook string, avatar world.ID, call func() error) error {
	labels := []string{"login", avatar.String()}
	if !w.abandoned.hasLogin(avatar) {
		var outcome error
		ended := make(chan struct{})
		go pprof.Do(context.Background(), pprof.Labels(labels...), func(context.Context) { outcome = call(); close(ended) })
		for range stuckLooks {
			select {
			case <-ended:
				return outcome
			case <-time.After(watchEvery):
			}
		}
		w.abandoned.add(abandonedItem{login: avatar, calls: func() int { return 1 }, ended: ended})
	}
	return fmt.Errorf("game code does not return, in %s of the %s %s, at %s", hook, w.engine.Rules().Avatar.Name, avatar, gameLine(labels...))
}

// gameLine returns the innermost line of game code on the goroutines that have those keys and values as the profiler's labels.
func gameLine(labels ...string) string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // writing to a string cannot fail
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		labelled := true
		for pair := range slices.Chunk(labels, 2) {
			labelled = labelled && strings.Contains(stack, fmt.Sprintf("%q:%q", pair[0], pair[1]))
		}
		if !labelled {
			continue
		}
		for _, frame := range profileFrame.FindAllStringSubmatch(stack, -1) {
			if function, line := frame[1], frame[2]; isGameCode(function) {
				return line
			}
		}
	}
	return unknownLine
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
