package tickio

import "github.com/worldmesh/worldmesh/internal/world"

// RecordRunner runs the game's code for records. Like a Region it has no goroutine, clock or I/O, and one
// goroutine at a time may use it.
type RecordRunner interface {
	// Run gives a record one letter, or wakes it for its timers. The caller owns the output.
	Run(in RecordInput) RecordOutput
	// Activity is as that of a Region.
	Activity() *Activity
}

// RecordInput is all that one run of a record depends on.
type RecordInput struct {
	Address world.Address
	// State is a packed value of the event Type, which has world.RoleRecord. Nobody writes it.
	Type  uint16
	State []byte
	Tick  world.Tick
	// Letter is mail or a command, and nil for the timers.
	Letter *world.Event
	// Salt keeps two runs on one tick from drawing the same random numbers.
	Salt uint32
}

// RecordOutput is what a run has done.
type RecordOutput struct {
	// State is nil if nothing has happened, since the record has no handler or has had a Fault.
	State []byte
	Fault *Fault
	// Letters are outgoing mail and receipts.
	Letters []world.Event
	Tells   []RecordTell
}

// RecordTell is a notice for those of some players who are online. Zero among them is everyone.
type RecordTell struct {
	To     []world.ID
	Notice world.Notice
	// ID is set by the node that sends it to all others.
	ID uint64
}
