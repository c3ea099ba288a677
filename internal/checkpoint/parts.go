package checkpoint

import (
	"maps"

	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Capture copies one region, between its ticks. name returns the player of an avatar.
func Capture(region core.Region, name func(world.ID) string) *Checkpoint {
	state := core.Capture(region)
	c := &Checkpoint{State: &state, Names: map[world.ID]string{}}
	for _, row := range state.Entities(region.Frame().Rules()) {
		if head := row.Head(); head.IsAvatar() {
			c.Names[head.ID] = name(head.ID)
		}
	}
	return c
}

// Merge returns the checkpoint of several parts of the world, all of one tick.
func Merge(parts []*Checkpoint) *Checkpoint {
	whole := &Checkpoint{Names: map[world.ID]string{}, Departed: map[string][]byte{}}
	var states []core.State
	for _, part := range parts {
		states = append(states, *part.State)
		maps.Copy(whole.Names, part.Names)
		maps.Copy(whole.Departed, part.Departed)
	}
	whole.State = core.Merge(states)
	return whole
}

// Join is Merge for parts that have been encoded. It neither decodes nor compresses anything.
func Join(parts [][]byte) []byte {
	whole := parts[0]
	for _, part := range parts[1:] {
		whole = append(whole, part[min(len(magic)+1, len(part)):]...)
	}
	return whole
}
