package journal

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Index says which streams make up a world's history. Only the holder of the world's lease can replace
// it, so the next generation finds every stream that the last could have written. It belongs to
// whoever decoded it.
type Index struct {
	Format int `json:"format"`
	// Build is that of the newest stream.
	Build string `json:"build"`
	// Segments are oldest first. Only the last is open.
	Segments []*Segment `json:"segments"`
}

// Segment is the part of the history that one generation has run. It belongs to its Index.
type Segment struct {
	Lease store.WorldLease `json:"lease"`
	// Base is the tick before its first. Once it is Closed, End is its last, and later ones in its streams are void.
	Base   world.Tick `json:"base"`
	Closed bool       `json:"closed,omitempty"`
	End    world.Tick `json:"end,omitempty"`
	// Detached is set if no replay leads to the world at Base, as for a new one. The first tick is then
	// left out of the streams, so that nothing is durable before the generation's first checkpoint.
	Detached bool `json:"detached,omitempty"`
	// Restore has, by name, the characters that go back with a world whose loss was accepted. It is nil if none was.
	Restore map[string][]byte `json:"restore"`
	Streams []Stream          `json:"streams"`
	// Started is the wall clock of its first tick, in Unix nanoseconds. It is here so that all nodes take the same.
	Started int64 `json:"started,omitempty"`
}

// Stream is what one node has written in one generation. It is a plain value.
type Stream struct {
	Name  string      `json:"name"`
	Node  grid.NodeID `json:"node"`
	Build string      `json:"build"`
	// Left, unless it is zero, is a tick by which the node had left the world.
	Left world.Tick `json:"left,omitempty"`
}

// StreamName returns a name that no other stream has had.
func StreamName(lease store.WorldLease, node grid.NodeID) string {
	return fmt.Sprintf("%x-%s-%x", lease.Generation, lease.Token, uint64(node))
}

// DecodeIndex returns an empty index for no record, and with an error.
func DecodeIndex(record []byte) (*Index, error) {
	index := &Index{}
	if record == nil {
		return index, nil
	}
	text, err := envelope.Unseal(record)
	if err == nil {
		err = json.Unmarshal(text, index)
	}
	if err == nil && index.Format != Format {
		err = fmt.Errorf("it has format %d, and this server reads format %d", index.Format, Format)
	}
	if err != nil {
		return &Index{}, fmt.Errorf("its index cannot be read: %w", err)
	}
	return index, nil
}

// Encode returns the index as it is stored.
func (x *Index) Encode() []byte {
	x.Format = Format
	text, _ := json.Marshal(x) // it holds only numbers, text and bytes
	return envelope.Seal(text)
}

// Of returns the segment of the generation that is running, or nil if that has none yet.
func (x *Index) Of(lease store.WorldLease) *Segment {
	if n := len(x.Segments); n > 0 && x.Segments[n-1].Lease == lease {
		return x.Segments[n-1]
	}
	return nil
}

// Continue ends the history on a tick, and adds a segment after it.
func (x *Index) Continue(end world.Tick, next *Segment) {
	for _, s := range x.Segments {
		switch {
		case s.Base >= end: // it stays until its streams are deleted
			*s = Segment{Lease: s.Lease, Streams: s.Streams}
		case !s.Closed || s.End > end:
			s.End = end
		}
		s.Closed = true
	}
	x.Segments = append(x.Segments, next)
}

// Prune drops what no replay from a tick on can need, and returns the streams that are left over.
func (x *Index) Prune(kept world.Tick) (unneeded []string) {
	x.Segments = slices.DeleteFunc(x.Segments, func(s *Segment) bool {
		over := s.Closed && s.End <= kept
		s.Streams = slices.DeleteFunc(s.Streams, func(stream Stream) bool {
			if !over && !stream.EndedBy(kept) {
				return false
			}
			unneeded = append(unneeded, stream.Name)
			return true
		})
		if kept > s.Base {
			s.Restore = nil
		}
		return over
	})
	return unneeded
}

// EndedBy reports that the stream is known to have nothing after a tick.
func (s Stream) EndedBy(tick world.Tick) bool { return s.Left != 0 && s.Left <= tick }
