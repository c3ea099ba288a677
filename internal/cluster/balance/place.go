package balance

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/layoutlog"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Node is one process of a cluster. It is a plain value.
type Node struct {
	ID    grid.NodeID
	Cores int
	// Name is for the wording of steps.
	Name string
}

func (n Node) String() string { return "node " + cmp.Or(n.Name, fmt.Sprint(n.ID)) }

func coresOf(nodes []Node) (cores float64) {
	for _, n := range nodes {
		cores += float64(max(n.Cores, 1))
	}
	return cores
}

// Spread gives the blocks of a new world to the nodes: contiguous, by cores. It keeps the version.
func Spread(layout grid.Layout, nodes []Node) grid.Layout {
	if len(nodes) == 0 {
		return layout
	}
	layout.Blocks = slices.Clone(layout.Blocks)
	for i := range layout.Blocks {
		layout.Blocks[i].Node = nodes[0].ID
	}
	p := newPlacer(Problem{Layout: layout}, nodes, false)
	p.divide(0, len(nodes))
	p.settleAll()
	p.trade()
	for i, root := range p.roots {
		layout.Blocks[i].Node = nodes[root.node].ID
	}
	layout.Nodes = p.ids()
	return layout
}

// Place returns the next layout, for exactly those nodes and in their order, with the steps that
// lead to it, or the same layout and none. With split it may cut regions that are not pinned.
//
// Each node has one connected area, and has one at all unless no other can spare a region. Pinned
// regions stay on their node while it stays. While the nodes are the same, every change lowers one
// score that depends on their areas alone. Plan leaves those as they are, so under a steady load
// the two together come to rest.
func Place(problem Problem, nodes []Node, split bool) (grid.Layout, []layoutlog.Step) {
	if len(nodes) == 0 {
		return problem.Layout, nil
	}
	p := newPlacer(problem, nodes, split && len(nodes) > 1)
	if p.counts[p.nobody] == len(p.pieces) {
		p.give(0, p.pieces...)
		p.divide(0, len(nodes))
	}
	p.inherit()
	p.abandonIslands()
	p.adopt()
	p.settleAll()
	p.trade()

	for i, root := range p.roots {
		p.cut(root, problem.Layout.Blocks[i].ID)
	}
	if p.describe(); len(p.steps) == 0 {
		return problem.Layout, nil
	}
	layout := successor(problem.Layout, p.blocks)
	layout.Nodes = p.ids()
	return layout, p.steps
}

// placer is a layout on its way to other nodes.
type placer struct {
	Problem
	*shares
	perCell float64
	// roots are the pieces that are the old layout's blocks.
	roots []*piece

	blocks []grid.Block
	// given are the regions that change nodes.
	given []gift
	steps []layoutlog.Step
}

type gift struct {
	from, to int
	regions  []grid.RegionID
}

func newPlacer(problem Problem, nodes []Node, split bool) *placer {
	scales := newScales(problem, nodes)
	p := &placer{Problem: problem, perCell: scales.perCell}
	for _, b := range problem.Layout.Blocks {
		home := slices.IndexFunc(nodes, func(n Node) bool { return n.ID == b.Node })
		if home < 0 {
			home = len(nodes)
		}
		weight := scales.weigher(X, b.Rect)(b.MaxX)
		p.roots = append(p.roots, &piece{Rect: b.Rect, weight: weight, home: home, pinned: slices.Contains(problem.Pinned, b.ID)})
	}
	pieces := p.roots
	if split {
		smallest := slices.MinFunc(nodes, func(a, b Node) int { return cmp.Compare(a.Cores, b.Cores) })
		share := weightOf(pieces) * coresOf([]Node{smallest}) / coresOf(nodes)
		pieces = scales.refine(pieces, share/piecesPerShare, int32(max(problem.MinCells, 1)))
	}
	for _, root := range p.roots {
		root.pinned = root.pinned && root.home < len(nodes) // it has its shape, and no node to stay on
	}
	scales.join(pieces)
	p.shares = newShares(nodes, pieces)
	return p
}

func (p *placer) ids() (ids []grid.NodeID) {
	for _, n := range p.nodes {
		ids = append(ids, n.ID)
	}
	return ids
}

func (p *placer) settleAll() {
	for node := range p.nodes {
		if p.counts[node] == 0 {
			p.settle(node)
		}
	}
}

// cut makes regions of a piece, splitting it only where its parts are on different nodes.
func (p *placer) cut(piece *piece, id grid.RegionID) {
	node, whole := piece.owner()
	if !whole {
		kept, given, newID := piece.halves[0], piece.halves[1], p.NextID
		if given.unmoved() > kept.unmoved() {
			kept, given = given, kept
		}
		step := splitStep(id, newID, piece.axis, piece.at)
		step.Why = "nodes are to share it"
		p.steps, p.NextID = append(p.steps, step), newID+1
		p.cut(kept, id)
		p.cut(given, newID)
		return
	}
	p.blocks = append(p.blocks, grid.Block{ID: id, Rect: piece.Rect, Node: p.nodes[node].ID})
	if node == piece.home {
		return
	}
	i := slices.IndexFunc(p.given, func(g gift) bool { return g.from == piece.home && g.to == node })
	if i < 0 {
		i, p.given = len(p.given), append(p.given, gift{from: piece.home, to: node})
	}
	p.given[i].regions = append(p.given[i].regions, id)
}

// describe adds the steps for regions that change nodes, and for nodes that come or go without any.
func (p *placer) describe() {
	assign := func(regions []grid.RegionID, what, why string) {
		p.steps = append(p.steps, layoutlog.Step{Action: "assign", Regions: append([]grid.RegionID{}, regions...), What: what, Why: why})
	}
	for _, g := range p.given {
		slices.Sort(g.regions)
		to := p.nodes[g.to]
		if g.from == p.nobody {
			assign(g.regions, fmt.Sprintf("gave %s to %s", list(g.regions), to), "a node has left")
			continue
		}
		from := p.nodes[g.from]
		why := "that evens out the nodes' areas"
		if more, less := p.work(g.from), p.work(g.to); !p.Layout.Has(to.ID) {
			why = fmt.Sprintf("%s has joined", to)
		} else if more > 1.1*less+leastGain {
			why = fmt.Sprintf("a core of %s had %s a tick, and one of %s had %s", from, spell(more), to, spell(less))
		}
		assign(g.regions, fmt.Sprintf("gave %s of %s to %s", list(g.regions), from, to), why)
	}
	for i, n := range p.nodes {
		if !p.Layout.Has(n.ID) && p.counts[i] == 0 {
			assign(nil, fmt.Sprintf("added %s without regions", n), "it has joined, and no node can spare one")
		}
	}
	ids, members := p.ids(), p.Layout.Members()
	switch {
	case len(p.steps) > 0 || slices.Equal(ids, members):
	case len(ids) < len(members):
		assign(nil, fmt.Sprintf("went from %d nodes to %d", len(members), len(ids)), "what has left had no regions")
	default:
		assign(nil, fmt.Sprintf("reordered the nodes, with %s first", p.nodes[0]), "the first one leads")
	}
}

// work returns what a core of a node had to do under the old layout, as it was measured.
func (p *placer) work(node int) (work float64) {
	for _, piece := range p.pieces {
		if piece.home == node {
			work += piece.weight - p.perCell*float64(piece.Area())
		}
	}
	return max(work, 0) / p.cores(node)
}
