package region

import (
	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Team is a number that a game gives to entities which belong together. Zero is no team.
//
// Players are sent what any viewpoint of their team sees (see KindOptions.Sight), and the fields of its
// entities that have the tag `mesh:"team"`. They are not sent the number: declare a field for that.
type Team uint16

// Team returns the entity's team.
func (c *Ctx) Team() Team { return Team(c.draft.Head().Team) }

// SetTeam puts the entity on a team, or with zero on none. What it spawns from then on starts on that team,
// and so does what a start hook spawns after the call. An avatar's team is saved with its character.
func (c *Ctx) SetTeam(team Team) { c.draft.Head().Team = world.Team(team) }

// settleLandmarks leaves no kind a view distance that would widen the halo. Beyond that it is a landmark.
func (g *Game) settleLandmarks() {
	rules := &g.program.rules
	near := max(rules.ViewDistance, g.Reach)
	for _, kind := range rules.Kinds {
		if kind.ViewDistance > near {
			kind.ViewDistance, kind.LandmarkDistance = near, kind.ViewDistance
		}
	}
}

func (g *Game) declareVision(kind *world.Kind, options KindOptions) {
	switch {
	case !(options.Sight >= 0 && schema.InRange(options.Sight)) || options.MaxVisible < 0:
		g.failf("kind %q: each option must be a number from 0 to %g", kind.Name, schema.Limit)
	case options.LineOfSight && options.Sight == 0:
		g.failf("kind %q has LineOfSight and no Sight: give it the distance that it sees", kind.Name)
	default:
		kind.Vision = world.Vision{Sight: options.Sight, LineOfSight: options.LineOfSight, MaxVisible: options.MaxVisible}
	}
}
