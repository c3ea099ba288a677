package door

import (
	"unsafe"

	"github.com/worldmesh/worldmesh/internal/prefetch"
	"github.com/worldmesh/worldmesh/internal/view"
)

const (
	seatHeadBytes = int(unsafe.Offsetof(Seat{}.view))
	lineHotBytes  = int(unsafe.Offsetof(Line{}.serial))
	sinkHotBytes  = 128
)

// PrefetchInputs readies the seats that Collect will be given next, in order. A seat leads to its
// line and that to its inputs, so each is fetched in three stages, as its turn comes closer.
func PrefetchInputs(next []*Seat) {
	const stage = 6
	if s := ahead(next, 3*stage); s != nil {
		prefetch.Value(s, seatHeadBytes)
	}
	if s := ahead(next, 2*stage); s != nil {
		prefetch.Value(s.line, lineHotBytes)
	}
	if s := ahead(next, stage); s != nil && s.line != nil {
		prefetch.Slice(s.line.inputs.from(s.line.inputs.read.Load())[:1])
	}
}

// PrefetchViews is PrefetchInputs for Replicate.
func PrefetchViews(next []*Seat) {
	if s := ahead(next, 3); s != nil {
		prefetch.Value(s, seatHeadBytes+view.HotBytes)
	}
	if s := ahead(next, 2); s != nil {
		prefetch.Value(s.line, lineHotBytes)
	}
	if s := ahead(next, 1); s != nil && s.line != nil {
		prefetch.Value(s.line.sinkMemory, sinkHotBytes)
		prefetch.Slice(s.line.inputs.from(s.line.inputs.written.Load())[:1])
	}
}

func ahead(seats []*Seat, n int) *Seat {
	if n < len(seats) {
		return seats[n]
	}
	return nil
}
