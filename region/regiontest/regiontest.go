// Package regiontest steps a game in a test, without a network, a clock or goroutines.
//
// Everything else is real: the regions, their borders, and the replica that each player holds.
// After every tick the world is audited, and a fault in game code, a view error, a misspelt field or
// a write through a component's read-only view fails the test. When the test ends, its ticks are run a
// second time, as a server's recovery would, and must give the same world.
//
//   - To begin, call [New], and then advance with [World.Step] or [World.Until].
//   - To play, [World.Join], and then [Player.Send], [Player.Hold] or, with a bot, [Player.Play].
//   - To try the login hook, use [World.Login].
//   - To arrange a scene, use [Spawn], [As] and [Edit].
//   - To look, use [Get], [Find], [All], [Component], [Global] and [Record], or a player's View and [Player.Told].
//   - To follow a player into another space, use [Player.Location], [World.In] and [World.Spaces].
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

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/localmail"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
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

// World is a game under test, as seen from one of its spaces: the main one, unless it comes from [World.In].
// It belongs to the test's goroutine.
type World struct {
	*game
	engine *engine.Engine
	outside
	replays replays
	// inUse is the last tick on which it had a player, or was new.
	inUse region.Tick
}

// game is what the spaces of a test share.
type game struct {
	t             testing.TB
	options       Options
	program       tickio.Program
	columns, rows int
	// spaces are in the order in which they were made, the main one first.
	spaces   []*World
	players  []*Player
	saves    map[string][]byte
	handoffs map[region.ID]int
	spawned  uint32
	// before is the tick before its first.
	before region.Tick
	// stored has the mail and the records.
	stored *localmail.Rows
	mail   *localmail.Office
}

// New defines a game and returns its world, which has not ticked yet.
func New(t testing.TB, define func(*region.Game) error, options Options) *World {
	t.Helper()
	return start(t, define, options, nil, &localmail.Rows{})
}

// start goes on from the checkpoints saved, which have the main space's first if there are any.
func start(t testing.TB, define func(*region.Game) error, options Options, saved []savedSpace, stored *localmail.Rows) *World {
	t.Helper()
	options.Settings = maps.Clone(options.Settings)
	var sources config.Sources
	for key, value := range options.Settings {
		sources.Overrides = append(sources.Overrides, config.Override{Key: key, Value: value, Flag: "Options.Settings"})
	}
	g := &game{t: t, options: options, saves: map[string][]byte{}, handoffs: map[region.ID]int{}}
	for name, save := range options.Saves {
		g.saves[name] = save
	}
	cfg, err := config.Load(sources, nil)
	g.must(err)
	settings := cfg.Settings()
	settings.Scenario, settings.CheckViews = (*world.Scenario)(options.Scenario), true
	program, err := tickio.Compile("test", settings, define)
	g.must(err)
	start := defaultStart.UnixNano()
	for _, name := range slices.Sorted(maps.Keys(g.saves)) {
		row, err := character.Decode(program.Rules(), name, g.saves[name])
		if err != nil {
			t.Fatalf("this build cannot load the character of %q: %v", name, err)
		}
		start = max(start, *program.Rules().WorldBorn(row)+int64(time.Second))
	}
	if options.Start.IsZero() {
		g.options.Start = time.Unix(0, start)
	}
	g.program = program
	g.openMail(stored)
	g.columns, g.rows, err = config.ParseRegions(cmp.Or(cfg.World.Regions, "2x2"))
	g.must(err)
	if saved == nil {
		saved = []savedSpace{{address: address{id: world.Main}}}
	}
	for _, s := range saved {
		if program.Rules().CheckSpace(s.id) != nil { // the build has dropped it
			continue
		}
		if g.open(s.address, s.checkpoint); s.id == world.Main {
			g.before = g.main().Tick()
		}
	}
	for _, space := range program.Rules().Spaces {
		if !space.Instanced {
			g.reach(world.SpaceID{Name: space.Name})
		}
	}
	return g.main()
}

func (g *game) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// Tick returns the last tick that was stepped.
func (w *World) Tick() region.Tick { return w.main().engine.Tick() }

// Step runs that many ticks in every space. Calls to services are answered, mail is carried and records run between
// one tick and the next.
func (w *World) Step(ticks int) {
	w.t.Helper()
	for range ticks {
		for _, p := range w.players {
			p.transmit()
		}
		for _, s := range w.spaces {
			s.beginStretch()
			s.engine.Step()
			s.replays.visited = false
			s.serveCalls()
			s.audit()
		}
		w.exchangeMail()
		w.receive()
		w.removeEmpty()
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

// Hash returns the hash of all spaces, which must be the same for every layout.
func (w *World) Hash() uint64 {
	var sum uint64
	for _, space := range w.spaces {
		for _, s := range space.engine.Runners() {
			sum += audit.Hash(s.Region())
		}
	}
	return sum
}

// Handoffs returns how many times an entity has changed regions.
func (w *World) Handoffs(id region.ID) int { return w.handoffs[id] }
