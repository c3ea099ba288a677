// Package grid divides the world into cells and the cells among regions.
// Its values are immutable once made, so any goroutine may read them.
package grid

import (
	"math"

	"github.com/worldmesh/worldmesh/region/geom"
)

// Grid is the world's extent and the size of its cells.
type Grid struct {
	Bounds     geom.Box
	CellSize   float64
	CellHeight float64
	// Cells are the columns that the bounds touch.
	Cells Rect
}

// NewGrid returns the grid of a world that is centred on the origin and rises from the ground to
// height. Its far edges are excluded, so that a world of whole cells has no sliver of one more.
func NewGrid(width, depth, height, cellSize, cellHeight float64) Grid {
	below := func(v float64) float64 { return math.Nextafter(v, 0) }
	g := Grid{
		Bounds: geom.Box{
			Min: geom.Vec3{X: -width / 2, Y: -depth / 2},
			Max: geom.Vec3{X: below(width / 2), Y: below(depth / 2), Z: below(height)},
		},
		CellSize:   cellSize,
		CellHeight: cellHeight,
	}
	low, high := g.CellOf(g.Bounds.Min), g.CellOf(g.Bounds.Max)
	g.Cells = Rect{MinX: low.X, MinY: low.Y, MaxX: high.X + 1, MaxY: high.Y + 1}
	return g
}

// Size returns the width, depth and height that NewGrid was given.
func (g *Grid) Size() geom.Vec3 {
	size := geom.Vec3{X: -2 * g.Bounds.Min.X, Y: -2 * g.Bounds.Min.Y}
	if !g.Flat() {
		size.Z = math.Nextafter(g.Bounds.Max.Z, math.Inf(1))
	}
	return size
}

// Cell is a cell's place in the grid. Z is zero in a flat world.
type Cell struct{ X, Y, Z int32 }

// CellOf returns the cell that holds p, by floor division.
func (g *Grid) CellOf(p geom.Vec3) Cell {
	cell := Cell{X: int32(math.Floor(p.X / g.CellSize)), Y: int32(math.Floor(p.Y / g.CellSize))}
	if p.Z != 0 {
		cell.Z = int32(math.Floor(p.Z / g.CellHeight))
	}
	return cell
}

// Flat reports whether everything stands on the ground.
func (g *Grid) Flat() bool { return g.Bounds.Max.Z == 0 }

// Box returns the space of a block of cells, at the world's full height.
func (g *Grid) Box(r Rect) geom.Box {
	return geom.Box{
		Min: geom.Vec3{X: float64(r.MinX) * g.CellSize, Y: float64(r.MinY) * g.CellSize},
		Max: geom.Vec3{X: float64(r.MaxX) * g.CellSize, Y: float64(r.MaxY) * g.CellSize, Z: g.Bounds.Max.Z},
	}
}

// Key orders cells by Z, then Y, then X, so that the cells of one row are consecutive.
type Key uint64

const (
	keyBits = 21
	keyBias = 1 << (keyBits - 1)
	keyMask = 1<<keyBits - 1
)

// Key returns the cell's place in the order of cells.
func (c Cell) Key() Key {
	return Key(c.Z)<<(2*keyBits) | Key(c.Y+keyBias)<<keyBits | Key(c.X+keyBias)
}

// Cell is the inverse of Cell.Key.
func (k Key) Cell() Cell {
	return Cell{X: int32(k&keyMask) - keyBias, Y: int32(k>>keyBits&keyMask) - keyBias, Z: int32(k >> (2 * keyBits))}
}

// Rect is a block of cells. It includes its minimum and excludes its maximum.
type Rect struct {
	MinX int32 `json:"min_x"`
	MinY int32 `json:"min_y"`
	MaxX int32 `json:"max_x"`
	MaxY int32 `json:"max_y"`
}

// Columns returns the block's width in cells.
func (r Rect) Columns() int { return int(r.MaxX - r.MinX) }

// Rows returns the block's depth in cells.
func (r Rect) Rows() int { return int(r.MaxY - r.MinY) }

// Area returns how many columns of cells the block has.
func (r Rect) Area() int { return r.Columns() * r.Rows() }

// Contains reports whether c is in the block, at any height.
func (r Rect) Contains(c Cell) bool {
	return c.X >= r.MinX && c.X < r.MaxX && c.Y >= r.MinY && c.Y < r.MaxY
}

// Intersect returns the cells that two blocks share. If there are none, its Area is zero.
func (r Rect) Intersect(o Rect) Rect {
	shared := Rect{MinX: max(r.MinX, o.MinX), MinY: max(r.MinY, o.MinY)}
	shared.MaxX, shared.MaxY = max(min(r.MaxX, o.MaxX), shared.MinX), max(min(r.MaxY, o.MaxY), shared.MinY)
	return shared
}

// Nearest returns the cell of the block that is nearest to c.
func (r Rect) Nearest(c Cell) Cell {
	return Cell{X: min(max(c.X, r.MinX), r.MaxX-1), Y: min(max(c.Y, r.MinY), r.MaxY-1), Z: c.Z}
}

// gap returns how many whole cells lie between two blocks, along the axis where it is most.
func (r Rect) gap(o Rect) int32 {
	return max(r.MinX-o.MaxX, o.MinX-r.MaxX, r.MinY-o.MaxY, o.MinY-r.MaxY, 0)
}
