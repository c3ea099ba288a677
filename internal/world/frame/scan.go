package frame

import (
	"sort"

	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// AppendSpans appends the index entries of every cell that box touches.
func (f *Frame) AppendSpans(spans []Span, box geom.Box) []Span {
	grid := &f.rules.Grid
	return f.AppendCellSpans(spans, grid.CellOf(grid.Bounds.Clamp(box.Min)), grid.CellOf(grid.Bounds.Clamp(box.Max)))
}

// AppendCellSpans appends the index entries of the cells from low to high, both included: the awake in
// order, and then the sleepers.
func (f *Frame) AppendCellSpans(spans []Span, low, high grid.Cell) []Span {
	if spans = f.appendAwakeSpans(spans, low, high); f.sleepers.count > 0 {
		for cell := range f.sleepers.cellsIn(low, high) {
			spans = append(spans, cell.Span)
		}
	}
	return spans
}

// appendAwakeSpans jumps from one occupied row to the next, so empty space costs nothing.
func (f *Frame) appendAwakeSpans(spans []Span, low, high grid.Cell) []Span {
	cells, row := f.Cells, low
	for row.Z <= high.Z {
		first, last := row.Key(), grid.Cell{X: high.X, Y: row.Y, Z: row.Z}.Key()
		cells = cells[sort.Search(len(cells), func(i int) bool { return cells[i].Key >= first }):]
		n := 0
		for n < len(cells) && cells[n].Key <= last {
			n++
		}
		if n > 0 {
			spans = append(spans, Span{cells[0].Start, cells[n-1].End})
		}
		if cells = cells[n:]; len(cells) == 0 {
			break
		}
		switch next := cells[0].Key.Cell(); {
		case next.Z > row.Z:
			row.Y, row.Z = low.Y, next.Z
		case max(next.Y, row.Y+1) > high.Y:
			row.Y, row.Z = low.Y, row.Z+1
		default:
			row.Y = max(next.Y, row.Y+1)
		}
	}
	return spans
}
