package region_test

import (
	"math"
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/region/terrain"
	"github.com/worldmesh/worldmesh/transport/client"
)

func declareWalls(g *region.Game) {
	region.NewKind[thing](g, "wall", region.KindOptions{Obstacle: terrain.Box(0, 0, 100, 100)})
}

func setTerrain(t testing.TB, g *region.Game, obstacles ...terrain.Obstacle) {
	static, err := terrain.New(obstacles...)
	if err != nil {
		t.Fatal(err)
	}
	g.SetTerrain(static)
}

func TestAPlayerWalksAmongBuildingsAcrossABorderAsTheirClientPredicts(t *testing.T) {
	walk := func(ground *terrain.Map, body region.Body) region.Body {
		body.Pos = ground.Slide(body.Pos, body.Pos.Add(vec{X: 30, Y: 10}), 20)
		return body
	}
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(s *stage, g *region.Game) {
			declareWalls(g)
			region.NewKind[thing](g, "fence", region.KindOptions{Obstacle: terrain.Box(0, 0, 2000, 20)})
			setTerrain(t, g, terrain.Box(0, 210, 2000, 20))
			steps := region.NewInput[word](g, "step")
			s.players.Each(s.phase, func(c *region.Ctx, _ *thing) {
				for range steps.Received(c) {
					*c.Body = walk(c.Terrain(), *c.Body)
				}
			})
		})
		var walls []region.ID
		for y := -150.0; y < 200; y += 100 {
			walls = append(walls, s.place("wall", 0, vec{X: 50, Y: y}, thing{}))
		}
		regiontest.Spawn(s.World, "fence", regiontest.Entity[thing]{Body: region.Body{Pos: vec{X: 610}, Yaw: math.Pi / 2}})
		ann := s.JoinAt("ann", vec{X: -200, Y: -200})
		s.Step(2)
		ann.View.Predict(func(body region.Body, _ client.Input) region.Body { return walk(ann.View.Terrain(), body) })
		ann.Hold("step", word{})
		standsAt := func(want vec) {
			t.Helper()
			if s.Step(50); s.get(ann.ID).Pos.Dist(want) > 0.1 || ann.View.Predicted().Pos.Dist(want) > 0.2 {
				t.Fatalf("she is at %v, and predicted at %v: want %v", s.get(ann.ID).Pos, ann.View.Predicted().Pos, want)
			}
		}
		standsAt(vec{X: -20, Y: 180})
		s.do(walls[3], func(c *region.Ctx, _ *thing) { c.Despawn() })
		standsAt(vec{X: 580, Y: 180})
		if stats := ann.View.Stats(); stats.Corrections > 0 || stats.Confirmed < 90 {
			t.Errorf("%d of %d inputs were mispredicted", stats.Corrections, stats.Confirmed)
		}
	})
}

func TestTheTerrainEndsWithTheReachInEveryLayout(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(_ *stage, g *region.Game) {
			region.NewKind[thing](g, "rampart", region.KindOptions{Obstacle: terrain.Box(0, 0, 4000, 100)})
		})
		// The centre of the first is far outside any halo that the reach alone would give.
		reaching := s.place("rampart", 0, vec{X: 4400, Y: 500}, thing{})
		s.place("rampart", 0, vec{X: 4600, Y: 900}, thing{})
		looker := s.prop(vec{X: -500, Y: 500})
		s.Step(1)
		s.do(looker, func(c *region.Ctx, _ *thing) {
			hit, _ := c.Terrain().Cast(c.Pos, vec{X: 9000, Y: 500}, 0)
			equal(t, "what is hit", hit.Entity, reaching)
			equal(t, "the obstacles", len(c.Terrain().Obstacles()), 1)
		})
	})
}

