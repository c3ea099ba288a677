package terrain

import "github.com/worldmesh/worldmesh/region/geom"

const (
	// skin is the gap at which a circle stops, so that rounding never leaves it overlapping.
	skin = 1.0 / 64
	// maxSlides is how many surfaces one move may meet.
	maxSlides = 3
	// lift turns a slide slightly away from its surface, so that rounding does not stop it there.
	lift = skin / 16
)

// Free reports whether a circle overlaps no obstacle.
func (m *Map) Free(centre geom.Vec3, radius float64) bool {
	free := true
	m.near(centre, centre, radius, func(o *Obstacle) { free = free && o.Distance(centre) >= radius })
	return free
}

// Sees reports whether the line between two points is clear of obstacles.
func (m *Map) Sees(from, to geom.Vec3) bool {
	sees, line := true, to.Sub(from).Flat()
	m.near(from, to, 0, func(o *Obstacle) {
		_, hit := o.cast(from, line, 0)
		sees = sees && !hit && o.Distance(from) > 0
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
}

// Cast moves a circle in a straight line, and returns the first obstacle that stops it, if any.
// An obstacle that the circle already overlaps stops only a move that leads deeper.
func (m *Map) Cast(from, to geom.Vec3, radius float64) (Hit, bool) {
	var first *Obstacle
	earliest, move := 0.0, to.Sub(from).Flat()
	m.near(from, to, radius+skin, func(o *Obstacle) {
		if fraction, hit := o.cast(from, move, radius+skin); hit && (first == nil || fraction < earliest) {
			first, earliest = o, fraction
		}
	})
	if first == nil {
		return Hit{}, false
	}
	pos := from.Lerp(to, earliest)
	_, normal := first.surface(first.local(pos))
	return Hit{Pos: pos, Normal: normal, Obstacle: *first}, true
}

// Slide moves a circle towards a point, along whatever it meets, and returns where it ends.
// That is exactly to if nothing is in the way. A circle that starts free ends free, however long
// the move, and one that starts in an obstacle can leave it.
func (m *Map) Slide(from, to geom.Vec3, radius float64) geom.Vec3 {
	if len(m.all) == 0 {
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
