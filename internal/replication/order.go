package replication

import (
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world/frame"
)

const (
	// A cell with more than denseCell entities is gone through square by square, with squaresAcross to a side.
	denseCell     = 512
	squaresAcross = 16
)

// Order puts the entities that are awake in the order in which to update their views. Each then reads mostly what the
// one before has left in the cache. One goroutine at a time may use it.
type Order struct {
	entries []frame.IndexEntry
	squares []uint8
}

// Of returns the entries of Frame.Awake. The result is valid as long as the frame is, and until the next call.
func (o *Order) Of(f *frame.Frame) []frame.IndexEntry {
	awake := f.Awake()
	if !slices.ContainsFunc(f.Cells, isDense) {
		return awake
	}
	o.entries = append(o.entries[:0], awake...)
	for _, cell := range f.Cells {
		if isDense(cell) {
			o.sort(o.entries[int(cell.Start)-len(f.Index)+len(awake):], f.Index[cell.Start:cell.End], f.Rules().Grid.CellSize)
		}
	}
	return o.entries
}

func isDense(cell frame.Cell) bool { return cell.End-cell.Start > denseCell }

// sort is a counting sort of one cell's entries by their squares.
func (o *Order) sort(to, from []frame.IndexEntry, cellSize float64) {
	along := func(v float64) int { return int(math.Floor(v*(squaresAcross/cellSize))) & (squaresAcross - 1) }
	var starts [squaresAcross*squaresAcross + 1]int32
	o.squares = o.squares[:0]
	for i := range from {
		square := along(from[i].Pos.Y)*squaresAcross + along(from[i].Pos.X)
		o.squares = append(o.squares, uint8(square))
		starts[square+1]++
	}
	for n := 1; n < len(starts); n++ {
		starts[n] += starts[n-1]
	}
	for i, square := range o.squares {
		to[starts[square]] = from[i]
		starts[square]++
	}
}
