// Package steering turns a movement pattern into headings.
package steering

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Map is what steering needs to know of the world.
type Map struct {
	Bounds                 geom.Box
	CellSize, ViewDistance float64
	Period                 time.Duration
}

// Steering steers one bot. It depends only on its seed and on where the bot is.
// One goroutine at a time may use it.
type Steering struct {
	nextTurn ident.Tick
	heading  float64
	random   rand.PCG
	pattern  string
	world    *Map
}

const (
	shortestLeg, longestLeg = 500 * time.Millisecond, 2 * time.Second
	// walkSpeed is that of the standard workload, in units per second. It only serves to keep
	// bots off the world's edge and within a crowd.
	walkSpeed = 600
	// driftSpeed is how fast a crowd's spot moves, slowly enough for all to keep up.
	driftSpeed = 100
)

// New returns a Steering that follows the pattern roam, border or crowd.
func New(pattern string, world *Map, seed uint64) Steering {
	return Steering{pattern: pattern, world: world, random: *rand.NewPCG(seed, 0)}
}

// Turns reports whether Steer will choose a new heading on tick.
func (c *Steering) Turns(tick ident.Tick) bool { return tick >= c.nextTurn }

// Steer returns the heading for a bot at pos.
func (c *Steering) Steer(tick ident.Tick, pos geom.Vec3) float64 {
	if !c.Turns(tick) {
		return c.heading
	}
	leg := shortestLeg + time.Duration(c.chance()*float64(longestLeg-shortestLeg))
	c.nextTurn = tick + ident.Tick(max(leg/c.world.Period, 1))
	stride := geom.Heading(c.chance() * 2 * math.Pi).Scale(walkSpeed * leg.Seconds())
	switch c.pattern {
	case "border":
		stride = c.acrossBorder(pos, stride)
	case "crowd":
		if spot := c.world.CrowdSpot(tick); pos.Add(stride).Flat().Dist(spot) > 0.9*c.world.ViewDistance {
			stride = spot.Sub(pos).Add(stride.Scale(0.5))
		}
	}
	c.heading = c.awayFromEdge(pos, stride).Yaw()
	return c.heading
}

func (c *Steering) chance() float64 { return float64(c.random.Uint64()>>11) / (1 << 53) }

// acrossBorder heads over the nearest corner of cells, or over one of the two lines through it.
func (c *Steering) acrossBorder(pos, random geom.Vec3) geom.Vec3 {
	size := c.world.CellSize
	inner := c.world.Bounds.Grow(-min(size, c.world.Bounds.Size().X/2, c.world.Bounds.Size().Y/2) * 0.75).Clamp(pos)
	across := geom.Vec3{X: math.Round(inner.X/size) * size, Y: math.Round(inner.Y/size) * size}.Sub(pos).Flat()
	switch which := c.chance(); {
	case which < 0.25:
		across.X = 0
	case which < 0.5:
		across.Y = 0
	}
	return across.Unit().Add(random.Unit().Scale(0.3)).Unit().Scale(random.Len())
}

// awayFromEdge mirrors a stride that would leave the world, which keeps the density even.
func (c *Steering) awayFromEdge(pos, stride geom.Vec3) geom.Vec3 {
	to, bounds := pos.Add(stride.Limit(walkSpeed*longestLeg.Seconds())), c.world.Bounds
	if to.X < bounds.Min.X || to.X > bounds.Max.X {
		stride.X = -stride.X
	}
	if to.Y < bounds.Min.Y || to.Y > bounds.Max.Y {
		stride.Y = -stride.Y
	}
	return stride
}

// CrowdSpot returns where the crowd gathers on a tick: on a circle around the world's centre.
func (m *Map) CrowdSpot(tick ident.Tick) geom.Vec3 {
	radius := min(m.Bounds.Size().X, m.Bounds.Size().Y) / 4
	centre := m.Bounds.Min.Lerp(m.Bounds.Max, 0.5).Flat()
	return centre.Add(geom.Heading(float64(tick) * m.Period.Seconds() * driftSpeed / radius).Scale(radius))
}
