package world

import (
	"math"

	"github.com/worldmesh/worldmesh/region/geom"
)

// trend is how an entity's speed has lately changed. A body with inertia takes several ticks to turn, so a keyframe
// with its present step is soon wrong. One that is aimed a little into the turn lasts longer, and clients need not know.
type trend struct {
	// step is the last move in world units, and change its difference from the one before, in steps of a Point.
	step   [3]float32
	change [3]int16
	// inertia is the share of a change that has usually come again on the next tick, in 256ths. It stays zero
	// for an entity that turns at once.
	inertia uint8
	_       [5]byte
}

// observe takes a tick's move, and returns its difference from the last.
func (t *trend) observe(step geom.Vec3) geom.Vec3 {
	change := step.Sub(geom.Vec3{X: float64(t.step[0]), Y: float64(t.step[1]), Z: float64(t.step[2])})
	if t.change != [3]int16{} {
		t.learn(change)
	}
	t.step = [3]float32{float32(step.X), float32(step.Y), float32(step.Z)}
	t.change = [3]int16{int16(int32(change.X * Precision)), int16(int32(change.Y * Precision)), int16(int32(change.Z * Precision))}
	return change
}

func (t *trend) learn(change geom.Vec3) {
	last := Point{int64(t.change[0]), int64(t.change[1]), int64(t.change[2])}.Vec3()
	// A small change is mostly rounding, and one that is much larger than the last begins another turn.
	if size := last.Dot(last); size > 1 && change.Dot(change) < 2*size {
		share := min(max(change.Dot(last)/size, 0), 1)
		t.inertia = uint8((3*float64(t.inertia) + 255*share) / 4)
	}
}

// aim returns the velocity for a keyframe, given the tick's move and its change. old is the last keyframe's.
func (t *trend) aim(step, change, old geom.Vec3, rules *Rules) geom.Vec3 {
	size := change.Len()
	if t.inertia == 0 || size == 0 {
		return step
	}
	// The changes to come add up to inertia/(1-inertia) times this one. After a sharp turn, aiming that far
	// would itself be off by more than the tolerance before the entity catches up. The factors are measured.
	inertia := float64(t.inertia) / 256
	lead := min(0.9*inertia/(1-inertia), 1.1*math.Sqrt(inertia*rules.Tolerance/size))
	fastest := rules.MaxStep
	if speed := step.Len(); change.Dot(step) <= 0.3*size*speed { // it is not speeding up
		fastest = max(speed, old.Len())
	}
	return step.Add(change.Scale(lead)).Limit(fastest)
}
