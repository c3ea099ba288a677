package sim

import (
	"math/rand/v2"
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/balance"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// A layout lasts for the FarTicks that it takes to agree on the next, and up to longestLull more.
	longestLull = 4
	// mostEdits is how many splits, merges and moves one change may have.
	mostEdits = 4
	// mostMoves is how many regions one change may give to other nodes.
	mostMoves = 2
	// Splits stop at spareRegions more than the run began with.
	spareRegions = 12
)

// shuffler keeps changing the layout at random. It has its own random stream and only reads the
// world, so players do what they would have done without it.
type shuffler struct {
	random *rand.Rand
	most   int
	nextID grid.RegionID
	// due is the tick after which the next layout is proposed, unless one is pending.
	due     world.Tick
	pending bool
}

func newShuffler(random *rand.Rand, layout grid.Layout) *shuffler {
	h := &shuffler{random: random, most: len(layout.Blocks) + spareRegions}
	h.reserveIDs(layout)
	return h
}

func (h *shuffler) reserveIDs(layout grid.Layout) {
	for _, block := range layout.Blocks {
		h.nextID = max(h.nextID, block.ID+1)
	}
}

// ready reports whether a layout is due after a tick.
func (h *shuffler) ready(tick world.Tick) bool { return !h.pending && tick >= h.due }

// next returns a layout to follow old. m says where the entities are.
func (h *shuffler) next(old grid.Layout, m *tickState, worldGrid *grid.Grid) grid.Layout {
	layout := grid.Layout{Version: old.Version + 1, Blocks: slices.Clone(old.Blocks), Nodes: old.Nodes}
	for edits := 1 + h.random.IntN(mostEdits); edits > 0 || slices.Equal(layout.Blocks, old.Blocks); edits-- {
		layout.Blocks = h.edit(layout.Blocks, h.spot(m, worldGrid))
	}
	for moves := 0; len(old.Nodes) > 1 && moves < mostMoves; moves++ {
		layout.Blocks[layout.IndexOf(h.spot(m, worldGrid))].Node = old.Nodes[h.random.IntN(len(old.Nodes))]
	}
	// Whichever region is listed first schedules barriers and layouts, so that job changes hands too.
	h.random.Shuffle(len(layout.Blocks), func(i, j int) { layout.Blocks[i], layout.Blocks[j] = layout.Blocks[j], layout.Blocks[i] })
	return layout
}

// landed notes that the pending layout is in force after a tick.
func (h *shuffler) landed(tick world.Tick) {
	h.pending, h.due = false, tick+1+world.Tick(h.random.IntN(longestLull))
}

// spot returns a cell, mostly one with an entity: a change in empty space tests little.
func (h *shuffler) spot(m *tickState, worldGrid *grid.Grid) grid.Cell {
	if len(m.owned) > 0 && h.random.IntN(4) > 0 {
		return worldGrid.CellOf(m.owned[h.random.IntN(len(m.owned))].row.Head().Pos)
	}
	return grid.Cell{X: worldGrid.Cells.MinX + h.random.Int32N(int32(worldGrid.Cells.Columns())), Y: worldGrid.Cells.MinY + h.random.Int32N(int32(worldGrid.Cells.Rows()))}
}

// edit tries to split or merge the block over a cell, or to move one of its borders next to that.
func (h *shuffler) edit(blocks []grid.Block, cell grid.Cell) []grid.Block {
	i := grid.Layout{Blocks: blocks}.IndexOf(cell)
	axis, at := balance.X, cell.X
	if h.random.IntN(2) == 0 {
		axis, at = balance.Y, cell.Y
	}
	at += h.random.Int32N(2)
	switch low, high := axis.Span(blocks[i].Rect); h.random.IntN(3) {
	case 0:
		if at > low && at < high && len(blocks) < h.most {
			kept, given := axis.Cut(blocks[i].Rect, at)
			if h.random.IntN(2) == 0 {
				kept, given = given, kept
			}
			blocks = append(blocks, grid.Block{ID: h.nextID, Rect: given, Node: blocks[i].Node})
			blocks[i].Rect = kept
			h.nextID++
		}
	case 1:
		for _, j := range h.random.Perm(len(blocks)) {
			if union, filled := balance.Union(blocks[i].Rect, blocks[j].Rect); filled {
				blocks[j].Rect = union
				return slices.Delete(blocks, i, i+1)
			}
		}
	default:
		if border, ok := balance.BorderAfter(blocks, i, axis); ok {
			first, last := border.Range(blocks, 1)
			border.Move(blocks, min(max(at+h.random.Int32N(2), first), last))
		}
	}
	return blocks
}
