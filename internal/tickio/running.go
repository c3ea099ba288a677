package tickio

import (
	"runtime"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Running is the game code that a region is in. It is a plain value.
type Running struct {
	Region grid.RegionID
	// Kind is empty for code without an entity. For a filter, both are those of its target.
	Entity world.ID
	Kind   string
	// Viewer is the avatar that a filter is asked about, and otherwise zero.
	Viewer world.ID
	// Phase is one of the game's, or the name of a Phase constant.
	Phase string
	Tick  world.Tick
}

// Phase names a part of the game's code: an index into Rules.Phases, or one of the constants.
// It is a plain value.
type Phase int32

// The game code that runs outside the game's own phases.
const (
	EventHandler Phase = -1 - iota
	JoinHook
	LeaveHook
	StartHook
	NamedStep
	DeadLetterHook
	ViewFilter
	TestCode
	GlobalHandler
	ArriveHook
	StayHook
)

var hookNames = [...]string{"events", "Join", "Leave", "OnStart", "Once", "OnDeadLetter", "Filter", "regiontest.As", "a global's handler", "OnArrive", "Stay"}

// Name returns the phase as the game's author knows it.
func (p Phase) Name(rules *world.Rules) string {
	if p < 0 {
		return hookNames[-1-p]
	}
	return rules.Phases[p]
}

// Activity tells other goroutines which game code one goroutine is in. Only that one may write
// it, and any may call Read and Interrupt. The zero value is in none.
type Activity struct {
	entity, viewer, tick atomic.Uint64
	// code is zero outside game code. Otherwise it has the phase above one more than the kind's
	// index, above a set bit.
	code        atomic.Int64
	interrupted atomic.Bool
}

// Begin says which code runs from now on. kind is nil if that has no entity.
func (a *Activity) Begin(tick world.Tick, phase Phase, kind *world.Kind) {
	code := int64(phase)<<32 | 1
	if kind != nil {
		code |= (int64(kind.Index) + 1) << 1
	}
	// A load costs far less than a store, and these seldom change.
	if a.tick.Load() != uint64(tick) {
		a.tick.Store(uint64(tick))
	}
	if a.code.Load() != code {
		a.code.Store(code)
	}
}

// Step says whose turn it is.
func (a *Activity) Step(entity world.ID) { a.entity.Store(uint64(entity)) }

// StepFilter is Step for a filter.
func (a *Activity) StepFilter(viewer, target world.ID) {
	if a.Step(target); a.viewer.Load() != uint64(viewer) {
		a.viewer.Store(uint64(viewer))
	}
}

// Interrupt has the goroutine end at its next ExitIfInterrupted.
func (a *Activity) Interrupt() { a.interrupted.Store(true) }

// ExitIfInterrupted ends the goroutine in a way that game code cannot recover from, as it could from a panic.
func (a *Activity) ExitIfInterrupted() {
	if a.interrupted.Load() {
		a.exit()
	}
}

//go:noinline
func (a *Activity) exit() {
	a.End()
	runtime.Goexit()
}

// End says that no game code runs.
func (a *Activity) End() {
	if a.code.Load() != 0 {
		a.code.Store(0)
	}
}

// Read returns all but the Region. Its parts agree only if the code has stood still meanwhile.
func (a *Activity) Read(rules *world.Rules) (running Running, ok bool) {
	code := a.code.Load()
	if code == 0 {
		return running, false
	}
	running = Running{Entity: world.ID(a.entity.Load()), Viewer: world.ID(a.viewer.Load()), Phase: Phase(code >> 32).Name(rules), Tick: world.Tick(a.tick.Load())}
	if kind := uint32(code) >> 1; kind != 0 {
		running.Kind = rules.Kinds[kind-1].Name
	}
	return running, true
}
