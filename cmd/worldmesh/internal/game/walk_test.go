package game_test

import (
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/region/terrain"
)

var east = game.NewControl(at(1, 0), 0, false)

func TestWalkerStep(t *testing.T) {
	walker := game.Walker{
		WalkConfig: game.Defaults().Walk, TickSeconds: 0.025, Radius: 40,
		Bounds: geom.Box{}.Grow(1000), Terrain: new(terrain.Map),
	}
	for name, test := range map[string]struct {
		vel, want region.Vec3
		control   game.Control
	}{
		"accelerates":                     {at(0, 0), at(51.2, 0), east},
		"stops gaining at the top speed":  {at(590, 0), at(600, 0), east},
		"friction turns the velocity":     {at(0, 500), at(100+51.2, 400), east},
		"friction adds to braking":        {at(500, 0), at(500-100-51.2, 0), game.Control{}},
		"braking does not reverse":        {at(30, 0), at(0, 0), game.Control{}},
		"a long direction gains no speed": {at(0, 0), at(0, 51.2), game.Control{Y: 1e11, Yaw: 2}},
	} {
		body := walker.Step(region.Body{Vel: test.vel}, test.control)
		wantNear(t, name, body.Vel, test.want, 1e-9)
		wantNear(t, name+", position", body.Pos, test.want.Scale(0.025), 1e-9)
		want(t, name+", yaw", body.Yaw, float64(test.control.Yaw))
	}
	atEdge := walker.Step(region.Body{Pos: at(1000, 0), Vel: at(600, 0)}, east)
	want(t, "at the edge of the world", atEdge, region.Body{Pos: at(1000, 0)})
}

func TestClientPredictsExactlyAmongObstaclesAndBorders(t *testing.T) {
	cfg := bare()
	cfg.Obstacles = []game.Obstacle{{X: 250, Y: 100, Radius: 120}, {X: -250, Y: -100, Width: 100, Depth: 500}}
	w := newWorld(t, cfg)
	p := w.join("ann", at(0, 0))
	var walker game.Walker
	want(t, "reading the walker", p.View.Shared(game.SharedWalker, &walker), nil)
	want(t, "predicting", game.Predict(p.View), nil)

	random, body, touches := rand.New(rand.NewPCG(1, 2)), w.player(p).Body, 0
	for range 30 {
		goal := at(random.Float64()*1400-700, random.Float64()*1400-700)
		control := game.NewControl(goal.Sub(body.Pos), random.Float64()*6, false)
		for range 25 {
			p.Send(game.InputControl, control)
			w.Step(1)
			body = walker.Step(body, control)
			want(t, "the server's body", w.player(p).Body, body)
			want(t, "free of obstacles", walker.Terrain.Free(body.Pos, game.BodyRadius), true)
			if !walker.Terrain.Free(body.Pos, game.BodyRadius+1) {
				touches++
			}
		}
	}
	if stats := p.View.Stats(); touches < 20 || w.Handoffs(p.ID) < 4 || stats.Confirmed < 700 || stats.Corrections > 7 {
		t.Fatalf("%d ticks on obstacles, %d handoffs, %+v", touches, w.Handoffs(p.ID), stats)
	}
}

func TestEachControlIsOneTickOfMovement(t *testing.T) {
	w := newWorld(t, bare())
	p := w.join("ann", at(-300, 0))
	p.Hold(game.InputControl, east)
	w.Step(20)
	p.Release()
	before := w.player(p).Body
	w.Step(2)
	want(t, "the body while controls are late", w.player(p).Body, before)

	for range 3 {
		p.Send(game.InputControl, east)
	}
	w.Step(2) // the server keeps one back for a tick, against further jitter
	wantNear(t, "after three at once", w.player(p).Pos, before.Pos.Add(at(3*600*tick.Seconds(), 0)), 1e-6)

	before = w.player(p).Body
	w.Step(20)
	want(t, "the body after a long silence", w.player(p).Body, region.Body{Pos: before.Pos})
}

