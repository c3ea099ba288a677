package region

// Route leads an entity round obstacles, buildings included. Keep one in the entity's state, and call Next on
// each tick on which it walks. The zero value has no way yet. Its fields are exported only to be stored.
type Route struct {
	// X and Y are the goal that the way was found for. Turns has the next Count turns, relative to that.
	X, Y  float64
	Turns [4][2]float32
	Count uint8
	// Cut is set if the way does not go straight to the goal after those, and Failed if the search did not reach it.
	Cut, Failed bool
	// Pause counts the chances to search that are still to be let pass after a failure.
	Pause uint8
}

const (
	// routeEvery is how many ticks lie between an entity's searches. Its id picks which, so that a crowd spreads its work.
	routeEvery = 8
	// routePause is in chances to search. A search that fails is the dearest.
	routePause = 3
)

// Next returns the point for which a circle of that radius should head on this tick, to get to goal. Move there
// with Terrain().Slide, since a new goal or a new wall is taken into account only within 8 ticks.
//
// stuck is set if there is no way to get nearer than by walking straight at the goal. Of the buildings, a route knows
// only those within reach, and so takes a wall whose ends are both out of reach to be closed.
func (r *Route) Next(c *Ctx, goal Vec3, radius float64) (next Vec3, stuck bool) {
	ground, flat := c.Terrain(), goal.Flat()
	switch {
	case r.isStale(c, flat, radius) && (r.Count == 0 || ground.Passes(c.Pos, flat, radius)):
		*r = Route{X: goal.X, Y: goal.Y}
	case r.Count == 1 && !r.Cut && r.isAtTurn(c), r.Count > 1 && (r.isAtTurn(c) || r.reaches(c, 1, radius)):
		copy(r.Turns[:], r.Turns[1:])
		r.Count--
	}
	if (uint64(c.Tick())+uint64(c.ID()))%routeEvery == 0 {
		r.review(c, flat, radius)
	}
	if r.Count == 0 {
		return goal, r.Failed
	}
	next = r.turn(0)
	next.Z = goal.Z
	return next, false
}

func (r *Route) goal() Vec3 { return Vec3{X: r.X, Y: r.Y} }

func (r *Route) turn(i int) Vec3 {
	return r.goal().Add(Vec3{X: float64(r.Turns[i][0]), Y: float64(r.Turns[i][1])})
}

func (r *Route) isAtTurn(c *Ctx) bool { return r.turn(0).Dist(c.Pos.Flat()) < 0.5 }

func (r *Route) reaches(c *Ctx, turn int, radius float64) bool {
	ground := c.Terrain()
	return ground.Free(r.turn(turn), radius) && ground.Passes(c.Pos, r.turn(turn), radius)
}

// isStale reports whether the goal has moved too far for the way that was found.
func (r *Route) isStale(c *Ctx, goal Vec3, radius float64) bool {
	return r.goal().Dist(goal) > max(c.Pos.Flat().Dist(goal)/4, radius)
}

// review searches again unless the way that it has is still good.
func (r *Route) review(c *Ctx, goal Vec3, radius float64) {
	ground := c.Terrain()
	runsOut := r.Cut && (r.Count == 1 && r.isAtTurn(c) || r.Count <= 2 && !r.Failed)
	switch {
	case ground.Passes(c.Pos, goal, radius):
		*r = Route{X: goal.X, Y: goal.Y}
	case r.Count > 0 && !runsOut && !r.isStale(c, goal, radius) && r.reaches(c, 0, radius):
	case r.Count == 0 && r.Pause > 0:
		r.Pause--
	default:
		turns, found := ground.Path(c.Pos, goal, radius, c.region.rules.Grid.Bounds)
		*r = Route{X: goal.X, Y: goal.Y, Failed: !found, Cut: len(turns) > len(r.Turns) || !found && len(turns) > 0}
		if !found {
			r.Pause = routePause
		}
		for i, turn := range turns[:min(len(turns), len(r.Turns))] {
			r.Turns[i], r.Count = [2]float32{float32(turn.X - goal.X), float32(turn.Y - goal.Y)}, r.Count+1
		}
	}
}
