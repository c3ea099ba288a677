package terrain

import (
	"cmp"
	"container/heap"
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/region/geom"
)

// The search is A* over the corners of the obstacles. It knows only those that have got in its way, and tests
// a leg only when that is the best one left. So its cost follows the detour, and not the size of the map.

const (
	// clearance is the room that a path leaves beside a circle.
	clearance = 1
	// maxWork bounds one search. Testing a piece of a leg or a corner costs castWork, and queueing a leg costs 1.
	maxWork, castWork = 16_000, 4
	// pieceLength keeps the box around each test of a leg within a few cells.
	pieceLength = 2 * minCellSize
)

// Path returns a short way for a circle from one point to another, as the points at which to turn, without the two
// ends. Those lie within bounds. If found is false there is no way, or none that a bounded search could find, and the
// turns lead as near as it got. A goal inside an obstacle is reached at that obstacle's edge.
//
// The result depends only on the arguments and the obstacles. A path goes round each obstacle as round an
// octagon, so a gap beside a round one must be wider than the circle by a twelfth of their radii.
func (m *Map) Path(from, to geom.Vec3, radius float64, bounds geom.Box) (turns []geom.Vec3, found bool) {
	s := search{m: m, radius: radius, bounds: bounds, goal: m.standingRoom(to.Flat(), radius)}
	from = from.Flat()
	blocker, open := s.castToGoal(from)
	if open || s.work > maxWork {
		return nil, open
	}
	s.corners = []corner{{pos: from, reached: true}, {pos: s.goal}}
	s.reached, s.met = []int32{start}, map[Obstacle]bool{}
	s.meet(blocker)
	end := s.run()
	for i := end; i != start; i = s.corners[i].before {
		if i != goal {
			turns = append(turns, s.corners[i].pos)
		}
	}
	slices.Reverse(turns)
	return turns, end == goal
}

// Passes reports whether a circle can go straight from one point to another, by the rules of [Map.Path].
func (m *Map) Passes(from, to geom.Vec3, radius float64) bool {
	s := search{m: m, radius: radius, goal: m.standingRoom(to.Flat(), radius)}
	_, open := s.castToGoal(from.Flat())
	return open
}

// standingRoom moves a point that is outside the obstacles away from them, until the circle fits there.
func (m *Map) standingRoom(p geom.Vec3, radius float64) geom.Vec3 {
	for range maxSlides {
		near := m.touching(p, radius)
		if len(near) == 0 || slices.ContainsFunc(near, func(e entry) bool { return e.Distance(p) <= 0 }) {
			break
		}
		distance, outward := near[0].surface(near[0].local(p))
		p = p.Add(outward.Scale(radius + clearance - distance))
	}
	return p
}

// touching returns the obstacles that a circle overlaps, in an order that does not depend on how they were added.
func (m *Map) touching(centre geom.Vec3, radius float64) (found []entry) {
	m.near(centre, centre, radius, func(e *entry) {
		if e.Distance(centre) <= radius && !slices.Contains(found, *e) {
			found = append(found, *e)
		}
	})
	slices.SortFunc(found, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.X, b.X), cmp.Compare(a.Y, b.Y), cmp.Compare(a.Width, b.Width),
			cmp.Compare(a.Depth, b.Depth), cmp.Compare(a.Radius, b.Radius), cmp.Compare(a.id, b.id))
	})
	return found
}

// The first two corners of a search are its ends.
const start, goal = 0, 1

type corner struct {
	pos geom.Vec3
	// sides point from here along the two sides of the octagon. They are zero at the ends.
	sides [2]geom.Vec3
	// checked is set once it is known whether another obstacle covers the corner.
	checked, covered bool
	// If it is reached, the shortest way here has that length and comes from the corner before.
	reached bool
	length  float64
	before  int32
}

// grazes reports whether a line through the corner stays outside its octagon. A shortest way has no other.
func (c *corner) grazes(direction geom.Vec3) bool {
	cross := func(side geom.Vec3) float64 { return direction.X*side.Y - direction.Y*side.X }
	return cross(c.sides[0])*cross(c.sides[1]) >= -1e-6*direction.Dot(direction)
}

type search struct {
	m      *Map
	radius float64
	bounds geom.Box
	goal   geom.Vec3

	corners []corner
	reached []int32
	met     map[Obstacle]bool
	legs    legQueue
	work    int
}

// run returns the goal, or else the reached corner that is nearest to it.
func (s *search) run() int32 {
	nearest := int32(start)
	for len(s.legs) > 0 && s.work <= maxWork {
		next := s.legs[0]
		if heap.Pop(&s.legs); !s.try(next) {
			continue
		}
		from, to := s.corners[next.from], &s.corners[next.to]
		to.reached, to.length, to.before = true, from.length+from.pos.Dist(to.pos), next.from
		if next.to == goal {
			return goal
		}
		if to.pos.Dist(s.goal) < s.corners[nearest].pos.Dist(s.goal) {
			nearest = next.to
		}
		s.reached = append(s.reached, next.to)
		for i := range s.corners {
			s.offer(next.to, int32(i))
		}
	}
	return nearest
}

