package world

import (
	"math"

	"github.com/worldmesh/worldmesh/region/geom"
)

// Team is a number that a game gives to entities which belong together. Zero is no team.
type Team uint16

// Side is those who share what their viewpoints see: a team, or else one player with what they own.
// Zero is nobody.
type Side uint64

// AllSides is the addressee of the reports on landmarks.
const AllSides = ^Side(0)

// Side returns the entity's team, or without one its owner.
func (h *Head) Side() Side {
	if h.Team != 0 {
		return Side(h.Team)
	}
	return Side(h.Owner)
}

// ReportsOn tells whether every region reports to the side on tick. They all do so together, so that
// whatever is missing from that tick's reports is out of sight.
func (s Side) ReportsOn(tick Tick) bool { return (tick+Tick(s))%ReportEvery == 0 }

// Sighting says that a viewpoint of a side saw an entity as the tick began. It is a plain value.
type Sighting struct {
	ID   ID
	Side Side
}

// Vision is how a kind sees and is seen, beyond the ordinary view. It is a plain value.
type Vision struct {
	// Sight is how far an entity sees for its side, or zero if it is no viewpoint. With LineOfSight,
	// obstacles block it.
	Sight       float64
	LineOfSight bool
	// LandmarkDistance is zero unless the kind is seen from beyond the halo, by reports.
	LandmarkDistance float64
	// MaxVisible is the most entities of the kind in one view, or zero for no limit of its own.
	MaxVisible int
}

// IsLandmark reports whether the kind is seen from beyond the halo.
func (v *Vision) IsLandmark() bool { return v.LandmarkDistance > 0 }

// LongestSight returns how far the farthest-seeing viewpoint sees, or zero if the game has none.
func (r *Rules) LongestSight() (sight float64) {
	for _, kind := range r.Kinds {
		sight = max(sight, kind.Sight)
	}
	return sight
}

// FarthestLandmark returns from how far away any landmark is seen, or zero if the game has none.
func (r *Rules) FarthestLandmark() (distance float64) {
	for _, kind := range r.Kinds {
		distance = max(distance, kind.LandmarkDistance)
	}
	return distance
}

// Within reports whether two points are within radius, in the shape that a view has. factor multiplies
// the radius and the height.
func (r *Rules) Within(a, b geom.Vec3, radius, factor float64) bool {
	apart, limit := a.Sub(b), radius*factor
	if r.Sphere {
		return apart.Dot(apart) <= limit*limit
	}
	return apart.X*apart.X+apart.Y*apart.Y <= limit*limit && (r.ViewHeight == 0 || math.Abs(apart.Z) <= r.ViewHeight*factor)
}
