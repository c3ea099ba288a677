package balance

import (
	"math"
	"slices"
	"sort"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// crossingCost is what a ghost on a link costs each of its two nodes, in nanoseconds a tick.
	crossingCost = 700
	// idleCost, for each core of the cluster, is spread over the world's area as if it were work. It
	// decides the shares of an idle world, and is lost in those of a busy one.
	idleCost = 250_000
	// outlineShare is how much of that a square area pays for its outline, which keeps areas compact.
	outlineShare = 0.1
	// piecesPerShare is how finely a node's share can be measured out, if regions may be split.
	piecesPerShare = 6
)

// scales weigh areas and the seams between them. Both add up exactly over the parts of what they
// weigh, so a node's load depends on its area alone, and not on how Plan has cut that up.
type scales struct {
	terrain            terrain
	perCell, perLength float64
}

func newScales(problem Problem, nodes []Node) *scales {
	var area float64
	for _, b := range problem.Layout.Blocks {
		area += float64(b.Area())
	}
	idle, count := idleCost*coresOf(nodes), float64(len(nodes))
	return &scales{newTerrain(problem.Loads, problem.Halo), idle / area, outlineShare * idle / count / (4 * math.Sqrt(area/count))}
}

// weigher returns what the part of a block before any place on an axis weighs.
func (s *scales) weigher(axis Axis, r grid.Rect) func(at int32) float64 {
	strip := s.terrain.strip(axis, r)
	low, _ := axis.Span(r)
	return func(at int32) float64 {
		return strip.upTo(float64(at)).cost - strip.upTo(float64(low)).cost + s.perCell*float64(axis.with(r, low, at).Area())
	}
}

func (s *scales) weighSeam(axis Axis, line grid.Rect) float64 {
	from, to := axis.other().Span(line)
	return crossingCost*s.terrain.beside(axis, line) + s.perLength*float64(to-from)
}

// piece is a block, or a part that could be split from one. Those without halves go to nodes.
type piece struct {
	grid.Rect
	weight float64
	pinned bool

	// halves meet at that place on the axis.
	halves []*piece
	axis   Axis
	at     int32

	// home is the index of the node that had it, and node that of the one that has it now.
	home, node int
	seams      []contact
	// mark is the last search that came by.
	mark int
}

type contact struct {
	other  *piece
	weight float64
}

// halve gives a piece the halves that are most even, counting their seam, if it is large enough.
func (s *scales) halve(p *piece, least int32) bool {
	best, before := math.Inf(1), 0.0
	for _, axis := range axes {
		low, high := axis.Span(p.Rect)
		first, last := low+least, high-least
		if first > last {
			continue
		}
		weigh := s.weigher(axis, p.Rect)
		middle := first + int32(sort.Search(int(last-first), func(i int) bool { return weigh(first+int32(i)) >= p.weight/2 }))
		for _, at := range []int32{middle, max(middle-1, first)} {
			weight := weigh(at)
			if heavier := max(weight, p.weight-weight) + s.weighSeam(axis, axis.with(p.Rect, at, at)); heavier < best {
				best, before, p.axis, p.at = heavier, weight, axis, at
			}
		}
	}
	if p.axis == "" {
		return false
	}
	a, b := p.axis.Cut(p.Rect, p.at)
	p.halves = []*piece{{Rect: a, weight: before, home: p.home}, {Rect: b, weight: p.weight - before, home: p.home}}
	return true
}

// refine halves the heaviest pieces until none is over the grain, and returns what that leaves.
func (s *scales) refine(pieces []*piece, grain float64, least int32) []*piece {
	pieces = slices.Clone(pieces)
	for whole := map[*piece]bool{}; len(pieces) < mostRegions; {
		heaviest := -1
		for i, p := range pieces {
			if p.weight > grain && !p.pinned && (heaviest < 0 || p.weight > pieces[heaviest].weight) && !whole[p] {
				heaviest = i
			}
		}
		if heaviest < 0 {
			break
		}
		if p := pieces[heaviest]; s.halve(p, least) {
			pieces = slices.Replace(pieces, heaviest, heaviest+1, p.halves...)
		} else {
			whole[p] = true
		}
	}
	return pieces
}

// join tells pieces of those that they touch.
func (s *scales) join(pieces []*piece) {
	for i, a := range pieces {
		for _, b := range pieces[:i] {
			if axis, line, touch := seam(a.Rect, b.Rect); touch {
				weight := s.weighSeam(axis, line)
				a.seams, b.seams = append(a.seams, contact{b, weight}), append(b.seams, contact{a, weight})
			}
		}
	}
}

// owner returns the node that has all of the piece, or false if several have parts.
func (p *piece) owner() (node int, whole bool) {
	if p.halves == nil {
		return p.node, true
	}
	a, aWhole := p.halves[0].owner()
	b, bWhole := p.halves[1].owner()
	return a, aWhole && bWhole && a == b
}

// unmoved returns the weight of what is still on the node that had it.
func (p *piece) unmoved() float64 {
	switch {
	case p.halves != nil:
		return p.halves[0].unmoved() + p.halves[1].unmoved()
	case p.node == p.home:
		return p.weight
	}
	return 0
}
