package region

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Game collects a game's declarations. It is handed to the game's define function, and only
// that function may use it. A declaration that is wrong is reported when the function returns.
type Game struct {
	// Reach is how far an entity can see and query, and how far its events arrive on the next
	// tick. It starts as the view distance. More than that widens the ghost halo.
	Reach float64
	// MaxStep is the longest move in one tick; a longer one is a teleport. It starts as 100.
	MaxStep float64

	program *program
	errs    []error
	// requests has each service's type of request, for declareInnerEvents.
	requests []*world.Message
	// refusals wait for declareSpawnEvents.
	refusals  []refusalHandler
	schedules []schedule
}

// World describes the world that a game is being defined for. Game code may keep and read it.
type World struct {
	// Bounds holds every position. An entity that moves out of it stops at its edge.
	Bounds geom.Box
	// Period is the game time that one tick stands for.
	Period       time.Duration
	Seed         uint64
	ViewDistance float64
	// Scenario is nil unless sim, bench or --workload decides the population.
	Scenario *Scenario
}

// Scenario is the population that a tool asks of a game, in place of the configured one. All
// regions share it, so do not change it.
type Scenario struct {
	// Monsters is how many entities the game should create that no player controls.
	// With none, the game should create nothing but avatars.
	Monsters int
	// Sites are where the players are. Monsters belong within SiteRadius of them.
	Sites      []Vec3
	SiteRadius float64
}

// World describes the world.
func (g *Game) World() World {
	rules := &g.program.rules
	return World{
		Bounds: rules.Grid.Bounds, Period: rules.Period, Seed: rules.Seed, ViewDistance: rules.ViewDistance,
		Scenario: (*Scenario)(rules.Scenario),
	}
}

// Ticks returns how many ticks it takes for d to pass, to the nearest.
func (g *Game) Ticks(d time.Duration) int { return g.program.rules.Ticks(d) }

// Phase is a named, timed part of the tick. Phases run in the order of their declaration, after the
// two that are built in: "character save" and "events". Only the define function may use it.
type Phase struct {
	steps []step
}

// step runs one function for every entity of a kind.
type step struct {
	kind *world.Kind
	run  func(c *Ctx)
}

// Phase declares the next phase. Kind.Each gives it work.
func (g *Game) Phase(name string) *Phase {
	p := g.program
	g.checkName("phase", name, p.rules.Phases)
	phase := &Phase{}
	p.phases, p.rules.Phases = append(p.phases, phase), append(p.rules.Phases, name)
	return phase
}

// OnStart adds a function that populates a new world. It runs once, without an entity, so what
// it spawns takes the far path and appears a few ticks later. To add to a world that exists, use Once.
// It is for the main space: see [Space.OnStart].
func (g *Game) OnStart(start func(c *Ctx)) { g.Main().OnStart(start) }

// Share sends value to every client at login, as JSON. It is for static data, such as terrain
// or what a client needs to predict its own movement. All that a game shares and declares may take
// 32 MiB as JSON. Clients get it in every space: see [Space.Share].
func (g *Game) Share(name string, value any) { g.share(g.program.rules.Shared, name, value) }

func (g *Game) share(shared map[string]json.RawMessage, name string, value any) {
	data, err := json.Marshal(value)
	if err != nil {
		g.failf("sharing %q: %w", name, err)
	}
	shared[name] = data
}

// checkDescription refuses a game that no client could log in to.
func (g *Game) checkDescription() {
	if len(g.errs) > 0 {
		return
	}
	if err := protocol.Describe(&g.program.rules).Check(); err != nil {
		g.failf("its description cannot be sent to clients: %w", err)
	}
	for _, s := range g.program.spaces[1:] {
		in := *g.program
		in.enter(s, s.id(), 0)
		if err := protocol.Describe(&in.rules).Check(); err != nil && len(g.errs) == 0 {
			g.failf("the description of space %q cannot be sent to clients: %w", s.Name(), err)
		}
	}
}

func (g *Game) failf(format string, args ...any) {
	g.errs = append(g.errs, fmt.Errorf(format, args...))
}

// maxDeclared keeps the index of a kind or message within a byte.
const maxDeclared = 255

func (g *Game) checkName(what, name string, taken []string) {
	switch {
	case name == "":
		g.failf("a %s has no name: give it one", what)
	case slices.Contains(taken, name):
		g.failf("the %s %q is declared twice: rename one", what, name)
	case len(taken) >= maxDeclared:
		g.failf("the %s %q is one too many: the most is %d", what, name, maxDeclared)
	}
}

// describe returns the schema of T, as of gives it. If there is none it returns an empty one, so that
// the remaining declarations can go on and have their own errors reported.
func describe[T any](g *Game, what, name string, of func(reflect.Type) (*schema.Type, error)) *schema.Type {
	t, err := of(reflect.TypeFor[T]())
	if err != nil {
		g.failf("%s %q: %w", what, name, err)
		return schema.NewStruct(nil)
	}
	return t
}