// try reports whether a leg is open and leads somewhere new. It meets what is in the way.
func (s *search) try(l leg) bool {
	if to := &s.corners[l.to]; to.reached || l.to != goal && s.isCovered(l.to) {
		return false
	}
	var blocker entry
	var open bool
	if from := s.corners[l.from].pos; l.to == goal {
		blocker, open = s.castToGoal(from)
	} else {
		blocker, open = s.cast(from, s.corners[l.to].pos)
	}
	if !open && s.work <= maxWork {
		s.meet(blocker)
	}
	return open
}

// isCovered also holds for the corners along a straight wall of many parts, which so cost little.
func (s *search) isCovered(i int32) bool {
	if c := &s.corners[i]; !c.checked {
		s.work += castWork
		covering := s.m.touching(c.pos, 1.02*(s.radius+clearance))
		c.checked, c.covered = true, len(covering) > 0
		for _, e := range covering {
			s.meet(e)
		}
	}
	return s.corners[i].covered
}

// meet adds the corners of an obstacle.
func (s *search) meet(e entry) {
	if s.met[e.Obstacle] {
		return
	}
	s.met[e.Obstacle] = true
	far := e.Radius + s.radius + clearance
	near := far * (math.Sqrt2 - 1)
	for _, sign := range [...]geom.Vec3{{X: 1, Y: 1}, {X: -1, Y: 1}, {X: -1, Y: -1}, {X: 1, Y: -1}} {
		at := func(x, y float64) geom.Vec3 {
			return geom.Vec3{X: e.X + sign.X*(e.Width/2+x), Y: e.Y + sign.Y*(e.Depth/2+y)}
		}
		diagonal := geom.Vec3{X: -sign.X, Y: sign.Y}
		s.add(corner{pos: at(far, near), sides: [2]geom.Vec3{{Y: -sign.Y}, diagonal}}, e.id != 0)
		s.add(corner{pos: at(near, far), sides: [2]geom.Vec3{diagonal.Scale(-1), {X: -sign.X}}}, e.id != 0)
	}
}

// add leaves out the corner of a building at the edge of what the map knows: the wall may go on unseen, and a
// mover who set out for that end would turn back for the other one as it came into view.
func (s *search) add(c corner, ofBuilding bool) {
	within := func(box geom.Box) bool {
		return c.pos.X >= box.Min.X && c.pos.X <= box.Max.X && c.pos.Y >= box.Min.Y && c.pos.Y <= box.Max.Y
	}
	if !within(s.bounds) || ofBuilding && !within(s.m.area.Grow(-s.radius-clearance)) {
		return
	}
	s.corners = append(s.corners, c)
	for _, from := range s.reached {
		s.offer(from, int32(len(s.corners)-1))
	}
}

func (s *search) offer(from, to int32) {
	a, b := &s.corners[from], &s.corners[to]
	if b.reached || b.covered {
		return
	}
	// The start and the goal may be nearer to an obstacle than its octagon is.
	way := b.pos.Sub(a.pos)
	if from == start || to == goal || a.grazes(way) && b.grazes(way) {
		s.work++
		heap.Push(&s.legs, leg{a.length + way.Len() + b.pos.Dist(s.goal), from, to})
	}
}

func (s *search) castToGoal(from geom.Vec3) (blocker entry, open bool) {
	blocker, open = s.cast(from, s.goal)
	return blocker, open || s.work <= maxWork && blocker.Distance(s.goal) <= 0
}

// cast reports no way once the work has run out.
func (s *search) cast(from, to geom.Vec3) (blocker entry, open bool) {
	pieces := math.Ceil(from.Dist(to) / pieceLength)
	for i := 0.0; !(i >= pieces); i++ { // so that NaN runs out of work, too
		if s.work += castWork; s.work > maxWork {
			return entry{}, false
		}
		if hit, stopped := s.m.Cast(from.Lerp(to, i/pieces), from.Lerp(to, (i+1)/pieces), s.radius); stopped {
			return entry{Obstacle: hit.Obstacle, id: hit.Entity}, false
		}
	}
	return entry{}, true
}

// leg is an untested line between two corners. least is the least length of a way that has it.
type leg struct {
	least    float64
	from, to int32
}

// legQueue has the most promising leg first.
type legQueue []leg

func (q *legQueue) Len() int           { return len(*q) }
func (q *legQueue) Less(i, j int) bool { return (*q)[i].least < (*q)[j].least }
func (q *legQueue) Swap(i, j int)      { (*q)[i], (*q)[j] = (*q)[j], (*q)[i] }
func (q *legQueue) Push(l any)         { added, _ := l.(leg); *q = append(*q, added) }

// Pop returns nothing, which spares an allocation: the caller has read the first leg already.
func (q *legQueue) Pop() any { *q = (*q)[:len(*q)-1]; return nil }
