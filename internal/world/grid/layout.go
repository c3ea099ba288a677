package grid

import (
	"fmt"
	"math"
)

// RegionID names a region within a layout.
type RegionID uint32

// Block is one region's share of the grid.
type Block struct {
	ID RegionID `json:"id"`
	Rect
	Node NodeID `json:"-"`
}

// Layout is a versioned list of blocks that cover the grid without overlapping.
type Layout struct {
	Version uint64  `json:"version"`
	Blocks  []Block `json:"blocks"`
	// Nodes is empty for a process that runs the world alone: see Members.
	Nodes []NodeID `json:"-"`
}

// maxRegions bounds the memory of mailboxes, and the far path, which every region reads whole.
const maxRegions = 4096

// Even cuts cells into columns x rows blocks of nearly equal size, numbered row by row.
func Even(cells Rect, columns, rows int) (Layout, error) {
	if columns < 1 || rows < 1 || columns > cells.Columns() || rows > cells.Rows() {
		return Layout{}, fmt.Errorf("the layout %dx%d does not fit the world's %dx%d cells: use from 1x1 to %[3]dx%[4]d",
			columns, rows, cells.Columns(), cells.Rows())
	}
	if columns*rows > maxRegions {
		return Layout{}, fmt.Errorf("the layout %dx%d has too many regions: use at most %d", columns, rows, maxRegions)
	}
	x := func(i int) int32 { return cells.MinX + int32(i*cells.Columns()/columns) }
	y := func(i int) int32 { return cells.MinY + int32(i*cells.Rows()/rows) }
	layout := Layout{Version: 1}
	for row := range rows {
		for column := range columns {
			layout.Blocks = append(layout.Blocks, Block{
				ID:   RegionID(len(layout.Blocks)),
				Rect: Rect{MinX: x(column), MinY: y(row), MaxX: x(column + 1), MaxY: y(row + 1)},
			})
		}
	}
	return layout, nil
}

// Shape returns the columns and rows that cut cells into about n blocks with the least border.
func Shape(cells Rect, n int) (columns, rows int) {
	for n = min(n, cells.Area(), maxRegions); ; n-- {
		least := math.MaxInt
		for c := 1; c <= min(n, cells.Columns()); c++ {
			r := n / c
			if border := (c-1)*cells.Rows() + (r-1)*cells.Columns(); c*r == n && r <= cells.Rows() && border < least {
				columns, rows, least = c, r, border
			}
		}
		if columns > 0 || n <= 1 {
			return max(columns, 1), max(rows, 1)
		}
	}
}

// Check reports why the layout does not cover cells exactly once, with a different id for each block.
func (l Layout) Check(cells Rect) error {
	area := 0
	for i, b := range l.Blocks {
		if b.Columns() < 1 || b.Rows() < 1 || b.Intersect(cells) != b.Rect {
			return fmt.Errorf("region %d is empty or reaches outside the world", b.ID)
		}
		if !l.Has(b.Node) {
			return fmt.Errorf("region %d is on a node that the layout lacks", b.ID)
		}
		for _, other := range l.Blocks[:i] {
			if other.ID == b.ID || other.Intersect(b.Rect).Area() > 0 {
				return fmt.Errorf("regions %d and %d overlap or have the same id", other.ID, b.ID)
			}
		}
		area += b.Area()
	}
	if area != cells.Area() || len(l.Blocks) > maxRegions {
		return fmt.Errorf("a layout must cover the world with at most %d regions", maxRegions)
	}
	return nil
}

// IndexOf returns the index of the block that holds c, or -1 if c is outside the grid.
func (l Layout) IndexOf(c Cell) int {
	for i := range l.Blocks {
		if l.Blocks[i].Contains(c) {
			return i
		}
	}
	return -1
}

// Neighbours returns the indexes of the other blocks that come within distance of block i.
// The relation is symmetric.
func (l Layout) Neighbours(i int, distance, cellSize float64) []int {
	var near []int
	for j := range l.Blocks {
		if j != i && !l.Blocks[i].Vacant() && !l.Blocks[j].Vacant() && float64(l.Blocks[i].gap(l.Blocks[j].Rect))*cellSize <= distance {
			near = append(near, j)
		}
	}
	return near
}
