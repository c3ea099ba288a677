package checkpoint

import (
	"cmp"
	"maps"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Capture copies one region, between its ticks. name returns the player of an avatar.
func Capture(region tickio.Region, name func(world.ID) string) *Checkpoint {
	return describeRegion(region, tickio.Capture(region), name)
}

// describeRegion adds the names of a region's players to its state, which may lack the rows.
func describeRegion(region tickio.Region, state tickio.State, name func(world.ID) string) *Checkpoint {
	c := &Checkpoint{State: &state, Names: map[world.ID]string{}}
	players := tickio.State{Tick: state.Tick, Rows: Avatars(region), Published: state.Published}
	for _, row := range players.Entities(region.Frame().Rules()) {
		if head := row.Head(); head.IsAvatar() {
			c.Names[head.ID] = name(head.ID)
		}
	}
	return c
}

// Avatars returns those that a region owns. They are its own memory, until its next tick.
func Avatars(region tickio.Region) (rows []world.Row) {
	f := region.Frame()
	for h := range f.Owned(f.Rules().Avatar) {
		rows = append(rows, f.Row(h))
	}
	return rows
}

// Merge returns the checkpoint of several parts of the world, all of one tick.
func Merge(parts []*Checkpoint) *Checkpoint {
	whole := &Checkpoint{Names: map[world.ID]string{}, Departed: map[string][]byte{}}
	var states []tickio.State
	for _, part := range parts {
		states = append(states, *part.State)
		maps.Copy(whole.Names, part.Names)
		maps.Copy(whole.Departed, part.Departed)
		whole.Running = whole.Running || part.Running
		whole.Layout.merge(part.Layout)
	}
	whole.State = tickio.Merge(states)
	return whole
}

// merge adds what another node knows. All have the blocks, and only the leader has the rest.
func (l *Layout) merge(part Layout) {
	if l.Blocks == nil {
		l.CellSize, l.Blocks = part.CellSize, part.Blocks
	}
	l.Origin, l.Pins = cmp.Or(l.Origin, part.Origin), append(l.Pins, part.Pins...)
}
