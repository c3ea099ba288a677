package terrain

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/region/geom"
)

// ID names an entity, as region.ID does.
type ID = ident.ID

// Buildings are obstacles that come, move and go, each under the id of its entity. Regions and clients keep
// their own, so a game needs none. The zero value is empty. Any goroutine may query a Map that has them,
// as long as none changes them. No query depends on the order of the changes.
type Buildings struct {
	byID  map[ID]Obstacle
	cells map[cell][]entry
	// large are those that would take too many cells.
	large []entry
}

const maxBuildingCells = 64

// buildingCells returns the first and the last cell of a box, and whether it has at most that many.
func buildingCells(box geom.Box, most int) (low, high cell, few bool) {
	low, high = cellOf(box.Min, 1.0/minCellSize), cellOf(box.Max, 1.0/minCellSize)
	return low, high, numbered(box.Min, box.Max) && count(low, high) <= int64(most)
}

// Put adds a building or moves it, and reports whether that has changed anything. id must not be zero.
func (b *Buildings) Put(id ID, o Obstacle) (changed bool) {
	if old, has := b.byID[id]; has && old == o {
		return false
	}
	if b.Remove(id); b.byID == nil {
		b.byID, b.cells = map[ID]Obstacle{}, map[cell][]entry{}
	}
	b.byID[id] = o
	b.edit(o, func(entries []entry) []entry { return append(entries, entry{o.Bounds(), o, id}) })
	return true
}

// Remove takes a building away, and reports whether there was one.
func (b *Buildings) Remove(id ID) (changed bool) {
	o, has := b.byID[id]
	if has {
		delete(b.byID, id)
		b.edit(o, func(entries []entry) []entry {
			return slices.DeleteFunc(entries, func(e entry) bool { return e.id == id })
		})
	}
	return has
}

// edit changes each list that an obstacle belongs in.
func (b *Buildings) edit(o Obstacle, change func([]entry) []entry) {
	low, high, few := buildingCells(o.Bounds(), maxBuildingCells)
	if !few {
		b.large = change(b.large)
		return
	}
	for y := low.y; y <= high.y; y++ {
		for x := low.x; x <= high.x; x++ {
			if entries := change(b.cells[cell{x, y}]); len(entries) > 0 {
				b.cells[cell{x, y}] = entries
			} else {
				delete(b.cells, cell{x, y})
			}
		}
	}
}

// With returns m's static obstacles together with the buildings that reach into area, but for up to two,
// such as those of a viewer and of its target. Zero is none. The result follows changes of the buildings.
func (m *Map) With(buildings *Buildings, area geom.Box, except, andExcept ID) Map {
	return Map{m.all, m.cells, m.cellsPerUnit, buildings, area, [2]ID{except, andExcept}}
}

func (m *Map) nearBuildings(box geom.Box, visit func(*entry)) {
	b := m.buildings
	visitAmong := func(entries []entry) {
		for i := range entries {
			if e := &entries[i]; e.overlaps(box.Min, box.Max) && e.overlaps(m.area.Min, m.area.Max) && e.id != m.except[0] && e.id != m.except[1] {
				visit(e)
			}
		}
	}
	visitAmong(b.large)
	low, high, few := buildingCells(box, 4*len(b.cells))
	if !few {
		for _, entries := range b.cells {
			visitAmong(entries)
		}
		return
	}
	for y := low.y; y <= high.y; y++ {
		for x := low.x; x <= high.x; x++ {
			visitAmong(b.cells[cell{x, y}])
		}
	}
}
