package game

import (
	"math"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// BodyRadius is the size of every player, monster and unit.
const BodyRadius = 40

// maxControlsPerTick is how many controls the server hands over when late ones catch up.
const maxControlsPerTick = 3

// Control is the input that a client sends on every tick. It stands for one tick of movement.
type Control struct {
	// X and Y are the direction in which to walk. Its length does not matter, but zero brakes.
	X, Y float32 `mesh:"step=0.03125"`
	// Yaw is the direction in which to face, and so to attack.
	Yaw    float32 `mesh:"step=0.00390625"`
	Attack bool
}

// NewControl returns a control that is rounded as the wire rounds it, so that the client predicts
// with the very numbers that the server gets.
func NewControl(direction region.Vec3, yaw float64, attack bool) Control {
	round := func(v, steps float64) float32 { return float32(math.Round(v*steps) / steps) }
	direction = direction.Flat().Unit()
	return Control{X: round(direction.X, 32), Y: round(direction.Y, 32), Yaw: round(yaw, 256), Attack: attack}
}

// Walker is all that walking depends on. Clients receive it at login, to predict with.
// It is read-only, and any goroutine may use it.
type Walker struct {
	WalkConfig
	TickSeconds float64
	Radius      float64
	Bounds      geom.Box
	Terrain     *terrain.Map
}

func newWalker(cfg Config, world region.World) (Walker, error) {
	obstacles := make([]terrain.Obstacle, len(cfg.Obstacles))
	for i, o := range cfg.Obstacles {
		obstacles[i] = terrain.Obstacle(o)
	}
	land, err := terrain.New(obstacles...)
	return Walker{WalkConfig: cfg.Walk, TickSeconds: world.Period.Seconds(), Radius: BodyRadius, Bounds: world.Bounds, Terrain: land}, err
}

// Step returns a living player's body after one control.
func (w *Walker) Step(body region.Body, control Control) region.Body {
	w.advance(&body, control)
	return body
}

// advance is Step in place, which spares the server two copies for every player on every tick.
func (w *Walker) advance(body *region.Body, control Control) {
	from, vel := body.Pos, body.Vel
	if control.X == 0 && control.Y == 0 {
		vel = w.brake(vel)
	} else {
		vel = w.accelerate(vel, region.Vec3{X: float64(control.X), Y: float64(control.Y)})
	}
	goal := from.Add(vel.Scale(w.TickSeconds))
	pos := w.slide(from, goal)
	if pos.X != goal.X || pos.Y != goal.Y {
		vel = pos.Sub(from).Scale(1 / w.TickSeconds)
	}
	body.Pos, body.Vel, body.Yaw = pos, vel, float64(control.Yaw)
}

// accelerate lets friction turn a share of the speed into the direction, and then adds to it.
func (w *Walker) accelerate(vel, direction region.Vec3) region.Vec3 {
	turned := min(w.Friction*w.TickSeconds, 1)
	gain := turned*vel.Len() + w.Acceleration*w.TickSeconds
	return vel.Scale(1 - turned).Add(direction.Unit().Scale(gain)).Limit(w.MaxSpeed)
}

func (w *Walker) brake(vel region.Vec3) region.Vec3 {
	speed := vel.Len()
	slower := speed - (w.Braking+w.Friction*speed)*w.TickSeconds
	if slower <= 0 {
		return region.Vec3{}
	}
	return vel.Scale(slower / speed)
}

// slide moves a body towards a point, along obstacles and the edge of the world.
func (w *Walker) slide(from, to region.Vec3) region.Vec3 {
	end := w.Terrain.Slide(from, w.Bounds.Clamp(to), w.Radius)
	if !w.Bounds.Covers(end) {
		return from // clamping would push the body into the obstacle that turned it aside
	}
	return end
}
