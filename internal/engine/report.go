package engine

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Report describes one tick of one region.
type Report struct {
	Region grid.RegionID
	// Index is the runner's place among this node's.
	Index int
	Tick  world.Tick
	// Late is how long after its time the tick began. It is zero without a clock.
	Late time.Duration
	// Simulate, Publish and Replicate are the parts of the tick. Waiting is in none of them.
	Simulate, Publish, Replicate time.Duration
	// Work is the time of the whole tick on one core: Busy, but with all jobs of replication
	// added up, whichever core took them.
	Work time.Duration
	// PhaseNanos are the parts of Simulate that Rules.Phases names.
	PhaseNanos []int64

	Entities, Players, Ghosts int
	// KindEntities adds up to Entities, and Asleep is a part of it.
	KindEntities []int
	Asleep       int

	// CommandWaits has an item for each command that was run.
	CommandWaits                []time.Duration
	QueueDepth, CommandsDropped int
	Inputs, SkippedInputs       int
	DroppedRelays               int
	DeadLetters, Conflicts      int
	Views                       replication.Stats
}

// Busy returns the time that the tick's work took.
func (r *Report) Busy() time.Duration { return r.Simulate + r.Publish + r.Replicate }
