package grid_test

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

func TestHazardCellsAroundTheOrigin(t *testing.T) {
	worldGrid := grid.NewGrid(1000, 1000, 0, 100, 100)
	for v, want := range map[float64]int32{-100.5: -2, -100: -1, -0.5: -1, 0: 0, 99.5: 0, 100: 1} {
		cell := worldGrid.CellOf(geom.Vec3{X: v, Y: v})
		if cell != (grid.Cell{X: want, Y: want}) || cell.Key().Cell() != cell {
			t.Errorf("%g is in cell %v, want %d", v, cell, want)
		}
	}
}

func TestEveryPositionIsInExactlyOneBlock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		side := rapid.Float64Range(1, 1e5)
		worldGrid := grid.NewGrid(side.Draw(t, "width"), side.Draw(t, "depth"), 0, rapid.Float64Range(0.5, 5000).Draw(t, "cell"), 1)
		layout, err := grid.Even(worldGrid.Cells,
			rapid.IntRange(1, min(worldGrid.Cells.Columns(), 7)).Draw(t, "columns"), rapid.IntRange(1, min(worldGrid.Cells.Rows(), 7)).Draw(t, "rows"))
		if err != nil {
			t.Fatal(err)
		}
		anywhere := rapid.Float64Range(-1e5, 1e5)
		cell, holders := worldGrid.CellOf(worldGrid.Bounds.Clamp(geom.Vec3{X: anywhere.Draw(t, "x"), Y: anywhere.Draw(t, "y")})), 0
		for i, block := range layout.Blocks {
			if block.Contains(cell) && layout.IndexOf(cell) >= 0 {
				holders++
			}
			for _, j := range layout.Neighbours(i, 3000, worldGrid.CellSize) {
				if !slices.Contains(layout.Neighbours(j, 3000, worldGrid.CellSize), i) {
					t.Fatalf("%d is a neighbour of %d, but not the other way round", j, i)
				}
			}
		}
		if holders != 1 {
			t.Fatalf("%d blocks hold %v", holders, cell)
		}
	})
}

func TestLayoutsFitTheCells(t *testing.T) {
	cells := grid.Rect{MinX: -8, MaxX: 8, MinY: -1, MaxY: 1}
	for n, want := range map[int][2]int{0: {1, 1}, 4: {4, 1}, 16: {8, 2}, 17: {8, 2}, 1000: {16, 2}} {
		if columns, rows := grid.Shape(cells, n); [2]int{columns, rows} != want {
			t.Errorf("%d regions became %dx%d, want %v", n, columns, rows, want)
		}
	}
	if _, err := grid.Even(cells, 2, 3); err == nil {
		t.Error("a layout finer than the cells was accepted")
	}
}
