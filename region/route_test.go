package region_test

import (
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

type rover struct {
	Route region.Route
	Goal  vec
	// Quarry, if not zero, is chased in place of Goal.
	Quarry region.ID
	Stuck  bool
}

// newMaze has a wall for each # of a drawing whose middle is the origin, where the borders meet.
func newMaze(t *testing.T, options regiontest.Options, rows ...string) *stage {
	s := newStage(t, options, func(s *stage, g *region.Game) {
		declareWalls(g)
		region.NewKind[rover](g, "rover", region.KindOptions{}).Each(s.phase, func(c *region.Ctx, r *rover) {
			if quarry, found := c.Find(r.Quarry); found {
				r.Goal = quarry.Pos
			}
			var next vec
			next, r.Stuck = r.Route.Next(c, r.Goal, 30)
			c.Pos = c.Terrain().Slide(c.Pos, c.Pos.Add(next.Sub(c.Pos).Limit(20)), 30)
		})
	})
	for y, row := range rows {
		for x, c := range row {
			if c == '#' {
				s.place("wall", 0, vec{X: float64(100 * (x - len(row)/2)), Y: float64(100 * (y - len(rows)/2))}, thing{})
			}
		}
	}
	return s
}

func (s *stage) rove(from vec, state rover) func() regiontest.Entity[rover] {
	id := regiontest.Spawn(s.World, "rover", regiontest.Entity[rover]{Body: region.Body{Pos: from}, State: state})
	s.Step(1)
	return func() regiontest.Entity[rover] { return regiontest.Get[rover](s.World, id) }
}

func TestARouteLeadsOutOfASpiralAlikeInEveryLayout(t *testing.T) {
	var hashes []uint64
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s, goal := newMaze(t, options, "#######", "#     #", "# ### #", "# #   #", "# #####", "#      ", "#######"), vec{X: -600}
		now := s.rove(vec{}, rover{Goal: goal})
		// The way is about 3,200 long.
		s.Until(200, func() bool { return now().Pos == goal })
		hashes = append(hashes, s.Hash())
		if hashes[0] != s.Hash() {
			t.Errorf("the layouts give the hashes %x", hashes)
		}
	})
}

func TestARouteGoesRoundAWallThatIsBuiltOnIt(t *testing.T) {
	s, goal := newMaze(t, regiontest.Options{}, "#", "#", "#"), vec{X: 600, Y: 50}
	now := s.rove(vec{X: -900, Y: 50}, rover{Goal: goal})
	s.Step(12)
	for y := 200.0; y <= 700; y += 100 {
		s.place("wall", 0, vec{Y: y}, thing{})
	}
	s.Until(100, func() bool { return now().Pos == goal })
}

func TestARouteIsStuckOnlyUntilThereIsAWay(t *testing.T) {
	s, goal := newMaze(t, regiontest.Options{}, "#####", "#   #", "#    ", "#   #", "#####"), vec{X: -800}
	gate := s.place("wall", 0, vec{X: 200}, thing{})
	now := s.rove(vec{}, rover{Goal: goal})
	s.Until(60, func() bool { return now().State.Stuck })
	s.Step(40)
	if at := now(); !at.State.Stuck || at.Pos.Dist(vec{X: -120}) > 5 {
		t.Errorf("it should wait at the wall nearest to its goal, and is %+v", at)
	}
	s.do(gate, func(c *region.Ctx, _ *thing) { c.Despawn() })
	s.Until(160, func() bool { return now().Pos == goal })
}

func TestARouteKeepsToItsDetourWhileItsGoalRunsAbout(t *testing.T) {
	s := newMaze(t, regiontest.Options{}, "#########", "#       #", "#       #", "#       #", "#       #")
	quarry := s.place("prop", 0, vec{Y: -400}, thing{})
	now, tick := s.rove(vec{}, rover{Quarry: quarry}), 0
	s.Until(200, func() bool {
		tick++
		s.do(quarry, func(c *region.Ctx, _ *thing) { c.Pos.X += float64(tick/10%2*60 - 30) })
		return now().Pos.Y < -300
	})
}
