package rangefilter

import (
	"math"
	"unsafe"
)

// Spot is all that the review of a view needs of one entity, in a quarter of a cache line. The zero Spot is
// that of an entity which has gone. It is a plain value.
type Spot struct {
	X, Y float32
	// Place is the index of its mark.
	Place int32
	// Changed is the low bits of the tick of its last change.
	Changed uint16
	// Sure is the distance on the ground below which it stays in a view without a closer look.
	Sure uint16
}

// An entry of a view is the index of a Spot, and flags above that.
const (
	IndexBits = 24
	// Watched asks to be told of a change.
	Watched = 1 << IndexBits
	// Forced asks to be told of one in any case.
	Forced = 2 << IndexBits
)

// Review is a viewer who goes through what they see. It is a plain value.
type Review struct {
	x, y, rounding float32
	now, elapsed   uint32
	seen           uint32
}

// NewReview returns the review of a viewer at x and y, on the tick with the low bits now. A change is new if it is
// less than elapsed ticks old. seen is what to mark entities with.
func NewReview(x, y float64, now uint16, elapsed, seen uint32) Review {
	return Review{float32(x), float32(y), float32(rounding * (math.Abs(x) + math.Abs(y) + math.MaxUint16)), uint32(now), elapsed, seen}
}

// Read marks the entities of up to Run entries. It returns a bit for each that has changed, and for each that may be
// too far away. Every entry must be within spots, and every place within marks: that is not checked.
func Read[Entry ~uint32](r *Review, entries []Entry, spots []Spot, marks []uint32) (changed, doubted uint64) {
	if vectorised && len(entries) >= 8 {
		return readByEights(r, (*uint32)(unsafe.Pointer(&entries[0])), len(entries), &spots[0], &marks[0])
	}
	return readOneByOne(r, entries, spots, marks)
}

// readOneByOne has no branch on either answer. Both are rare and random, so it would be mispredicted.
func readOneByOne[Entry ~uint32](r *Review, entries []Entry, spots []Spot, marks []uint32) (changed, doubted uint64) {
	for i := len(entries) - 1; i >= 0; i-- {
		e := entries[i]
		spot := &spots[e%Watched]
		marks[spot.Place] = r.seen
		dx, dy, sure := spot.X-r.x, spot.Y-r.y, float32(spot.Sure)-r.rounding
		doubted = 2*doubted + (bit(dx*dx+dy*dy >= sure*sure) | bit(sure < 0))
		changed = 2*changed + (bit(uint32(uint16(r.now)-spot.Changed) < r.elapsed)&bit(e&Watched != 0) | bit(e&Forced != 0))
	}
	return changed, doubted
}