func TestBuildingsBlockSightAndSweeps(t *testing.T) {
	inEachLayout(t, nil, func(t *testing.T, options regiontest.Options) {
		s := newStage(t, options, func(_ *stage, g *region.Game) { declareWalls(g) })
		var row []region.ID
		for y := -150.0; y < 400; y += 100 {
			row = append(row, s.place("wall", 0, vec{X: 50, Y: y}, thing{}))
		}
		tower, second := s.place("wall", 0, vec{X: -300, Y: -120}, thing{}), s.place("wall", 0, vec{X: 150, Y: -150}, thing{})
		before, behind := s.prop(vec{X: -100, Y: -120}), s.prop(vec{X: 120, Y: -70})
		s.Step(1)
		s.do(tower, func(c *region.Ctx, _ *thing) {
			for id, want := range map[region.ID]bool{before: true, behind: false, row[5]: true, second: false} {
				other, _ := c.Find(id)
				equal(t, "seen from the tower", c.Sees(other), want)
			}
			shot := region.Capsule{From: c.Pos, To: vec{X: 500, Y: -120}}
			sameList(t, "a shot", idsOf(c.Sweep(shot)), before, row[0])
			shot.Radius = 110
			sameList(t, "a wave", idsOf(c.Sweep(shot)), before, row[0], row[1])
			sameList(t, "a wave's props", idsOf(c.Sweep(shot, s.props)), before)
			shot.Radius, shot.Through = 45, true
			sameList(t, "a ray's props", idsOf(c.Sweep(shot, s.props)), before, behind)
			equal(t, "a shot along a seam", len(c.Sweep(region.Capsule{From: vec{X: -300, Y: 100}, To: vec{X: 500, Y: 100}})), 1)
		})
		s.do(row[0], func(c *region.Ctx, _ *thing) { c.Pos.Y -= 90 })
		s.do(tower, func(c *region.Ctx, _ *thing) {
			sameList(t, "a shot through the gate", idsOf(c.Sweep(region.Capsule{From: c.Pos, To: vec{X: 500, Y: -120}})), before, second)
		})
	})
}

// stepAmongWalls calls measure with one step of an entity that walks along the inside of a square of 40 walls.
func stepAmongWalls(t testing.TB, built bool, measure func(step func())) {
	var walls []terrain.Obstacle
	for i := range 10 {
		at := 100*float64(i) - 500
		walls = append(walls, terrain.Box(at, -500, 100, 100), terrain.Box(500, at, 100, 100), terrain.Box(-at, 500, 100, 100), terrain.Box(-500, -at, 100, 100))
	}
	s := newStage(t, regiontest.Options{}, func(_ *stage, g *region.Game) {
		if declareWalls(g); !built {
			setTerrain(t, g, walls...)
		}
	})
	for i := 0; built && i < len(walls); i++ {
		s.place("wall", 0, vec{X: walls[i].X, Y: walls[i].Y}, thing{})
	}
	walker, steps, turned := s.prop(vec{}), 0, 0
	s.Step(1)
	s.do(walker, func(c *region.Ctx, _ *thing) {
		pos, moves := c.Pos, [...]vec{{X: 20, Y: 8}, {X: -8, Y: 20}, {X: -20, Y: -8}, {X: 8, Y: -20}}
		measure(func() {
			to := pos.Add(moves[steps/50%4])
			if pos, steps = c.Terrain().Slide(pos, to, 20), steps+1; pos != to {
				turned++
			}
		})
	})
	if steps > 100 && turned < steps/2 {
		t.Errorf("only %d of %d steps met a wall", turned, steps)
	}
}

func TestAStepAmongBuiltWallsAllocatesNothing(t *testing.T) {
	stepAmongWalls(t, true, func(step func()) {
		round := func() {
			for range 200 {
				step()
			}
		}
		equal(t, "allocations in 200 steps", testing.AllocsPerRun(20, round), 0)
	})
}

func BenchmarkStepAmong40Walls(b *testing.B) {
	for _, walls := range []string{"static", "built"} {
		b.Run(walls, func(b *testing.B) {
			b.ReportAllocs()
			stepAmongWalls(b, walls == "built", func(step func()) {
				for b.Loop() {
					step()
				}
			})
		})
	}
}
