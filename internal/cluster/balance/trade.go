package balance

import (
	"cmp"
	"math"
	"slices"
)

const (
	// A trade must lower the score of its nodes by this share. Two nodes must then be 15% from their
	// mean to be disturbed, and 7% if either has been already.
	firstTradeShare, tradeShare = 0.12, 0.03
	// A node gives up its area for a part of the busiest one's if it has at most relocationLoad of
	// that one's load, and the score of all involved falls by relocationShare.
	relocationLoad, relocationShare = 0.5, 0.25
	// A node without an area tries this many starting points on each of this many nodes.
	seedsPerNode, seedNodes = 3, 2
)

// abandonIslands gives up what is cut off from a node's main area, as an operator's merge can leave it.
func (s *shares) abandonIslands() {
	for node := range s.nodes {
		for i, island := range s.islands(node, s.of(node), nil) {
			if i > 0 && !anyPinned(island) {
				s.give(s.nobody, island...)
			}
		}
	}
}

// inherit starts nodes without an area in the largest areas without a node.
func (s *shares) inherit() {
	islands := s.islands(s.nobody, s.of(s.nobody), nil)
	for node := range s.nodes {
		if s.counts[node] == 0 && len(islands) > 0 {
			s.give(node, islands[0]...)
			islands = islands[1:]
		}
	}
}

// adopt gives each piece without a node to one beside it.
func (s *shares) adopt() {
	for orphans := s.of(s.nobody); len(orphans) > 0; {
		best, heir, least := -1, 0, math.Inf(1)
		for i, p := range orphans {
			for _, seam := range p.seams {
				node := seam.other.node
				if node == s.nobody {
					continue
				}
				if busy := (s.loads[node] + p.burden(node)) / s.cores(node); busy < least {
					best, heir, least = i, node, busy
				}
			}
		}
		s.give(heir, orphans[best])
		orphans = slices.Delete(orphans, best, best+1)
	}
}

// grow has a node take pieces from busier neighbours, up to a load of about limit. It goes on
// through moves that lengthen the border, and then back to where the score was lowest.
func (s *shares) grow(node int, limit float64) {
	start := s.now()
	best, most := start, 0.0
	for s.takeOne(node, limit) {
		if gain, _ := s.gained(start); gain > most {
			best, most = s.now(), gain
		}
	}
	s.rewind(best)
}

func (s *shares) takeOne(node int, limit float64) bool {
	evens := func(from int, weight float64) bool {
		return s.loads[node]+weight/2 < limit && s.busy(from)-s.busy(node) > weight/2*(1/s.cores(from)+1/s.cores(node))
	}
	offers := slices.DeleteFunc(s.around(node), func(p *piece) bool { return !evens(p.node, p.weight) })
	slices.SortStableFunc(offers, func(a, b *piece) int { return cmp.Compare(s.gain(b, node), s.gain(a, node)) })
	for _, p := range offers {
		if group := s.withDependents(p); group != nil && evens(p.node, weightOf(group)) {
			s.give(node, group...)
			return true
		}
	}
	return false
}

// settle gives its share to a node without an area, if any other can spare a piece.
func (s *shares) settle(node int) {
	var total float64
	for _, load := range s.loads {
		total += load
	}
	from := func(seed *piece) {
		s.give(node, seed)
		s.grow(node, total*s.cores(node)/coresOf(s.nodes))
	}
	start, most := s.now(), math.Inf(-1)
	var best *piece
	for _, seed := range s.seeds(node) {
		from(seed)
		if gain, _ := s.gained(start); gain > most {
			best, most = seed, gain
		}
		s.rewind(start)
	}
	if best != nil {
		from(best)
	}
}

