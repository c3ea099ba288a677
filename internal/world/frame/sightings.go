package frame

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
)

// sightings tells which sides see each entity on the frame's tick.
type sightings struct {
	list []world.Sighting
	// Those of one entity form a chain. first, by handle, and next hold an index into list plus one.
	first, next []int32
	// seen are the handles that have a chain.
	seen []Handle
}

// SetSightings replaces the frame's sightings, after Publish. It keeps list until the next call.
func (f *Frame) SetSightings(list []world.Sighting) {
	if f.sightings == nil {
		f.sightings = &sightings{}
	}
	s := f.sightings
	for _, h := range s.seen {
		s.first[h] = 0
	}
	s.list, s.first, s.next, s.seen = list, append(s.first, make([]int32, len(f.Place)-len(s.first))...), s.next[:0], s.seen[:0]
	for i := range list {
		h := f.byID[list[i].ID]
		s.next, s.first[h], s.seen = append(s.next, s.first[h]), int32(i+1), append(s.seen, h)
	}
}

// Seen reports whether a viewpoint of the side saw an entity as the tick began.
func (f *Frame) Seen(h Handle, side world.Side) bool {
	if s := f.sightings; s != nil && h != 0 {
		for i := s.first[h]; i != 0; i = s.next[i-1] {
			if s.list[i-1].Side == side {
				return true
			}
		}
	}
	return false
}

// SeenByID is Seen for an entity that may never have been in a frame.
func (f *Frame) SeenByID(id world.ID, side world.Side) bool {
	if h := f.byID[id]; h != 0 || f.sightings == nil {
		return f.Seen(h, side)
	}
	return slices.Contains(f.sightings.list, world.Sighting{ID: id, Side: side})
}
