package tickio

import (
	"fmt"
	"strings"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Fault is a failure of game code: the first of one entity on one tick. It belongs to whoever gets it.
type Fault struct {
	Entity world.ID
	Kind   string
	// Player is the name of an avatar's player. The region's driver fills it in.
	Player string
	// Phase is as in Running. It is empty for a bad number, which is found once all code has run.
	Phase string
	Tick  world.Tick
	Cause string
	Stack Stack

	Effect Effect
	// LostInputs and LostEvents count those that the entity did not take because of it.
	LostInputs, LostEvents int
}

// Effect is what a region did about a fault. It is a plain value.
type Effect uint8

// The effects.
const (
	// TickUndone means that nothing of the entity's tick is left.
	TickUndone Effect = iota
	// CauseSkipped means that the tick was run again without the inputs, events or Leave hook that failed.
	CauseSkipped
	// KeepsFailing is said once of an entity that is no avatar. From then on it takes its events
	// even on ticks on which its phases fail.
	KeepsFailing
	// AvatarRemoved means that it kept failing, and was logged out.
	AvatarRemoved
	// JoinRefused means that it failed on its first tick, and never entered the world.
	JoinRefused
)

// Stack is the calls of game code that led to a panic, innermost first. Nobody writes it.
type Stack []StackFrame

// StackFrame is one call. It is a plain value.
type StackFrame struct {
	Function string
	// Source is a file and a line, with a colon between.
	Source string
}

// String returns a line for each call.
func (s Stack) String() string {
	var b strings.Builder
	for _, frame := range s {
		fmt.Fprintf(&b, "%s %s\n", frame.Source, frame.Function)
	}
	return b.String()
}

// LongStep is a move that became a teleport because it was over Rules.MaxStep. It is a plain value.
type LongStep struct {
	Entity   world.ID
	Kind     *world.Kind
	Distance float64
	MaxStep  float64
}

// LongStepAdvice is what the author of a game is told about a LongStep.
const LongStepAdvice = "game code moved an entity farther than MaxStep in one tick, which is a teleport and takes it out of the world " +
	"for world.far_ticks: raise g.MaxStep, or call c.Teleport if that is meant"
