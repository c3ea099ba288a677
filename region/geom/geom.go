// Package geom holds the geometry that games and clients share.
//
// The ground is the XY plane and Z points up. Angles are in radians, from +X towards +Y.
// All types are plain values that any goroutine may copy.
//
//   - To turn a yaw into a direction and back, use [Heading] and [Vec3.Yaw].
//   - To step towards something, use [Vec3.Sub] and [Vec3.Limit].
//   - To measure, use [Vec3.Dist], after [Vec3.Flat] if height does not count.
//   - To stay within an area, use [Box.Clamp] and [Box.Covers].
package geom

import "math"

// Vec3 is a position in world units, or a velocity in units per second.
type Vec3 struct{ X, Y, Z float64 }

// Heading returns the unit vector on the ground that points along yaw.
func Heading(yaw float64) Vec3 {
	sin, cos := math.Sincos(yaw)
	return Vec3{X: cos, Y: sin}
}

// Add returns v + w.
func (v Vec3) Add(w Vec3) Vec3 { return Vec3{v.X + w.X, v.Y + w.Y, v.Z + w.Z} }

// Sub returns v - w.
func (v Vec3) Sub(w Vec3) Vec3 { return Vec3{v.X - w.X, v.Y - w.Y, v.Z - w.Z} }

// Scale returns v multiplied by k.
func (v Vec3) Scale(k float64) Vec3 { return Vec3{v.X * k, v.Y * k, v.Z * k} }

// Dot returns the dot product of v and w.
func (v Vec3) Dot(w Vec3) float64 { return v.X*w.X + v.Y*w.Y + v.Z*w.Z }

// Len returns the length of v.
func (v Vec3) Len() float64 { return math.Sqrt(v.Dot(v)) }

// Dist returns the distance between v and w.
func (v Vec3) Dist(w Vec3) float64 { return v.Sub(w).Len() }

// Flat returns v with its height removed.
func (v Vec3) Flat() Vec3 { return Vec3{X: v.X, Y: v.Y} }

// Yaw returns the angle of v on the ground.
func (v Vec3) Yaw() float64 { return math.Atan2(v.Y, v.X) }

// Unit returns v scaled to length 1, or zero if v is zero.
func (v Vec3) Unit() Vec3 {
	if length := v.Len(); length > 0 {
		return v.Scale(1 / length)
	}
	return Vec3{}
}

// Limit returns v, shortened to length if it is longer.
func (v Vec3) Limit(length float64) Vec3 {
	if squared := v.Dot(v); squared > length*length {
		return v.Scale(length / math.Sqrt(squared))
	}
	return v
}

// Lerp returns the point that is the fraction t of the way from v to w.
func (v Vec3) Lerp(w Vec3, t float64) Vec3 { return v.Add(w.Sub(v).Scale(t)) }

// Box is an axis-aligned box that includes both corners.
type Box struct{ Min, Max Vec3 }

// Clamp returns the point of b that is nearest to p.
func (b Box) Clamp(p Vec3) Vec3 {
	return Vec3{clamp(p.X, b.Min.X, b.Max.X), clamp(p.Y, b.Min.Y, b.Max.Y), clamp(p.Z, b.Min.Z, b.Max.Z)}
}

// Covers reports whether p is over or under b. It ignores height.
func (b Box) Covers(p Vec3) bool {
	return p.X >= b.Min.X && p.X <= b.Max.X && p.Y >= b.Min.Y && p.Y <= b.Max.Y
}

// Grow returns b widened on the ground by margin on every side. A negative margin shrinks it.
func (b Box) Grow(margin float64) Box {
	by := Vec3{X: margin, Y: margin}
	return Box{b.Min.Sub(by), b.Max.Add(by)}
}

// Size returns the extent of b along each axis.
func (b Box) Size() Vec3 { return b.Max.Sub(b.Min) }

// clamp branches, since the built-in min and max pay for their treatment of NaN and signed zero.
func clamp(v, low, high float64) float64 {
	if v < low {
		return low
	}
	if v > high {
		return high
	}
	return v
}

// Body is where an entity is, how it moves and which way it faces.
type Body struct {
	Pos Vec3
	// Vel is the game's own record of velocity, in units per second. The server does not apply
	// it; it sends it to the entity's player, whose client needs it to predict.
	Vel Vec3
	Yaw float64
}
