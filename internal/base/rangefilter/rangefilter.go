// Package rangefilter has the innermost loops of interest management: which of a run of points are near a viewer and
// not yet in view, and which of those in view have changed or may have left. It tests eight at a time where the processor can.
package rangefilter

import "math"

const (
	// Run is the most points that one call takes.
	Run = 64
	// Padding is how far the capacity of each column must reach beyond a run.
	Padding = 7
	// rounding is more than the share of a coordinate that single precision loses.
	rounding = 1.0 / (1 << 20)
)

// Circle is a viewer's range on the ground. It is a plain value.
type Circle struct{ x, y, limit float32 }

// Around returns a circle that is a little wider than radius, so that rounding to single
// precision cannot leave a point out. What it finds needs an exact test.
func Around(x, y, radius float64) Circle {
	radius += rounding * (math.Abs(x) + math.Abs(y) + radius)
	return Circle{float32(x), float32(y), float32(radius * radius)}
}

// Unmarked returns a bit for each point that is in the circle and whose mark is not seen.
func (c Circle) Unmarked(xs, ys []float32, marks []uint32, seen uint32) uint64 {
	if n := len(xs); vectorised && n > 0 {
		end := n + Padding
		return unmarkedByEights(&xs[:end][0], &ys[:end][0], &marks[:end][0], n, c.x, c.y, c.limit, seen) & (1<<n - 1)
	}
	return c.unmarkedOneByOne(xs, ys, marks, seen)
}

// unmarkedOneByOne has no branch on the answer, which would be mispredicted.
func (c Circle) unmarkedOneByOne(xs, ys []float32, marks []uint32, seen uint32) (found uint64) {
	ys, marks = ys[:len(xs)], marks[:len(xs)]
	for i := len(xs) - 1; i >= 0; i-- {
		dx, dy := xs[i]-c.x, ys[i]-c.y
		found = 2*found + bit(dx*dx+dy*dy <= c.limit)&bit(marks[i] != seen)
	}
	return found
}

func bit(b bool) uint64 {
	if b {
		return 1
	}
	return 0
}
