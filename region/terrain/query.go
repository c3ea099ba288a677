package terrain

import "github.com/worldmesh/worldmesh/region/geom"

const (
	// skin is the gap at which a circle stops, so that rounding never leaves it overlapping.
	skin = 1.0 / 64
	// maxSlides is how many surfaces one move may meet.
	maxSlides = 3
	// lift turns a slide slightly away from its surface, so that rounding does not stop it there.
	lift = skin / 16
	// seam is how near a line may come to an obstacle, so that rounding opens no gap between two that touch.
	seam = skin / 16
)

// Free reports whether a circle overlaps no obstacle. A point on an edge is not free.
func (m *Map) Free(centre geom.Vec3, radius float64) bool {
	free, radius := true, max(radius, seam)
	m.near(centre, centre, radius, func(o *entry) { free = free && o.Distance(centre) >= radius })
	return free
}

// Sees reports whether the line between two points is clear of obstacles. One that grazes an edge is not.
func (m *Map) Sees(from, to geom.Vec3) bool {
	sees := true
	m.near(from, to, seam, func(o *entry) {
		if sees {
			_, touches := o.Touch(from, to, seam)
			sees = !touches
		}
	})
	return sees
}

// Hit is where a moving circle meets an obstacle. It is a plain value.
type Hit struct {
	// Pos is the circle's centre, just short of touching.
	Pos geom.Vec3
	// Normal is the unit vector that points away from the obstacle there.
	Normal   geom.Vec3
	Obstacle Obstacle
	// Entity is the building, or zero for a static obstacle.
	Entity ID
}

// Cast moves a circle in a straight line, and returns the first obstacle that stops it, if any.
// An obstacle that the circle already overlaps stops only a move that leads deeper. A building that has
// the circle's centre inside it stops none, so that nobody is stuck in a wall that was built on them.
func (m *Map) Cast(from, to geom.Vec3, radius float64) (Hit, bool) {
	var first *entry
	earliest, move := 0.0, to.Sub(from).Flat()
	m.near(from, to, radius+skin, func(o *entry) {
		fraction, hit := o.cast(from, move, radius+skin)
		if hit && (first == nil || fraction < earliest || fraction == earliest && o.id < first.id) && (o.id == 0 || o.Distance(from) >= 0) {
			first, earliest = o, fraction
		}
	})
	if first == nil {
		return Hit{}, false
	}
	pos := from.Lerp(to, earliest)
	_, normal := first.surface(first.local(pos))
	return Hit{Pos: pos, Normal: normal, Obstacle: first.Obstacle, Entity: first.id}, true
}

// Slide moves a circle towards a point, along whatever it meets, and returns where it ends.
// That is exactly to if nothing is in the way. A circle that starts free ends free, however long
// the move, and one that starts in an obstacle can leave it.
func (m *Map) Slide(from, to geom.Vec3, radius float64) geom.Vec3 {
	if len(m.all) == 0 && m.buildings == nil {
		return to
	}
	intent := to.Sub(from).Flat()
	for range maxSlides {
		hit, stopped := m.Cast(from, to, radius)
		if !stopped {
			return to
		}
		rest := to.Sub(hit.Pos)
		rest = rest.Add(hit.Normal.Scale(lift - rest.Dot(hit.Normal)))
		if rest.Dot(intent) <= 0 {
			return hit.Pos // wedged: to go on would be to go back, and to jitter
		}
		from, to = hit.Pos, hit.Pos.Add(rest)
	}
	return from
}