func TestAFastWalkIsNoTeleport(t *testing.T) {
	cfg := bare()
	cfg.Walk.MaxSpeed, cfg.Walk.Acceleration = 6000, 1e6
	w := newWorld(t, cfg)
	p := w.join("ann", at(-300, 0))
	p.Send(game.InputControl, east)
	w.Step(1)
	wantNear(t, "after one tick", w.player(p).Pos, at(-102, 0), 1e-6)
}

func TestTeleport(t *testing.T) {
	cfg := bare()
	cfg.Teleport.Range = 15000
	cfg.Obstacles = []game.Obstacle{{X: 500, Y: 500, Radius: 100}}
	w := newWorld(t, cfg)
	p := w.join("ann", at(-5000, -5000))
	w.refused(p, game.InputTeleport, game.Teleport{To: at(11000, 11000)}, game.ErrOutOfRange)
	w.refused(p, game.InputTeleport, game.Teleport{To: at(-12001, 0)}, game.ErrOutsideWorld)
	w.refused(p, game.InputTeleport, game.Teleport{To: at(500, 630)}, game.ErrBlocked)

	p.Send(game.InputTeleport, game.Teleport{To: region.Vec3{X: 5000, Y: 5000, Z: 77}})
	w.Step(1 + farTicks)
	want(t, "position", w.player(p).Pos, at(5000, 5000))
	want(t, "handoffs", w.Handoffs(p.ID), 1)
	w.refused(p, game.InputTeleport, game.Teleport{}, game.ErrCooldown)

	p = w.Join("ann")
	w.Step(2)
	w.refused(p, game.InputTeleport, game.Teleport{}, game.ErrCooldown)
	w.Step(ticks(cfg.Teleport.Cooldown))
	w.refused(p, game.InputTeleport, game.Teleport{})

	cfg.Teleport.Allowed = false
	w = newWorld(t, cfg)
	w.refused(w.join("ann", at(9, 9)), game.InputTeleport, game.Teleport{}, game.ErrNoTeleports)
}

func TestObserversSeeNameAndFacingButNoBag(t *testing.T) {
	w := newWorld(t, bare())
	ann, bob := w.join("ann", at(-200, 0)), w.join("bob", at(200, 0))
	ann.Send(game.InputControl, game.NewControl(region.Vec3{}, 2, false))
	w.fill(ann, 7)
	w.Step(1)
	seen := bob.View.Entity(ann.ID)
	want(t, "name", seen.Text("Name"), "ann")
	want(t, "facing", math.Round(seen.Yaw()*100), 200)
	wantAll(t, "another's bag", decode[game.Bag](t, seen.Component(game.ComponentBag)).Items)
	wantAll(t, "own bag", decode[game.Bag](t, ann.View.Self().Component(game.ComponentBag)).Items, game.BagItem{Serial: 7})
}

func TestNamesAreNotCut(t *testing.T) {
	w := newWorld(t, bare())
	bob, longest := w.join("bob", at(200, 0)), strings.Repeat("勇", 21)
	for _, name := range []string{"Christopher Montgomery", "Christopher Montgomerie", longest} {
		p := w.join(name, at(-200, 0))
		want(t, "the name seen", bob.View.Entity(p.ID).Text("Name"), name)
	}
}

func BenchmarkWalkerStep(b *testing.B) {
	w := regiontest.New(b, func(g *region.Game) error { return game.Define(g, bare()) }, regiontest.Options{})
	var walker game.Walker
	if err := w.Join("ann").View.Shared(game.SharedWalker, &walker); err != nil {
		b.Fatal(err)
	}
	var bodies [64]region.Body
	for i := 0; b.Loop(); i++ {
		bodies[i%64] = walker.Step(bodies[i%64], game.Control{X: float32(i>>12&1) - 0.5, Y: float32(i>>13&1) - 0.5})
	}
}
