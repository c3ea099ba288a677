// Package terrain holds the obstacles of a world, and moves circles among them.
//
// A game builds one [Map] in its define function and passes it to Game.SetTerrain. Ctx.Terrain and a
// client's Replica.Terrain return that map together with the buildings around. Queries ignore height.
// An obstacle includes its edge, so nothing passes or sees between two that touch.
//
//   - To build a map, give [New] obstacles from [Circle] and [Box].
//   - To move, use [Map.Slide], or [Map.Cast] to stop at the first obstacle.
//   - To find a way, use [Map.Path]. An entity keeps one up to date with region.Route.
//   - To test a line of sight use [Map.Sees], and for a spot [Map.Free].
package terrain

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/region/geom"
)

// Map is a set of obstacles. One from New never changes, so any goroutine may query it. Only Path
// allocates much. The zero Map is empty. Its JSON form is the array of its obstacles.
type Map struct {
	all []entry
	// cells holds, for each square of the ground that has any, the obstacles that overlap it.
	cells map[cell][]entry
	// cellsPerUnit is one over the size of a cell.
	cellsPerUnit float64

	// Of the buildings, those count that reach into area and are not among except.
	buildings *Buildings
	area      geom.Box
	except    [2]ID
}

type cell struct{ x, y int32 }

// entry is an obstacle with its bounds, by which most are ruled out.
type entry struct {
	bounds geom.Box
	Obstacle
	// id is zero unless it is a building.
	id ID
}

const (
	minCellSize = 512
	// maxCellsAcross bounds the memory of one obstacle: cells grow until none spans more.
	maxCellsAcross = 32
	// limit keeps the numbers of cells within 32 bits.
	limit = 1e11
)

// New returns the map of those obstacles, which may overlap.
func New(obstacles ...Obstacle) (*Map, error) {
	m := &Map{cells: map[cell][]entry{}, cellsPerUnit: 1.0 / minCellSize}
	for i, o := range obstacles {
		if !(max(math.Abs(o.X), math.Abs(o.Y), o.Width, o.Depth, o.Radius) <= limit && min(o.Width, o.Depth, o.Radius) >= 0) {
			return nil, fmt.Errorf("obstacle %d is %+v: use numbers within ±%g, and no negative size", i, o, limit)
		}
		size := o.Bounds().Size()
		m.all = append(m.all, entry{o.Bounds(), o, 0})
		m.cellsPerUnit = min(m.cellsPerUnit, maxCellsAcross/max(size.X, size.Y, 1))
	}
	for _, e := range m.all {
		low, high := cellOf(e.bounds.Min, m.cellsPerUnit), cellOf(e.bounds.Max, m.cellsPerUnit)
		for y := low.y; y <= high.y; y++ {
			for x := low.x; x <= high.x; x++ {
				m.cells[cell{x, y}] = append(m.cells[cell{x, y}], e)
			}
		}
	}
	return m, nil
}

// Obstacles returns a copy of the obstacles: the static ones, and then the buildings in order of id.
func (m *Map) Obstacles() []Obstacle {
	obstacles := make([]Obstacle, len(m.all))
	for i := range m.all {
		obstacles[i] = m.all[i].Obstacle
	}
	if m.buildings != nil {
		found := map[ID]Obstacle{}
		m.nearBuildings(m.area, func(e *entry) { found[e.id] = e.Obstacle })
		for _, id := range slices.Sorted(maps.Keys(found)) {
			obstacles = append(obstacles, found[id])
		}
	}
	return obstacles
}

// MarshalJSON returns the array of the obstacles.
func (m *Map) MarshalJSON() ([]byte, error) { return json.Marshal(m.Obstacles()) }

// UnmarshalJSON reads what MarshalJSON wrote, into a Map that is not yet in use.
func (m *Map) UnmarshalJSON(data []byte) error {
	var obstacles []Obstacle
	if err := json.Unmarshal(data, &obstacles); err != nil {
		return err
	}
	read, err := New(obstacles...)
	if err == nil {
		*m = *read
	}
	return err
}

func cellOf(p geom.Vec3, perUnit float64) cell {
	return cell{int32(math.Floor(p.X * perUnit)), int32(math.Floor(p.Y * perUnit))}
}

// numbered reports whether all the ground between two corners has cells.
func numbered(low, high geom.Vec3) bool {
	return low.X >= -limit && low.Y >= -limit && high.X <= limit && high.Y <= limit
}

func count(low, high cell) int64 { return int64(high.x-low.x+1) * int64(high.y-low.y+1) }

func (e *entry) overlaps(low, high geom.Vec3) bool {
	return e.bounds.Min.X <= high.X && e.bounds.Max.X >= low.X && e.bounds.Min.Y <= high.Y && e.bounds.Max.Y >= low.Y
}

// near visits at least the obstacles within margin of the line from a to b, some more than once.
func (m *Map) near(a, b geom.Vec3, margin float64, visit func(*entry)) {
	if a.X > b.X {
		a.X, b.X = b.X, a.X
	}
	if a.Y > b.Y {
		a.Y, b.Y = b.Y, a.Y
	}
	a.X, a.Y, b.X, b.Y = a.X-margin, a.Y-margin, b.X+margin, b.Y+margin
	if m.buildings != nil {
		m.nearBuildings(geom.Box{Min: a, Max: b}, visit)
	}
	if len(m.all) == 0 {
		return
	}
	visitAmong := func(entries []entry) {
		for i := range entries {
			if entries[i].overlaps(a, b) {
				visit(&entries[i])
			}
		}
	}
	low, high := cellOf(a, m.cellsPerUnit), cellOf(b, m.cellsPerUnit)
	if !numbered(a, b) || count(low, high) > int64(len(m.all)) {
		visitAmong(m.all)
		return
	}
	for y := low.y; y <= high.y; y++ {
		for x := low.x; x <= high.x; x++ {
			visitAmong(m.cells[cell{x, y}])
		}
	}
}
