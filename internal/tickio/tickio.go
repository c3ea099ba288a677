// Package tickio is the contract between a region and whatever drives it: the server's
// goroutines, the simulator or a test. Package region implements it.
package tickio

import (
	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Program is a compiled game. Any goroutine may use it.
type Program interface {
	Rules() *world.Rules
	// In returns the game as it runs in a space. life tells an instance from earlier ones with its key, and
	// the main space ignores it. The result has the main space's Rules.SpawnKey as that is at the call.
	In(id world.SpaceID, life uint64) (Program, error)
	// NewRegion returns the empty region of block index, whose first tick will be first.
	// now is the clock that phases and handoffs are timed by, in nanoseconds.
	NewRegion(layout grid.Layout, index int, first world.Tick, now func() int64) Region
	NewRecordRunner() RecordRunner
}

// Region is one block of the world as a plain value: it has no goroutine, clock or I/O.
// A tick is Simulate, then an exchange of batches with the neighbours, then Publish.
// One goroutine at a time may use it.
type Region interface {
	// Neighbours returns the indexes of the blocks that it exchanges batches with.
	Neighbours() []int
	// Simulate runs the game for one tick. The output is valid until the next call.
	Simulate(in *Input) *Output
	// Publish takes one batch from each neighbour, makes the tick's frame, and adds the entities
	// that walked in to the output's Arrivals.
	Publish(batches []*border.Batch)
	// Frame returns the last published frame. The pointer never changes.
	Frame() *frame.Frame
	// Activity returns where the region says which game code it is in. The pointer never changes.
	Activity() *Activity
	// Backlog returns what the region holds besides entities, between ticks.
	Backlog() Backlog
	// Restore fills a new region with its share of a world that has already been running.
	Restore(share *Share)
	// Inherit, between ticks, adds to the backlog what belongs to no entity: all but its Events.
	Inherit(backlog Backlog)
	// Rewire, between ticks, moves the region to a layout in which its own block is unchanged.
	Rewire(layout grid.Layout, index int)
}

// Input is the only way into the simulation: nothing else from outside can affect it.
type Input struct {
	// Genesis runs the game's start hooks. It is set once in a world's life, for one region.
	Genesis bool
	// Steps are named steps to run, after the start hooks. Only one region gets them.
	Steps []string
	Clock ClockReading
	// Far are the entries that are due.
	Far []*border.Far
	// Missed are those that fell due while the travellers of Far were in transit, if there are any.
	// Only their Events may be read.
	Missed []*border.Far
	// Joins must stand in the region's block, and must not have been in the world for FarTicks.
	Joins []Join
	// Leaves name avatars that the region owns, or that land in it on this tick.
	Leaves []world.ID
	// Logouts are Leaves that the game may put off. Each comes again on every tick until its avatar has left.
	Logouts []Logout
	// Inputs are grouped by avatar.
	Inputs []PlayerInput
	// Replies are services' replies, commands, and notes about mail. A region takes those whose home it is, by Rules.HomeOf.
	Replies []world.Event
	// Relays are clients' messages to their viewers. They pass through and change nothing.
	Relays []world.Notice
	// Quarantine may have orders about entities that the region does not own, which it ignores.
	Quarantine []QuarantineOrder
	// Visits let tests run code as an entity that the region owns.
	Visits []Visit
}

// Join brings an entity into the world.
type Join struct {
	// Row's timers hold the ticks that they have left.
	Row world.Row
	// Name and New describe the player, if the entity is an avatar.
	Name string
	New  bool
	// Move is set if the avatar comes from another space, or brings entities.
	Move *world.Move
}

// Logout is a player's wish to leave, which was first collected Waited ticks ago.
type Logout struct {
	Avatar world.ID
	Waited uint32
}

// PlayerInput is one message from a player to their avatar.
type PlayerInput struct {
	// Avatar is zero for one that comes out of a teleport on this tick. Landing then names it.
	Landing world.ID
	Avatar  frame.Handle
	Type    uint8
	// Lag is how many ticks the player's screen was behind the last published frame.
	Lag uint8
	// Payload is the packed value.
	Payload []byte
}

// Visit calls Run with the *region.Ctx and the draft of an entity.
type Visit struct {
	Entity world.ID
	Run    func(ctx any, draft world.Draft)
}

// Output is the work that a tick leaves for the driver.
type Output struct {
	// Batches are for the neighbours, in their order. Far is for the far log, and may be nil.
	Batches []*border.Batch
	Far     *border.Far
	// Arrivals are the entities that joined or were handed to the region.
	Arrivals []Arrival
	// Saves are the avatars whose bucket is due, as of the tick before.
	Saves world.Rows
	// Left are the last rows of the avatars that left.
	Left []world.Row
	// Moves are by avatar, for those of Left that have one. Such a row stands where it is to arrive.
	Moves map[world.ID]*world.Move
	// Dismissals has those of Left that game code has let go, with the reason of each that it has kicked.
	Dismissals map[world.ID]string
	// Refused are the avatars among Arrivals that failed as they joined, and are gone again.
	Refused []world.ID
	// Tells go to one player each, wherever they are.
	Tells  []Tell
	Faults []Fault
	// Calls are those that the region has come to hold, which Publish adds to. Settled has the replies that
	// have entered, the receipt of each command that was repeated or has got further, the first outgoing mail of
	// the tick, and how far each delivery has been read.
	Calls   []Call
	Settled []world.Event
	// Steps are those of the input that have run without a fault.
	Steps []string
	// LongSteps has each kind once in a region's life.
	LongSteps []LongStep
	// PhaseNanos is the time that each of Rules.Phases took.
	PhaseNanos []int64
	// DeadLetters counts events that neither their target nor their sender could take.
	DeadLetters int
	// Conflicts counts entities that were refused because the region already had them at the
	// same or a later epoch. Anything but zero is a bug in the server.
	Conflicts int
}

// Arrival is an entity that the region has come to own.
type Arrival struct {
	Handle frame.Handle
	// Transfer is how it came. It is nil for a join.
	Transfer *border.Transfer
	// Handoff describes the change of owner. Its Reason is empty if there was none.
	Handoff handoff.Record
}

// Tell is a reliable notice for the player whose avatar is To, or for all if To is zero.
type Tell struct {
	To world.ID
	world.Notice
}

// Backlog is borrowed from the region until its next Simulate.
type Backlog struct {
	// Events will be delivered on the next tick, and DeadLetters handed to their hooks. A dead
	// letter that is not Returned goes back by the far path instead, since its sender is in transit.
	Events, DeadLetters []world.Event
	// Published are the region's far-log entries of the last 2*FarTicks ticks. Some are nil.
	Published []*border.Far
	Ledger    Ledger
	// Held are the durable messages that rest here, in no order. Nobody writes their payloads.
	Held        []world.Event
	HeldSummary HeldSummary
	// Outgoing are those of Held that are mail for the store.
	Outgoing []world.Event
	// Shared has the clock and each global that has ever changed, and is the same in every region. It is never
	// written. GlobalsHash is zero but in the globals' home.
	Shared      []world.Event
	GlobalsHash uint64
	// Steps has named steps that the world has had, and is never written. Only all regions together know them all.
	Steps []string
}

// Ledger counts what came into and went out of the world through a region. It is kept apart from
// the entities themselves, so that an audit can hold one against the other.
type Ledger struct{ Born, Died uint64 }
