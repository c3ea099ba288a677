package engine

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// fanOut is how many children a node has. Two levels below the leader hold 73 nodes, and three 585.
const fanOut = 8

// tree links the nodes of a layout, with the leader at its root. What all nodes need passes along it, so
// that none has to send to all. A node's rank is its place among the layout's members. It is not written once it is made.
type tree struct {
	nodes []grid.NodeID
	ranks map[grid.NodeID]int
	// self is this node's rank, or -1 outside the layout.
	self int
	// neighbours are the parent, if there is one, and then the children.
	neighbours, children []grid.NodeID
}

func newTree(layout grid.Layout, self grid.NodeID) *tree {
	t := &tree{nodes: layout.Members(), ranks: map[grid.NodeID]int{}}
	for rank, node := range t.nodes {
		t.ranks[node] = rank
	}
	if t.self = slices.Index(t.nodes, self); t.self < 0 {
		return t
	}
	t.children = t.nodes[min(t.self*fanOut+1, len(t.nodes)):min((t.self+1)*fanOut+1, len(t.nodes))]
	if t.neighbours = t.children; t.self > 0 {
		t.neighbours = append([]grid.NodeID{t.nodes[parentOf(t.self)]}, t.children...)
	}
	return t
}

func parentOf(rank int) int { return (rank - 1) / fanOut }

// under reports whether a rank is root or lies below it.
func under(rank, root int) bool {
	for rank > root {
		rank = parentOf(rank)
	}
	return rank == root
}

func (t *tree) isParent(node grid.NodeID) bool { return t.self > 0 && t.neighbours[0] == node }

// Relays reports that a node is next to this one in the tree, and so gets from it what further nodes have said.
func (m *Engine) Relays(to grid.NodeID) bool {
	return slices.Contains(m.topology.Load().tree.neighbours, to)
}

// spread passes a message on along the tree, away from the node that it came from. Unless now is set, it
// goes with the next round.
func (p *remote) spread(t *tree, from grid.NodeID, kind byte, body []byte, now bool) {
	for _, node := range t.neighbours {
		if node != from {
			p.sendUnmarked(p.peer(node), kind, body, now)
		}
	}
}