// seeds returns pieces that the busiest nodes can spare: those that gain most, and those where
// most nodes meet, since all of them can then give a little.
func (s *shares) seeds(node int) (seeds []*piece) {
	donors := 0
	for _, donor := range slices.Backward(s.ranked()) {
		pieces, before := s.of(donor), len(seeds)
		pick := func(count int) {
			for _, p := range pieces {
				if len(seeds) < before+count && !slices.Contains(seeds, p) && len(s.withDependents(p)) == 1 {
					seeds = append(seeds, p)
				}
			}
		}
		slices.SortStableFunc(pieces, func(a, b *piece) int { return cmp.Compare(s.gain(b, node), s.gain(a, node)) })
		pick(1)
		slices.SortStableFunc(pieces, func(a, b *piece) int { return cmp.Compare(b.strangers(), a.strangers()) })
		if pick(seedsPerNode); len(seeds) > before {
			if donors++; donors == seedNodes {
				break
			}
		}
	}
	return seeds
}

// strangers returns how many other nodes a piece touches.
func (p *piece) strangers() int {
	nodes := make([]int, 0, 8)
	for _, seam := range p.seams {
		if node := seam.other.node; node != p.node && !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return len(nodes)
}

// trade evens out the load. Each trade lowers the score, so none is undone under a steady load.
func (s *shares) trade() {
	for range mostPasses {
		before := len(s.moves)
		for _, node := range s.ranked() {
			start, share := s.now(), firstTradeShare
			s.grow(node, math.Inf(1))
			for other, load := range start.loads {
				if load != s.loads[other] && load != s.before[other] {
					share = tradeShare
				}
			}
			s.keep(start, share)
		}
		if len(s.moves) == before {
			s.relocate()
		}
		if len(s.moves) == before {
			return
		}
	}
}

// relocate brings idle nodes to a load that is too far from them to be passed along.
func (s *shares) relocate() {
	for _, node := range s.ranked() {
		area, busiest := s.of(node), s.ranked()[len(s.nodes)-1]
		if len(area) == len(s.pieces) || anyPinned(area) || s.busy(node) > relocationLoad*s.busy(busiest) {
			continue
		}
		start := s.now()
		s.give(s.nobody, area...)
		s.adopt()
		s.settle(node)
		if !s.keep(start, relocationShare) {
			return
		}
	}
}

// keep takes back the moves since start, unless they gain enough.
func (s *shares) keep(start moment, share float64) bool {
	gain, of := s.gained(start)
	if gain <= share*of {
		s.rewind(start)
	}
	return gain > share*of
}

// divide shares the area of node first with the nodes after it, up to end. It gives the later
// half of them one side, sweeping across the longer axis, and then divides both sides.
func (s *shares) divide(first, end int) {
	area, middle := s.of(first), (first+end+1)/2
	if end-first < 2 || len(area) < 2 {
		return
	}
	bounds := area[0].Rect
	for _, p := range area {
		bounds, _ = Union(bounds, p.Rect)
	}
	axis := X
	if bounds.Rows() > bounds.Columns() {
		axis = Y
	}
	due := weightOf(area) * coresOf(s.nodes[middle:end]) / coresOf(s.nodes[first:end])
	slices.SortFunc(area, func(a, b *piece) int {
		_, aEnd := axis.Span(a.Rect)
		_, bEnd := axis.Span(b.Rect)
		return cmp.Or(cmp.Compare(bEnd, aEnd), cmp.Compare(b.MaxX+b.MaxY, a.MaxX+a.MaxY))
	})
	next := func(p *piece) bool {
		return p.node == first && (s.counts[middle] == 0 || p.touches(middle)) && len(s.withDependents(p)) == 1
	}
	for s.counts[middle] == 0 || s.counts[first] > middle-first {
		i := slices.IndexFunc(area, next)
		if i < 0 || due < area[i].weight/2 && s.counts[middle] >= end-middle {
			break
		}
		due -= area[i].weight
		s.give(middle, area[i])
	}
	s.divide(first, middle)
	s.divide(middle, end)
}

func (p *piece) touches(node int) bool {
	return slices.ContainsFunc(p.seams, func(seam contact) bool { return seam.other.node == node })
}
