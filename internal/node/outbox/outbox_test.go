package outbox

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/testkit"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

var must = testkit.Must

// rig is one node in fake time. The test's goroutine is its loop, and also steps its world.
type rig struct {
	*Outbox
	store.Accounts
	t       *testing.T
	program tickio.Program
	// saving makes each tick durable as it ends.
	saving bool
	// answers counts what has reached the game: "done", or an error's text.
	answers map[string]int
	levels  Levels
	// hang is what the service "deaf" waits for, and busyTries how often "quick" asks for another try.
	hang      chan struct{}
	busyTries int

	mu      sync.Mutex
	events  []func()
	keys    []string
	entries map[string][]byte
}

func (r *rig) Now() time.Time                                { return time.Now() }
func (r *rig) Random() uint64                                { return rand.Uint64() }
func (r *rig) After(d time.Duration, event func())           { time.AfterFunc(d, func() { r.Post(event) }) }
func (r *rig) Repeat(context.Context, time.Duration, func()) {}

func (r *rig) Post(event func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
}

func (r *rig) Go(ctx context.Context, _ time.Duration, work func(context.Context) error, done func(error)) {
	go func() { err := work(ctx); r.Post(func() { done(err) }) }()
}

func (r *rig) AddEntries(_ context.Context, entries ...store.Entry) ([][]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.entries[entries[0].Key] == nil {
		r.entries[entries[0].Key] = entries[0].Value
	}
	return [][]byte{r.entries[entries[0].Key]}, nil
}

func (r *rig) ReplaceEntry(_ context.Context, entry store.Entry) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.entries[entry.Key] = entry.Value
	return nil
}

type levelsInto struct{ *Levels }

func (levelsInto) Service(string, time.Duration, error) {}
func (levelsInto) Dropped(string)                       {}
func (l levelsInto) Outbox(levels Levels)               { *l.Levels = levels }

// calling is the request of the command "call".
type calling struct{ Deaf, Quick int }

func (r *rig) define(g *region.Game) error {
	region.NewKind[struct{}](g, "player", region.KindOptions{}).Avatar(region.AvatarHooks[struct{}]{})
	deaf := region.NewService(g, "deaf", func(context.Context, bool) (bool, error) { <-r.hang; return true, nil })
	quick := region.NewService(g, "quick", func(ctx context.Context, _ bool) (bool, error) {
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.keys = append(r.keys, region.CallKey(ctx)); len(r.keys) <= r.busyTries {
			return false, region.Retry(errors.New("busy"))
		}
		return true, nil
	})
	note := func(_ *region.Ctx, _ bool, err error) {
		if err != nil {
			r.answers[err.Error()]++
		} else {
			r.answers["done"]++
		}
	}
	deaf.OnDeadLetter(note)
	quick.OnDeadLetter(note)
	region.NewCommand[calling, bool](g, "call").Handle(func(c *region.Ctx, n calling) (bool, error) {
		for range n.Deaf {
			deaf.Call(c, true)
		}
		for range n.Quick {
			quick.Call(c, true)
		}
		return true, nil
	})
	return nil
}

func inRig(t *testing.T, test func(r *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t, entries: map[string][]byte{}, answers: map[string]int{}, hang: make(chan struct{}), saving: true}
		settings := config.Default().Settings()
		settings.Period, settings.FarTicks = 100*time.Millisecond, 2
		var err error
		r.program, err = tickio.Compile("test", settings, r.define)
		must(t, err)
		r.start(nil)
		test(r)
		close(r.hang)
	})
}

func (r *rig) start(state *tickio.State) {
	layout, err := grid.Even(r.program.Rules().Grid.Cells, 2, 1)
	must(r.t, err)
	m := engine.New(r.program, engine.Options{Layout: layout, State: state, CommandQueue: 256, Hooks: engine.Hooks{
		Call: func(c tickio.Call) { r.Called(c) }, Settled: func(e world.Event) { r.Settled(e) },
	}})
	r.Outbox = New(Options{
		Loop: loop.NewScope(r), Engine: m, RPC: rpc.NewEndpoint(rpc.Options{Engine: m}), Store: r,
		Metrics: levelsInto{&r.levels}, Log: slog.New(slog.DiscardHandler), Timeout: DefaultTimeout,
	})
	r.Start()
}

// crash goes on from the present tick with a new outbox.
func (r *rig) crash() {
	var parts []tickio.State
	for _, s := range r.Engine.Runners() {
		parts = append(parts, tickio.Capture(s.Region()))
	}
	r.Loop.Close()
	r.start(tickio.Merge(parts))
}

func (r *rig) run(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(r.rules.Period) {
		if r.Engine.Step(); r.saving {
			r.SetDurable(r.Engine.Tick())
		}
		for synctest.Wait(); ; synctest.Wait() {
			r.mu.Lock()
			events := r.events
			r.events = nil
			r.mu.Unlock()
			if len(events) == 0 {
				break
			}
			for _, event := range events {
				event()
			}
		}
	}
}

// send returns where the command's answer will be.
func (r *rig) send(key, request string) *string {
	command, err := r.rules.Commands[0].Message(key, world.Addressee{}, []byte(request))
	must(r.t, err)
	answer := new("")
	r.Send(command, func(receipt world.Event, err error) {
		var reply []byte
		if err == nil {
			reply, err = r.rules.Answer(&receipt, &command)
		}
		if *answer = string(reply); err != nil {
			*answer = err.Error()
		}
	})
	return answer
}

