package grid

import "slices"

// NodeID names one process of a cluster, from when it joins until it leaves. A process that runs
// a world alone is node zero.
type NodeID uint64

// Members returns the nodes that tick under the layout. The first is the leader: it sets the
// schedule and plans the next layout.
func (l Layout) Members() []NodeID {
	if len(l.Nodes) == 0 {
		return []NodeID{0}
	}
	return l.Nodes
}

// Has reports whether a node ticks under the layout.
func (l Layout) Has(node NodeID) bool { return slices.Contains(l.Members(), node) }

// Leader returns the first of Members.
func (l Layout) Leader() NodeID { return l.Members()[0] }

// Vacant reports whether the block is only a placeholder, by which a node without regions keeps step.
func (b Block) Vacant() bool { return b.Area() == 0 }

// WithVacancies returns the layout with a vacant block added for each node that has no other.
func (l Layout) WithVacancies() Layout {
	// Outside every world, so that no halo reaches it.
	const beyond = 1 << 29
	blocks := slices.Clip(l.Blocks)
	for _, node := range l.Members() {
		if !slices.ContainsFunc(l.Blocks, func(b Block) bool { return b.Node == node }) {
			blocks = append(blocks, Block{ID: ^RegionID(0), Node: node, Rect: Rect{MinX: beyond, MinY: beyond, MaxX: beyond, MaxY: beyond}})
		}
	}
	l.Blocks = blocks
	return l
}
