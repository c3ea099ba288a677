package sim

import (
	"math/rand/v2"
	"slices"

	"github.com/worldmesh/worldmesh/internal/balance"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// A layout lasts for the FarTicks that it takes to agree on the next, and up to longestLull more.
	longestLull = 4
	// mostEdits is how many splits, merges and moves one change may have.
	mostEdits = 4
	// Splits stop at spareRegions more than the run began with.
	spareRegions = 12
)

// shuffler keeps changing the layout at random. It has its own random stream and only reads the
// world, so players do what they would have done without it.
type shuffler struct {
	random *rand.Rand
	most   int
	nextID space.RegionID
	// due is the tick after which the next layout is proposed, unless one is pending.
	due     world.Tick
	pending bool
}

func newShuffler(seed uint64, layout space.Layout) *shuffler {
	n := len(layout.Blocks)
	return &shuffler{random: newRandom(seed, layoutStream, 0), most: n + spareRegions, nextID: space.RegionID(n)}
}

// shuffle proposes a layout, if one is due after the moment that has just been judged.
func (s *simulation) shuffle(m *moment) error {
	h := s.shuffler
	if h == nil || h.pending || m.tick < h.due {
		return nil
	}
	old := s.mesh.Layout()
	layout := space.Layout{Version: old.Version + 1, Blocks: slices.Clone(old.Blocks)}
	for edits := 1 + h.random.IntN(mostEdits); edits > 0 || slices.Equal(layout.Blocks, old.Blocks); edits-- {
		layout.Blocks = h.edit(layout.Blocks, h.spot(m, &s.rules.Grid))
	}
	// Whichever region is listed first sets the agenda, so that job changes hands too.
	h.random.Shuffle(len(layout.Blocks), func(i, j int) { layout.Blocks[i], layout.Blocks[j] = layout.Blocks[j], layout.Blocks[i] })
	h.pending = true
	return s.mesh.Propose(layout, func(first world.Tick, err error) {
		if err != nil {
			s.result.violate(s.judged, "layout", "version %d was refused: %v", layout.Version, err)
			return
		}
		h.pending, h.due = false, first+world.Tick(h.random.IntN(longestLull))
		s.result.LayoutChanges++
	})
}

// spot returns a cell, mostly one with an entity: a change in empty space tests little.
func (h *shuffler) spot(m *moment, grid *space.Grid) space.Cell {
	if len(m.owned) > 0 && h.random.IntN(4) > 0 {
		return grid.CellOf(m.owned[h.random.IntN(len(m.owned))].row.Head().Pos)
	}
	return space.Cell{X: grid.Cells.MinX + h.random.Int32N(int32(grid.Cells.Columns())), Y: grid.Cells.MinY + h.random.Int32N(int32(grid.Cells.Rows()))}
}

// edit tries to split or merge the block over a cell, or to move one of its borders next to that.
func (h *shuffler) edit(blocks []space.Block, cell space.Cell) []space.Block {
	i := space.Layout{Blocks: blocks}.IndexOf(cell)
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
			blocks = append(blocks, space.Block{ID: h.nextID, Rect: given})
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