func (r *rig) want(when string, done, busy, late int) {
	r.t.Helper()
	want := map[string]int{"done": done, errBusy.Error(): busy, errTimeout.Error(): late}
	maps.DeleteFunc(want, func(_ string, n int) bool { return n == 0 })
	if !maps.Equal(r.answers, want) {
		r.t.Errorf("%s the answers are %v, want %v", when, r.answers, want)
	}
}

func TestNothingLeavesBeforeItsTickIsDurable(t *testing.T) {
	inRig(t, func(r *rig) {
		r.saving = false
		answer := r.send("a", `{"Quick": 1}`)
		if r.run(5 * time.Second); *answer != "" || len(r.keys) > 0 || r.levels.Calls != 1 || r.levels.Receipts != 1 || r.levels.Oldest < 3*time.Second {
			t.Errorf("the answer is %q, the service has had %q, and the levels are %+v", *answer, r.keys, r.levels)
		}
		// However long the store is away, the call is not given up.
		if r.run(time.Minute); *answer != errNoAnswer.Error() {
			t.Errorf("the sender is told %q", *answer)
		}
		r.saving, answer = true, r.send("a", ` {"Quick":1}`)
		if r.run(3 * time.Second); *answer != "true" || r.levels.Calls != 0 {
			t.Errorf("the answer is %q, and the levels are %+v", *answer, r.levels)
		}
		r.want("once it is durable", 1, 0, 0)
	})
}

func TestServiceThatHangsDelaysNoOtherAndEachOfItsCallsIsAnsweredOnce(t *testing.T) {
	inRig(t, func(r *rig) {
		const surplus = 10
		r.send("a", `{"Deaf": 64}`)
		r.run(time.Second)
		r.send("b", `{"Deaf": 4106, "Quick": 1}`)
		r.run(2 * time.Second)
		r.want("at once", 1, surplus, 0)
		r.run(DefaultTimeout + 3*time.Second)
		r.want("after the timeout", 1, maxWaiting+surplus, maxRunning)
		r.hang <- struct{}{}
		r.run(time.Second)
		r.want("once the service has come back", 1, maxWaiting+surplus, maxRunning)
	})
}

func TestACallThatMayHaveBeenServedIsNeverRefusedAsBusy(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send("a", `{"Deaf": 100}`)
		r.run(time.Second)
		r.crash()
		r.run(time.Minute)
		r.want("while the service hangs", 0, 0, maxRunning)
		for range 2*maxRunning + 100 - maxRunning {
			r.hang <- struct{}{}
			r.run(r.rules.Period)
		}
		r.run(time.Second)
		r.want("in the end", 100-maxRunning, 0, maxRunning)
	})
}

func TestACallThatWasOnTheFarPathAtACrashIsNeverRefusedAsBusy(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send("a", `{"Deaf": 100}`)
		r.run(2 * r.rules.Period) // the command has run, and its calls have yet to open
		r.crash()
		r.run(time.Minute)
		r.want("while the service hangs", 0, 0, maxRunning)
		for range 100 {
			r.hang <- struct{}{}
			r.run(r.rules.Period)
		}
	})
}

func TestACallKeepsItsKeyThroughRetriesACrashAndARestore(t *testing.T) {
	inRig(t, func(r *rig) {
		r.busyTries = 12
		r.send("a", `{"Quick": 1}`)
		r.run(2 * time.Second)
		r.crash()
		r.run(2 * time.Second)
		must(t, Resalt(t.Context(), r, r.Engine.Tick()))
		r.crash()
		r.run(time.Minute)
		if r.want("in the end", 1, 0, 0); len(r.keys) != 13 || len(slices.Compact(r.keys)) != 1 {
			t.Errorf("the keys are %q", r.keys)
		}
	})
}

func TestTheSameCallHasAnotherKeyInAnotherWorldAndAfterARestore(t *testing.T) {
	inRig(t, func(r *rig) {
		again := func() {
			r.Loop.Close()
			r.start(nil)
			r.send("a", `{"Quick": 1}`)
			r.run(time.Second)
		}
		again()
		again()
		must(t, Resalt(t.Context(), r, 0))
		again()
		r.mu.Lock()
		clear(r.entries)
		r.mu.Unlock()
		again()
		if k := r.keys; len(k) != 4 || k[0] != k[1] || k[2] == k[0] || k[3] == k[0] || k[3] == k[2] {
			t.Errorf("the keys are %q", k)
		}
	})
}

func TestAStopWaitsForARunningCall(t *testing.T) {
	inRig(t, func(r *rig) {
		r.send("a", `{"Deaf": 1}`)
		r.run(time.Second)
		closed := false
		r.Close(5*time.Second, func() { closed = true })
		if r.run(time.Second); closed {
			t.Error("the outbox has closed during a call")
		}
		r.hang <- struct{}{}
		r.send("b", `{"Quick": 1}`)
		if r.run(time.Second); !closed || len(r.keys) > 0 {
			t.Errorf("closed is %v, and the calls since are %q", closed, r.keys)
		}
		r.crash()
		r.run(time.Second)
		r.want("after the restart", 2, 0, 0)
	})
}
