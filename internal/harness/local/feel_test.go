package local_test

import (
	"math"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/transport/client"
)

func predictWalk(body geom.Body, in client.Input) geom.Body {
	return walked(body, walk{X: in.Float("X"), Y: in.Float("Y")})
}

func TestPredictionHoldsAcrossBordersOnABadLink(t *testing.T) {
	a := newArena(t, nil)
	p := a.join("walker", vec{X: 0, Y: -500})
	p.Down, p.Up = lossy(1, 0.05, 3), lossy(2, 0.05, 3)
	p.Replica.Predict(predictWalk)
	a.step(10)
	want := p.Replica.Body()
	for n := range 600 {
		heading := geom.Heading(float64(n) / 25).Scale(stride)
		p.held = &walk{X: heading.X, Y: heading.Y}
		a.step(1)
		if want = walked(want, *p.held); p.Replica.Predicted().Pos.Dist(want.Pos) > 1 {
			t.Fatalf("input %d: the prediction is %v, want %v", n, p.Replica.Predicted().Pos, want.Pos)
		}
	}
	if stats := p.Replica.Stats(); stats.Corrections != 0 || stats.Confirmed < 590 || a.handoffs[p.id] < 12 {
		t.Errorf("after %d handoffs: %+v", a.handoffs[p.id], stats)
	}
}

func TestPredictionIsCorrectedOnceAndSmoothly(t *testing.T) {
	a := newArena(t, nil)
	p := a.join("walker", vec{})
	p.Down, p.Up = delayed(3), delayed(3)
	p.Replica.Predict(predictWalk)
	a.step(10)
	p.held = &walk{X: stride}
	a.step(20)
	a.as(p.id, func(c *region.Ctx, _ *being) { c.Pos.Y += 60 })
	drawn := p.Replica.Smoothed(p.Time(a.tick())).Pos
	for range 30 {
		a.step(1)
		next := p.Replica.Smoothed(p.Time(a.tick())).Pos
		if next.X != drawn.X+stride || next.Y < drawn.Y || next.Y > drawn.Y+20 {
			t.Fatalf("the avatar was drawn at %v and then %v", drawn, next)
		}
		drawn = next
	}
	if got := p.Replica.Predicted().Pos; got != (vec{X: 50 * stride, Y: 60}) || drawn.Dist(got) > 1 || p.Replica.Stats().Corrections != 1 {
		t.Errorf("predicted %v and drawn %v after %d corrections", got, drawn, p.Replica.Stats().Corrections)
	}
}

func TestScreenRunsEvenlyAndTrailsMoreOnABadLink(t *testing.T) {
	trail := func(link network) (ticks float64) {
		a := newArena(t, oneRegion)
		p, id := a.join("watcher", vec{}), a.spawn(vec{X: -1500}, being{Drift: vec{X: 10}})
		p.Down = link
		a.step(30)
		const frame = 11 * time.Millisecond
		last := p.Replica.ScreenTick(p.Time(a.tick()).Add(2 * frame))
		for range 250 {
			a.step(1)
			for n := range 3 {
				screen := p.Replica.ScreenTick(p.Time(a.tick()).Add(time.Duration(n) * frame))
				pos, _ := p.Replica.Entity(id).At(screen)
				if rate := 3 * (screen - last); math.Abs(rate-1) > 0.101 || math.Abs(pos.X-(10*screen-1500)) > 10 {
					t.Fatalf("the screen went from %g to %g, and shows the entity at %g", last, screen, pos.X)
				}
				last = screen
			}
		}
		return float64(a.tick()) - p.Replica.ScreenTick(p.Time(a.tick()))
	}
	if clean, bad := trail(nil), trail(lossy(1, 0.2, 2)); clean < 0 || clean > 1.5 || bad < clean+2 || bad > 8 {
		t.Errorf("the screen trails by %.1f ticks on a clean link and %.1f on a bad one", clean, bad)
	}
}

func TestShotsHitWhatWasOnScreenAcrossABorder(t *testing.T) {
	for delay, want := range map[region.Tick]int32{3: 20, 9: 0} { // rewinding stops at 400 ms
		a := newArena(t, nil)
		p, id := a.join("shooter", vec{X: -300}), a.spawn(vec{X: 300, Y: -2000}, being{Drift: vec{Y: 40}})
		p.Down = delayed(2 * delay)
		a.step(30)
		for range 20 {
			aim, _ := p.Replica.Entity(id).At(p.Replica.ScreenTick(p.Time(a.tick())))
			a.must(p.Replica.Send("shoot", aim))
			a.step(2)
		}
		if _, state := a.get(id); -state.Health != want || a.handoffs[id] != 1 {
			t.Errorf("%d ticks behind, %d of 20 shots hit, want %d", 2*delay, -state.Health, want)
		}
	}
}
