package tickio

import (
	"bytes"
	"slices"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
)

// State is all that the game depends on at the end of a tick, for one region or several, with
// no trace of a layout. It shares no memory that a region writes.
type State struct {
	Tick world.Tick
	Rows []world.Row
	// Events, DeadLetters and Published are as in Backlog, but no entry is nil.
	Events, DeadLetters []world.Event
	Published           []*border.Far
	// Held and Shared are as in Backlog.
	Held, Shared []world.Event
	// Steps are the named steps that have run, as from MergeSteps.
	Steps []string
}

// MergeSteps returns the names that are in either list, sorted and each once.
func MergeSteps(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// CaptureBacklog is Capture without the rows.
func CaptureBacklog(region Region) State {
	backlog := region.Backlog()
	return State{
		Tick: region.Frame().Tick, Steps: backlog.Steps, Shared: backlog.Shared,
		Events: CloneEvents(backlog.Events), DeadLetters: CloneEvents(backlog.DeadLetters), Held: slices.Clone(backlog.Held),
		Published: slices.DeleteFunc(slices.Clone(backlog.Published), func(far *border.Far) bool { return far == nil }),
	}
}

// Capture copies a region's state. It must be called between its ticks.
func Capture(region Region) State {
	f, s, size := region.Frame(), CaptureBacklog(region), 0
	s.Rows = make([]world.Row, 0, f.OwnedCount())
	for h := range f.AllOwned() {
		size += f.Kind(h).RowSize
	}
	copies := make([]byte, 0, size)
	for h := range f.AllOwned() {
		row, start := f.Row(h), len(copies)
		copies = append(copies, row.Bytes()...)
		s.Rows = append(s.Rows, world.RowAt(slices.Clip(copies[start:]), row.Extra))
	}
	return s
}

// Merge returns the state of several regions, captured at one tick.
func Merge(parts []State) *State {
	whole := &State{Tick: parts[0].Tick, Shared: parts[0].Shared}
	for _, part := range parts {
		whole.Rows, whole.Published = append(whole.Rows, part.Rows...), append(whole.Published, part.Published...)
		whole.Events, whole.DeadLetters = append(whole.Events, part.Events...), append(whole.DeadLetters, part.DeadLetters...)
		whole.Steps, whole.Held = MergeSteps(whole.Steps, part.Steps), append(whole.Held, part.Held...)
	}
	return whole
}

// UnderWay returns the entries that have yet to arrive.
func (s *State) UnderWay(rules *world.Rules) []*border.Far {
	return slices.DeleteFunc(slices.Clone(s.Published), func(far *border.Far) bool { return far.Tick+rules.FarTicks <= s.Tick })
}

// Entities returns every entity, those in transit included.
func (s *State) Entities(rules *world.Rules) []world.Row {
	rows := slices.Clone(s.Rows)
	for _, far := range s.UnderWay(rules) {
		for _, traveller := range far.Travellers {
			rows = append(rows, traveller.Row)
		}
	}
	return rows
}

// CloneEvents returns a copy of events that has its own payloads.
func CloneEvents(events []world.Event) []world.Event {
	events = slices.Clone(events)
	for i := range events {
		events[i].Payload = bytes.Clone(events[i].Payload)
	}
	return events
}

// Share is what a new region starts with. The region copies it.
type Share struct {
	// Owned are the entities that it is to write, each within the margin of its block.
	Owned []world.Row
	// Around has at least all other entities in its halo. More, and repeats, do no harm.
	Around []world.Row
	// Removed have lately left the world, which views that skipped a tick have yet to hear.
	Removed []Removed
	// Events are for Owned, and will be delivered on the next tick.
	Events []world.Event
	// Held are the durable messages whose home it is.
	Held []world.Event
	// Shared is as in Backlog.
	Shared []world.Event
	// Online are the avatars of the whole world.
	Online []world.ID
}

// Removed is an entity with the reason why it is gone.
type Removed struct {
	Row    world.Row
	Reason world.Reason
}
