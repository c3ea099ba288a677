package balance

import (
	"cmp"
	"slices"
)

// shares are the pieces of the world as nodes hold them, with moves that can be taken back.
// Nodes go by their index, and the one after the last holds the pieces that have none.
type shares struct {
	nodes  []Node
	nobody int
	pieces []*piece
	// loads are the weights of each node's pieces and of its seams with other nodes.
	loads []float64
	// before are the loads under the old layout.
	before []float64
	counts []int
	moves  []move
	mark   int
}

type move struct {
	piece *piece
	from  int
}

func newShares(nodes []Node, pieces []*piece) *shares {
	s := &shares{nodes: nodes, nobody: len(nodes), pieces: pieces, loads: make([]float64, len(nodes)+1), counts: make([]int, len(nodes)+1)}
	for _, p := range pieces {
		p.node = p.home
	}
	for _, p := range pieces {
		s.counts[p.node]++
		s.loads[p.node] += p.weight
		for _, seam := range p.seams {
			if seam.other.node != p.node {
				s.loads[p.node] += seam.weight
			}
		}
	}
	s.before = slices.Clone(s.loads)
	return s
}

func (s *shares) cores(node int) float64 { return coresOf(s.nodes[node : node+1]) }

// busy returns a node's load for each core.
func (s *shares) busy(node int) float64 { return s.loads[node] / s.cores(node) }

// strain is a node's part of the score, which is least when all cores have the same to do and few
// ghosts cross between nodes. All wait for the busiest, so the power is a high one.
func (s *shares) strain(node int, load float64) float64 {
	if node == s.nobody {
		return 0
	}
	busy := load / s.cores(node)
	return load * busy * busy * busy
}

// burden returns what a piece adds to the load of a node that has it.
func (p *piece) burden(node int) float64 {
	burden := p.weight
	for _, seam := range p.seams {
		if seam.other.node == node {
			burden -= seam.weight
		} else {
			burden += seam.weight
		}
	}
	return burden
}

// gain returns how much the score would fall if a node were given a piece.
func (s *shares) gain(p *piece, to int) float64 {
	from := p.node
	return s.strain(from, s.loads[from]) - s.strain(from, s.loads[from]-p.burden(from)) +
		s.strain(to, s.loads[to]) - s.strain(to, s.loads[to]+p.burden(to))
}

func (s *shares) give(to int, pieces ...*piece) {
	for _, p := range pieces {
		s.moves = append(s.moves, move{p, p.node})
		s.put(p, to)
	}
}

func (s *shares) put(p *piece, to int) {
	s.loads[p.node] -= p.burden(p.node)
	s.loads[to] += p.burden(to)
	s.counts[p.node]--
	s.counts[to]++
	p.node = to
}

// moment is a state of the shares to compare with, or to go back to.
type moment struct {
	moves int
	loads []float64
}

func (s *shares) now() moment { return moment{len(s.moves), slices.Clone(s.loads)} }

func (s *shares) rewind(to moment) {
	for _, m := range slices.Backward(s.moves[to.moves:]) {
		s.put(m.piece, m.from)
	}
	s.moves = s.moves[:to.moves]
	copy(s.loads, to.loads) // free of rounding
}

// gained returns how much the score has fallen, and what the nodes involved had of it before.
func (s *shares) gained(since moment) (gain, of float64) {
	for node, load := range since.loads {
		if load != s.loads[node] {
			gain, of = gain+s.strain(node, load)-s.strain(node, s.loads[node]), of+s.strain(node, load)
		}
	}
	return gain, of
}

// ranked returns the nodes from the idlest to the busiest.
func (s *shares) ranked() []int {
	nodes := make([]int, len(s.nodes))
	for i := range nodes {
		nodes[i] = i
	}
	slices.SortStableFunc(nodes, func(a, b int) int { return cmp.Compare(s.busy(a), s.busy(b)) })
	return nodes
}

func (s *shares) of(node int) (pieces []*piece) {
	for _, p := range s.pieces {
		if p.node == node {
			pieces = append(pieces, p)
		}
	}
	return pieces
}

// around returns the pieces of others that touch a node's area.
func (s *shares) around(node int) (pieces []*piece) {
	s.mark++
	for _, p := range s.of(node) {
		for _, seam := range p.seams {
			if other := seam.other; other.node != node && other.mark != s.mark {
				other.mark, pieces = s.mark, append(pieces, other)
			}
		}
	}
	return pieces
}

// islands returns the connected parts of a node's area that hold any of some pieces, the heaviest
// first. It takes the piece without to be gone.
func (s *shares) islands(node int, starts []*piece, without *piece) (islands [][]*piece) {
	s.mark++
	reach := func(island []*piece, p *piece) []*piece {
		if p.node != node || p == without || p.mark == s.mark {
			return island
		}
		p.mark = s.mark
		return append(island, p)
	}
	for _, start := range starts {
		island := reach(nil, start)
		for i := 0; i < len(island); i++ {
			for _, seam := range island[i].seams {
				island = reach(island, seam.other)
			}
		}
		if island != nil {
			islands = append(islands, island)
		}
	}
	slices.SortStableFunc(islands, func(a, b []*piece) int { return cmp.Compare(weightOf(b), weightOf(a)) })
	return islands
}

// withDependents returns a piece with all that its loss would cut off from the rest of its node's area,
// or nil if the node cannot spare that.
func (s *shares) withDependents(p *piece) []*piece {
	if p.pinned || s.counts[p.node] == 1 {
		return nil
	}
	var neighbours []*piece
	for _, seam := range p.seams {
		neighbours = append(neighbours, seam.other)
	}
	group := []*piece{p}
	for i, island := range s.islands(p.node, neighbours, p) {
		if i > 0 {
			group = append(group, island...)
		}
	}
	if anyPinned(group) {
		return nil
	}
	return group
}

func anyPinned(pieces []*piece) bool {
	return slices.ContainsFunc(pieces, func(p *piece) bool { return p.pinned })
}

func weightOf(pieces []*piece) (weight float64) {
	for _, p := range pieces {
		weight += p.weight
	}
	return weight
}
