// Package regiontest steps a game in a test, without a network, a clock or goroutines.
//
// Everything else is real: the regions, their borders, and the replica that each player holds.
// After every tick the world is audited, and a fault in game code, a view error, a misspelt field or
// a write through a component's read-only view fails the test. When the test ends, its ticks are run a
// second time, as a server's recovery would, and must give the same world.
//
//   - To begin, call [New], and then advance with [World.Step] or [World.Until].
//   - To play, [World.Join], and then [Player.Send], [Player.Hold] or, with a bot, [Player.Play].
//   - To arrange a scene, use [Spawn], [As] and [Edit].
//   - To look, use [Get], [Find], [All], [Component] and [Global], or a player's View and [Player.Told].
//   - To reach in from outside, use [World.Command].
//   - To try a patch, give the next build to [World.Restart]. To let time pass, use [World.RestartAfter].
//   - To compare layouts, set "world.regions" in [Options] and compare [World.Hash].
package regiontest

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// Options configure a test world. The zero value is the server's default world, 24,000 units square
// around the origin, in 2x2 regions whose borders are the X and Y axes. New copies the maps.
type Options struct {
	// Settings override keys of the server's configuration, such as "world.regions": "3x5".
	Settings map[string]string
	// Scenario is what the game finds in its World.
	Scenario *region.Scenario
	// Saves are the saved characters, by name, that the world starts with. See World.Saves.
	// One that the game would lose data of fails the test, as it stops a server's start.
	Saves map[string][]byte
	// Start is the wall clock on the first tick. Zero is the start of 2030, or a time after the world that Saves are from.
	Start time.Time
	// OnFault, if set, gets the faults of game code, which otherwise fail the test.
	OnFault func(entity region.ID, tick region.Tick, cause string)
	// NoReplay leaves out the second run, for a test whose game code reads a variable that the test changes.
	NoReplay bool
}

// World is a game under test. It belongs to the test's goroutine.
type World struct {
	t       testing.TB
	options Options
	engine  *engine.Engine
	players []*Player
	saves   map[string][]byte
	outside
	handoffs map[region.ID]int
	spawned  uint32
	replays  replays
	// before is the tick before its first.
	before region.Tick
}

// New defines a game and returns its world, which has not ticked yet.
func New(t testing.TB, define func(*region.Game) error, options Options) *World {
	t.Helper()
	return start(t, define, options, nil)
}

// start goes on from the checkpoint saved, unless that is nil.
func start(t testing.TB, define func(*region.Game) error, options Options, saved []byte) *World {
	t.Helper()
	options.Settings = maps.Clone(options.Settings)
	var sources config.Sources
	for key, value := range options.Settings {
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value, Flag: "Options.Settings"})
	}
	w := &World{t: t, options: options, saves: map[string][]byte{}, handoffs: map[region.ID]int{}}
	for name, save := range options.Saves {
		w.saves[name] = save
	}
	cfg, err := config.Load(sources, nil)
	w.must(err)
	settings := cfg.Settings()
	settings.Scenario, settings.CheckViews = (*world.Scenario)(options.Scenario), true
	program, err := tickio.Compile("test", settings, define)
	w.must(err)
	start := defaultStart.UnixNano()
	for _, name := range slices.Sorted(maps.Keys(w.saves)) {
		row, err := character.Decode(program.Rules(), name, w.saves[name])
		if err != nil {
			t.Fatalf("this build cannot load the character of %q: %v", name, err)
		}
		start = max(start, *program.Rules().WorldBorn(row)+int64(time.Second))
	}
	if options.Start.IsZero() {
		w.options.Start = time.Unix(0, start)
	}
	last := &checkpoint.Checkpoint{}
	if saved != nil {
		if last, _, err = checkpoint.Decode(program.Rules(), saved); err != nil {
			t.Fatalf("this build cannot load the world: %v", err)
		}
	}
	columns, rows, err := config.ParseRegions(cmp.Or(cfg.World.Regions, "2x2"))
	w.must(err)
	layout, err := grid.Even(settings.Grid.Cells, columns, rows)
	w.must(err)
	w.engine = engine.New(program, engine.Options{Layout: layout, State: last.State, Started: w.options.Start.UnixNano(), CommandQueue: 8192, Hooks: engine.Hooks{
		Journal: w.journalHook(program),
		Call:    func(call tickio.Call) { w.calls = append(w.calls, call) },
		Settled: w.settle,
		Handoff: func(record handoff.Record) { w.handoffs[record.Entity]++ },
		LongStep: func(s tickio.LongStep) {
			t.Logf("warning: %s (kind %q, %g units with MaxStep %g)", tickio.LongStepAdvice, s.Kind.Name, s.Distance, s.MaxStep)
		},
		Fault: func(f tickio.Fault) {
			if options.OnFault == nil {
				t.Fatalf("tick %d: %s %s: %s\n%s", f.Tick, f.Kind, f.Entity, f.Cause, f.Stack)
			}
			options.OnFault(f.Entity, f.Tick, f.Cause)
		},
	}})
	w.before = w.Tick()
	w.findCalls()
	return w
}

func (w *World) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// Tick returns the last tick that was stepped.
func (w *World) Tick() region.Tick { return w.engine.Tick() }

// Step runs that many ticks. Calls to services are answered between one tick and the next.
func (w *World) Step(ticks int) {
	w.t.Helper()
	for range ticks {
		for _, p := range w.players {
			p.transmit()
		}
		w.beginStretch()
		w.engine.Step()
		w.replays.visited = false
		w.serveCalls()
		w.audit()
		w.receive()
	}
}

// Until steps until done reports true, and returns how many ticks that took. It fails the test if
// limit ticks are not enough.
func (w *World) Until(limit int, done func() bool) int {
	w.t.Helper()
	for ticks := 0; ticks <= limit; ticks++ {
		if done() {
			return ticks
		}
		w.Step(1)
	}
	w.t.Fatalf("still waiting after %d ticks", limit)
	return limit
}

func (w *World) audit() {
	w.t.Helper()
	var censuses []audit.Census
	for _, s := range w.engine.Runners() {
		censuses = append(censuses, audit.Take(s.Region(), s.Block()))
	}
	if result := audit.Judge(w.engine.Rules(), censuses); result.Violations() > 0 {
		w.t.Fatalf("tick %d: %q", result.Tick, result.Problems)
	}
}

// Hash returns the world hash, which must be the same for every layout.
func (w *World) Hash() uint64 {
	var sum uint64
	for _, s := range w.engine.Runners() {
		sum += audit.Hash(s.Region())
	}
	return sum
}

// Handoffs returns how many times an entity has changed regions.
func (w *World) Handoffs(id region.ID) int { return w.handoffs[id] }
