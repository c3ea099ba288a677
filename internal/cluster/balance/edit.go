package balance

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Axis is the coordinate that a border holds constant: a border on X runs from north to south.
type Axis string

// The axes.
const (
	X Axis = "x"
	Y Axis = "y"
)

var axes = []Axis{X, Y}

func (a Axis) other() Axis {
	if a == X {
		return Y
	}
	return X
}

// Span returns a block's first cell on the axis, and the one after its last.
func (a Axis) Span(r grid.Rect) (low, high int32) {
	if a == X {
		return r.MinX, r.MaxX
	}
	return r.MinY, r.MaxY
}

func (a Axis) with(r grid.Rect, low, high int32) grid.Rect {
	if a == X {
		r.MinX, r.MaxX = low, high
	} else {
		r.MinY, r.MaxY = low, high
	}
	return r
}

// Cut returns the cells of a block that are before at, and the rest.
func (a Axis) Cut(r grid.Rect, at int32) (before, after grid.Rect) {
	low, high := a.Span(r)
	return a.with(r, low, at), a.with(r, at, high)
}

// Union returns the least block that holds two others, and whether they fill it.
func Union(a, b grid.Rect) (union grid.Rect, filled bool) {
	union = grid.Rect{MinX: min(a.MinX, b.MinX), MinY: min(a.MinY, b.MinY), MaxX: max(a.MaxX, b.MaxX), MaxY: max(a.MaxY, b.MaxY)}
	return union, union.Area() == a.Area()+b.Area()
}

// Border is a straight line between blocks that can move as one. It is a plain value.
type Border struct {
	Axis Axis
	At   int32
	// Before and After are the indexes of the blocks on either side.
	Before, After []int
}

// BorderAfter returns the shortest border that includes the far side of block i, or false at the
// edge of the world.
func BorderAfter(blocks []grid.Block, i int, axis Axis) (Border, bool) {
	b := Border{Axis: axis}
	_, b.At = axis.Span(blocks[i].Rect)
	from, to := axis.other().Span(blocks[i].Rect)
	for grown := true; grown; {
		grown, b.Before, b.After = false, nil, nil
		for j, block := range blocks {
			low, high := axis.Span(block.Rect)
			start, end := axis.other().Span(block.Rect)
			switch {
			case end <= from || start >= to || low != b.At && high != b.At:
				continue
			case high == b.At:
				b.Before = append(b.Before, j)
			default:
				b.After = append(b.After, j)
			}
			grown = grown || start < from || end > to
			from, to = min(from, start), max(to, end)
		}
	}
	return b, len(b.After) > 0
}

// partsNodes reports whether moving the border would take cells from one node to another.
func (b Border) partsNodes(blocks []grid.Block) bool {
	for _, i := range b.Before {
		for _, j := range b.After {
			if _, _, touch := seam(blocks[i].Rect, blocks[j].Rect); touch && blocks[i].Node != blocks[j].Node {
				return true
			}
		}
	}
	return false
}

// seam returns the line that two blocks share, as a block with no extent on the axis, or false if
// they meet at most in a corner.
func seam(a, b grid.Rect) (axis Axis, line grid.Rect, touch bool) {
	line = grid.Rect{MinX: max(a.MinX, b.MinX), MinY: max(a.MinY, b.MinY), MaxX: min(a.MaxX, b.MaxX), MaxY: min(a.MaxY, b.MaxY)}
	if line.MinX == line.MaxX {
		return X, line, line.MinY < line.MaxY
	}
	return Y, line, line.MinY == line.MaxY && line.MinX < line.MaxX
}

// Range returns the first and last place where the border makes no block thinner than least.
// They always include where it is.
func (b Border) Range(blocks []grid.Block, least int32) (first, last int32) {
	var firsts, lasts []int32
	for _, i := range b.Before {
		low, _ := b.Axis.Span(blocks[i].Rect)
		firsts = append(firsts, low+least)
	}
	for _, i := range b.After {
		_, high := b.Axis.Span(blocks[i].Rect)
		lasts = append(lasts, high-least)
	}
	return min(slices.Max(firsts), b.At), max(slices.Min(lasts), b.At)
}

// Move resizes the border's blocks so that it lies at to.
func (b Border) Move(blocks []grid.Block, to int32) {
	for _, i := range slices.Concat(b.Before, b.After) {
		blocks[i].Rect = b.moved(blocks[i].Rect, to)
	}
}

func (b Border) moved(r grid.Rect, to int32) grid.Rect {
	before, after := b.Axis.Cut(r, to)
	if _, high := b.Axis.Span(r); high == b.At {
		return before
	}
	return after
}
