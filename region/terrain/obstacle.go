package terrain

import (
	"math"

	"github.com/worldmesh/worldmesh/region/geom"
)

// Obstacle is the ground within Radius of a rectangle: a circle if the rectangle is a point, and
// a box if Radius is zero. It has no top. It is a plain value that any goroutine may copy.
type Obstacle struct {
	// X and Y are the centre.
	X float64 `json:"x"`
	Y float64 `json:"y"`
	// Width is the rectangle's size along X, and Depth along Y.
	Width  float64 `json:"width,omitempty"`
	Depth  float64 `json:"depth,omitempty"`
	Radius float64 `json:"radius,omitempty"`
}

// Circle returns a round obstacle around x, y.
func Circle(x, y, radius float64) Obstacle { return Obstacle{X: x, Y: y, Radius: radius} }

// Box returns an axis-aligned obstacle around x, y.
func Box(x, y, width, depth float64) Obstacle {
	return Obstacle{X: x, Y: y, Width: width, Depth: depth}
}

// Bounds returns the smallest box on the ground that holds the obstacle.
func (o Obstacle) Bounds() geom.Box {
	centre, half := geom.Vec3{X: o.X, Y: o.Y}, geom.Vec3{X: o.Width / 2, Y: o.Depth / 2}
	return geom.Box{Min: centre.Sub(half), Max: centre.Add(half)}.Grow(o.Radius)
}

// Distance returns how far p is from the obstacle's edge. It is negative inside.
func (o Obstacle) Distance(p geom.Vec3) float64 {
	distance, _ := o.surface(o.local(p))
	return distance
}

// At returns an obstacle that is relative to an entity as it lies in the world: turned by the whole number
// of quarter turns that is nearest to yaw, and moved to pos.
func (o Obstacle) At(pos geom.Vec3, yaw float64) Obstacle {
	for range int64(math.Floor(yaw/(math.Pi/2)+0.5)) & 3 {
		o.X, o.Y, o.Width, o.Depth = -o.Y, o.X, o.Depth, o.Width
	}
	o.X, o.Y = o.X+pos.X, o.Y+pos.Y
	return o
}

// Touch returns the fraction of its way at which a moving circle first touches the obstacle, if it does.
func (o Obstacle) Touch(from, to geom.Vec3, radius float64) (fraction float64, touches bool) {
	if o.Distance(from) <= radius {
		return 0, true
	}
	return o.cast(from, to.Sub(from).Flat(), radius)
}

// local returns p as seen from the obstacle's centre.
func (o *Obstacle) local(p geom.Vec3) geom.Vec3 { return geom.Vec3{X: p.X - o.X, Y: p.Y - o.Y} }

// surface returns the distance of a local point, and the direction in which that grows.
func (o *Obstacle) surface(p geom.Vec3) (distance float64, outward geom.Vec3) {
	x, y := math.Abs(p.X)-o.Width/2, math.Abs(p.Y)-o.Depth/2
	switch {
	case x > 0 && y > 0:
		fromCorner := geom.Vec3{X: math.Copysign(x, p.X), Y: math.Copysign(y, p.Y)}
		return fromCorner.Len() - o.Radius, fromCorner.Unit()
	case x > y:
		return x - o.Radius, geom.Vec3{X: math.Copysign(1, p.X)}
	}
	return y - o.Radius, geom.Vec3{Y: math.Copysign(1, p.Y)}
}

// cast returns the fraction of a move at which a point comes within margin of the obstacle.
// A point that is there already is stopped only if it moves inwards.
func (o *Obstacle) cast(from, move geom.Vec3, margin float64) (fraction float64, hit bool) {
	p, round := o.local(from), o.Radius+margin
	enterX, leaveX := crossing(p.X, move.X, o.Width/2+round)
	enterY, leaveY := crossing(p.Y, move.Y, o.Depth/2+round)
	enter := max(enterX, enterY, 0)
	if enter > min(leaveX, leaveY, 1) {
		return 0, false
	}
	if distance, outward := o.surface(p); distance <= margin {
		return 0, move.Dot(outward) < 0
	}
	at := p.Add(move.Scale(enter))
	if math.Abs(at.X) <= o.Width/2 || math.Abs(at.Y) <= o.Depth/2 {
		_, outward := o.surface(at)
		return enter, move.Dot(outward) < 0
	}

	// The move enters the enclosing box by a corner, where the obstacle is a circle.
	p = p.Sub(geom.Vec3{X: math.Copysign(o.Width/2, at.X), Y: math.Copysign(o.Depth/2, at.Y)})
	closing, outside := -p.Dot(move), p.Dot(p)-round*round
	discriminant := closing*closing - move.Dot(move)*outside
	if closing <= 0 || discriminant < 0 {
		return 0, false
	}
	fraction = max(outside/(closing+math.Sqrt(discriminant)), 0)
	return fraction, fraction <= 1
}

// crossing returns the fractions of a move along one axis between which it is within half of zero.
func crossing(from, move, half float64) (enter, leave float64) {
	switch {
	case move != 0:
		a, b := (-half-from)/move, (half-from)/move
		return min(a, b), max(a, b)
	case math.Abs(from) <= half:
		return 0, 1
	}
	return 1, 0
}
