package balance

import (
	"cmp"
	"slices"
	"sort"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// terrain tells what any block would cost as a region. It holds occupied cells alone, so the
// size of the world does not matter.
type terrain struct {
	// loads has the cells in order of each axis.
	loads map[Axis][]Load
	halo  float64
}

func (a Axis) of(l *Load) int32 {
	if a == X {
		return l.X
	}
	return l.Y
}

func newTerrain(loads []Load, halo float64) terrain {
	t := terrain{loads: map[Axis][]Load{}, halo: halo}
	for _, axis := range axes {
		t.loads[axis] = slices.SortedFunc(slices.Values(loads), func(a, b Load) int {
			return cmp.Or(cmp.Compare(axis.of(&a), axis.of(&b)), cmp.Compare(axis.other().of(&a), axis.other().of(&b)))
		})
	}
	return t
}

func (t *terrain) cost(r grid.Rect) float64 { return t.strip(X, r).cost(X.Span(r)) }

// beside returns how many entities are within the halo of a seam, on either side. It leaves out
// those beyond its ends, so that the parts of a seam add up to the whole.
func (t *terrain) beside(axis Axis, line grid.Rect) (entities float64) {
	loads := t.loads[axis]
	at, _ := axis.Span(line)
	from, to := axis.other().Span(line)
	start := sort.Search(len(loads), func(i int) bool { return float64(axis.of(&loads[i])+1) > float64(at)-t.halo })
	for i := start; i < len(loads) && float64(axis.of(&loads[i])) < float64(at)+t.halo; i++ {
		if l := &loads[i]; axis.other().of(l) >= from && axis.other().of(l) < to {
			entities += min(t.halo-float64(max(axis.of(l)-at, at-1-axis.of(l))), 1) * float64(l.Entities)
		}
	}
	return entities
}

// strip is a block and its halo, summed into the lines of cells across an axis, so that the cost
// of each way to cut it is a subtraction.
type strip struct {
	// lines are those that are not empty, in order, and before[i] is the sum of lines[:i].
	lines  []int32
	before []sums
	halo   float64
}

type sums struct {
	// cost and owned are of the block's own cells. held counts the ghosts beside them too.
	cost, owned, held float64
}

func (t *terrain) strip(axis Axis, r grid.Rect) strip {
	s, loads := strip{before: []sums{{}}, halo: t.halo}, t.loads[axis]
	low, high := axis.Span(r)
	from, to := axis.other().Span(r)
	start := sort.Search(len(loads), func(i int) bool { return float64(axis.of(&loads[i])+1) > float64(low)-t.halo })
	for i := start; i < len(loads) && float64(axis.of(&loads[i])) < float64(high)+t.halo; i++ {
		l := &loads[i]
		across := axis.other().of(l)
		covered := min(t.halo+1-float64(max(from-across, across+1-to)), 1)
		if covered <= 0 {
			continue
		}
		if n := len(s.lines); n == 0 || s.lines[n-1] != axis.of(l) {
			s.lines, s.before = append(s.lines, axis.of(l)), append(s.before, s.before[n])
		}
		sum := &s.before[len(s.lines)]
		sum.held += covered * float64(l.Entities)
		if across >= from && across < to {
			sum.cost, sum.owned = sum.cost+float64(l.Cost), sum.owned+float64(l.Entities)
		}
	}
	return s
}

// upTo returns the sums of all before a place, taking a line's entities to be spread evenly.
func (s strip) upTo(at float64) sums {
	i := sort.Search(len(s.lines), func(i int) bool { return float64(s.lines[i]+1) > at })
	sum := s.before[i]
	if i < len(s.lines) {
		sum.held += max(at-float64(s.lines[i]), 0) * (s.before[i+1].held - sum.held)
	}
	return sum
}

// cost returns what the part from low up to high would cost as a region, in nanoseconds a tick.
func (s strip) cost(low, high int32) float64 {
	start, end := s.upTo(float64(low)), s.upTo(float64(high))
	ghosts := s.upTo(float64(high)+s.halo).held - s.upTo(float64(low)-s.halo).held - (end.owned - start.owned)
	return end.cost - start.cost + ghostCost*ghosts + regionCost
}
