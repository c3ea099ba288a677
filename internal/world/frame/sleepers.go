package frame

import (
	"cmp"
	"iter"
	"math"
	"math/bits"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/rangefilter"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// sleepers is the front part of Frame.Index, which Publish does not rebuild. Each cell has a block of it, whose
// size is a power of two. Adding or removing an entity costs the same however many there are.
type sleepers struct {
	// end is where the awake begin.
	end int32
	// rows, and the cells of each, are in order and not empty.
	rows []sleepingRow
	// free has the starts of the unused blocks, by the logarithm of their size.
	free [][]int32
	// count includes the ghosts, and owned does not.
	count, owned int
	// The coming frame drops the entries of leaving, and then adds those of coming. One that has changed is in both.
	leaving []Handle
	coming  []placed

	watch
	// radii has, by place, from how far away a sleeper is woken. It is zero for a ghost. ours is false for one.
	radii []float64
	ours  []bool
	// marks[place] is epoch for those that need no further look on this tick.
	marks  []uint32
	epoch  uint32
	around []*sleepingCell
}

// watch counts the sleepers that have a radius. None of theirs is above widest.
type watch struct {
	watchful int32
	widest   float64
}

func (w *watch) add(radius float64) { w.watchful, w.widest = w.watchful+1, max(w.widest, radius) }

func (w *watch) remove() {
	if w.watchful--; w.watchful == 0 {
		w.widest = 0
	}
}

// sleepingRow is the cells that have one Y and Z.
type sleepingRow struct {
	key   grid.Key
	cells []sleepingCell
}

type sleepingCell struct {
	x int32
	// Span is the used part of a block of size entries.
	Span
	size int32
	watch
}

func (s *sleepers) findRow(y, z int32) (int, bool) {
	return slices.BinarySearchFunc(s.rows, grid.Cell{Y: y, Z: z}.Key(), func(r sleepingRow, key grid.Key) int { return cmp.Compare(r.key, key) })
}

func (r *sleepingRow) findCell(x int32) (int, bool) {
	return slices.BinarySearchFunc(r.cells, x, func(c sleepingCell, x int32) int { return cmp.Compare(c.x, x) })
}

// cellsIn yields the cells from low to high, both included. Empty space costs nothing.
func (s *sleepers) cellsIn(low, high grid.Cell) iter.Seq[*sleepingCell] {
	return func(yield func(*sleepingCell) bool) {
		for i, _ := s.findRow(low.Y, low.Z); i < len(s.rows); {
			row := &s.rows[i]
			switch at := row.key.Cell(); {
			case at.Z > high.Z || at.Z == high.Z && at.Y > high.Y:
				return
			case at.Y < low.Y:
				i, _ = s.findRow(low.Y, at.Z)
			case at.Y > high.Y:
				i, _ = s.findRow(low.Y, at.Z+1)
			default:
				for j, _ := row.findCell(low.X); j < len(row.cells) && row.cells[j].x <= high.X; j++ {
					if !yield(&row.cells[j]) {
						return
					}
				}
				i++
			}
		}
	}
}

// Awake returns the part of Index with the entities that are not asleep, in order of cell and then id.
func (f *Frame) Awake() []IndexEntry { return f.Index[f.sleepers.end:] }

// Asleep reports whether an entity is in the frame, and asleep.
func (f *Frame) Asleep(h Handle) bool { return f.Place[h] != 0 && f.Place[h] < f.sleepers.end }

// AsleepCount returns how many of the entities that this region writes are asleep.
func (f *Frame) AsleepCount() int { return f.sleepers.owned }

// GhostCount returns how many entities of the frame others write.
func (f *Frame) GhostCount() int { return len(f.Awake()) + f.sleepers.count - f.ownedCount }

// Sleeping yields the sleepers of a kind, ghosts included. It costs a look at each entity of the kind.
func (f *Frame) Sleeping(kind *world.Kind) iter.Seq[Handle] {
	return handles(f.pagesOf[kind.Index], func(p *page) (mask uint64) {
		for i := 0; f.sleepers.count > 0 && i < pageSize; i++ {
			if f.Asleep(p.first + Handle(i)) {
				mask |= 1 << i
			}
		}
		return mask
	})
}

// publishSleepers comes before the awake are indexed, since it may overwrite their entries.
func (f *Frame) publishSleepers() {
	s := &f.sleepers
	for _, h := range s.leaving {
		if f.Asleep(h) {
			f.removeSleeper(h)
		}
	}
	// Cell by cell, so that the blocks which one has outgrown serve the next.
	slices.SortFunc(s.coming, func(a, b placed) int { return cmp.Compare(a.key, b.key) })
	for _, p := range s.coming {
		f.addSleeper(p.handle, p.key.Cell())
	}
}

func (f *Frame) addSleeper(h Handle, at grid.Cell) {
	s, entry := &f.sleepers, &f.staged[h].entry
	i, found := s.findRow(at.Y, at.Z)
	if !found {
		s.rows = slices.Insert(s.rows, i, sleepingRow{key: grid.Cell{Y: at.Y, Z: at.Z}.Key()})
	}
	row := &s.rows[i]
	j, found := row.findCell(at.X)
	if !found {
		row.cells = slices.Insert(row.cells, j, sleepingCell{x: at.X})
	}
	cell := &row.cells[j]
	if cell.End-cell.Start == cell.size {
		f.resize(cell, max(2*cell.size, 1))
	}
	place := cell.End
	cell.End, s.count = place+1, s.count+1
	f.Index[place], f.X[place], f.Y[place] = *entry, float32(entry.Pos.X), float32(entry.Pos.Y)
	f.setPlace(entry, place)
	if s.radii[place], s.ours[place] = 0, f.Owns(h); !s.ours[place] {
		return
	}
	s.owned++
	// Only within the reach does every layout have the same entities in the frame.
	if radius := min(f.Row(h).Head().Sleep.Radius(), f.rules.Reach); radius > 0 {
		s.radii[place] = radius
		s.add(radius)
		cell.add(radius)
	}
}

func (f *Frame) removeSleeper(h Handle) {
	s, place := &f.sleepers, f.Place[h]
	at := f.rules.Grid.CellOf(f.Index[place].Pos)
	i, _ := s.findRow(at.Y, at.Z)
	row := &s.rows[i]
	j, _ := row.findCell(at.X)
	cell := &row.cells[j]
	if s.count--; s.ours[place] {
		s.owned--
	}
	if s.radii[place] > 0 {
		s.remove()
		cell.remove()
	}
	cell.End--
	f.moveSleeper(cell.End, place)
	f.clearPlace(h)
	switch used := cell.End - cell.Start; {
	case used == 0:
		s.release(cell)
		if row.cells = slices.Delete(row.cells, j, j+1); len(row.cells) == 0 {
			s.rows = slices.Delete(s.rows, i, i+1)
		}
	case used <= cell.size/4:
		f.resize(cell, cell.size/2)
	}
}

func (f *Frame) moveSleeper(from, to int32) {
	s := &f.sleepers
	f.Index[to], f.X[to], f.Y[to], s.radii[to], s.ours[to] = f.Index[from], f.X[from], f.Y[from], s.radii[from], s.ours[from]
	f.setPlace(&f.Index[to], to)
	f.Index[from], f.X[from] = nowhere, float32(math.Inf(1))
}

// resize moves a cell to a block of another size.
func (f *Frame) resize(cell *sleepingCell, size int32) {
	start := f.allocateBlock(size)
	for place := cell.Start; place < cell.End; place++ {
		f.moveSleeper(place, start+place-cell.Start)
	}
	if cell.size > 0 {
		f.sleepers.release(cell)
	}
	cell.Span, cell.size = Span{start, start + cell.End - cell.Start}, size
}

func (s *sleepers) release(cell *sleepingCell) {
	class := bits.TrailingZeros32(uint32(cell.size))
	s.free[class] = append(s.free[class], cell.Start)
}

func (f *Frame) allocateBlock(size int32) (start int32) {
	s, class := &f.sleepers, bits.TrailingZeros32(uint32(size))
	for len(s.free) <= class {
		s.free = append(s.free, nil)
	}
	if last := len(s.free[class]) - 1; last >= 0 {
		start, s.free[class] = s.free[class][last], s.free[class][:last]
		return start
	}
	start, s.end = s.end, s.end+size
	f.Index, f.X, f.Y = f.Index[:start], f.X[:start], f.Y[:start]
	for range size {
		f.Index, f.X, f.Y = append(f.Index, nowhere), append(f.X, float32(math.Inf(1))), append(f.Y, 0)
	}
	more := int(s.end) - len(s.radii)
	s.radii, s.ours = append(s.radii, make([]float64, more)...), append(s.ours, make([]bool, more)...)
	s.marks = slices.Grow(append(s.marks, make([]uint32, more)...), rangefilter.Padding)
	return start
}
