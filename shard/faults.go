package shard

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// faultBurst is how many faults are logged at once. After that it is one a second, since a bug
	// may strike every entity on every tick.
	faultBurst = 16
	// maxCause is how many bytes of a panic's message are logged.
	maxCause = 1000
)

var faultMessages = map[tickio.Effect]string{
	tickio.TickUndone:    "game code failed, and the entity's tick was undone",
	tickio.CauseSkipped:  "game code failed, and the entity's tick was run again without the input, event or Leave hook that caused it",
	tickio.KeepsFailing:  "an entity's game code keeps failing, and it stands still but for its events: fix the code",
	tickio.AvatarRemoved: "a player's game code keeps failing, so they were logged out and saved: fix the code",
	tickio.JoinRefused:   "game code failed as a player joined, so the login was refused and nothing saved: fix the code",
}

// faultLog logs the faults of game code, off the tick. Any goroutine may use it.
type faultLog struct {
	// severe are kept apart, so that a flood of lesser faults cannot hide them.
	minor, severe faultQueue
	longSteps     chan tickio.LongStep
	// warned tells by kind whether any space has had a long step.
	warned [256]atomic.Bool
	// writing keeps the records of one fault together.
	writing sync.Mutex
	log     *slog.Logger
}

type faultQueue struct {
	faults   chan spaceFault
	unlogged atomic.Int64
}

type spaceFault struct {
	tickio.Fault
	space world.SpaceID
}

func newFaultLog(log *slog.Logger) *faultLog {
	return &faultLog{
		minor: faultQueue{faults: make(chan spaceFault, faultBurst)}, severe: faultQueue{faults: make(chan spaceFault, faultBurst)},
		longSteps: make(chan tickio.LongStep, 256), log: log,
	}
}

func (f *faultLog) queue(space world.SpaceID, fault tickio.Fault) {
	q := &f.severe
	if fault.Effect == tickio.TickUndone || fault.Effect == tickio.CauseSkipped {
		q = &f.minor
	}
	select {
	case q.faults <- spaceFault{fault, space}:
	default:
		q.unlogged.Add(1)
	}
}

// longStep does not block, since there is room for one of every kind.
func (f *faultLog) longStep(step tickio.LongStep) {
	if !f.warned[step.Kind.Index].Swap(true) {
		f.longSteps <- step
	}
}

func (f *faultLog) run(ctx context.Context) {
	var group sync.WaitGroup
	defer group.Wait()
	group.Go(func() { f.drain(ctx, &f.minor) })
	group.Go(func() { f.drain(ctx, &f.severe) })
	for ctx.Err() == nil {
		if step, err := wait.For(ctx, f.longSteps); err == nil {
			f.log.Warn(tickio.LongStepAdvice, "kind", step.Kind.Name, "entity", step.Entity, "distance", step.Distance, "max_step", step.MaxStep)
		}
	}
}

func (f *faultLog) drain(ctx context.Context, q *faultQueue) {
	limiter := rate.NewLimiter(rate.Every(time.Second), faultBurst)
	for limiter.Wait(ctx) == nil {
		if fault, err := wait.For(ctx, q.faults); err == nil {
			f.write(&fault, q.unlogged.Swap(0))
		}
	}
}

// write gives each call of the stack a record of its own, which every log format keeps readable.
func (f *faultLog) write(fault *spaceFault, unlogged int64) {
	attrs := []any{"entity", fault.Entity, "kind", fault.Kind}
	if fault.space != world.Main {
		attrs = append(attrs, "space", fault.space.String())
	}
	if fault.Player != "" {
		attrs = append(attrs, "player", fault.Player)
	}
	if fault.Phase != "" {
		attrs = append(attrs, "phase", fault.Phase)
	}
	cause := strings.ToValidUTF8(fault.Cause[:min(len(fault.Cause), maxCause)], "")
	attrs = append(attrs, "tick", fault.Tick, "cause", cause, "lost_inputs", fault.LostInputs, "lost_events", fault.LostEvents, "unlogged_faults", unlogged)

	f.writing.Lock()
	defer f.writing.Unlock()
	f.log.Error(faultMessages[fault.Effect], attrs...)
	for _, frame := range fault.Stack {
		f.log.Error("stack", "at", frame.Source, "function", frame.Function, "entity", fault.Entity)
	}
}
