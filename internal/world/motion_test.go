package world

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/worldmesh/worldmesh/region/geom"
)

var followed = &Rules{Settings: Settings{Tolerance: 10}, MaxStep: 100}

func TestSpeedingUpIsBelieved(t *testing.T) {
	meta := Meta{Motion: Motion{Vel: Point{X: 96}}}
	if meta.Follow(followed, 1, geom.Vec3{X: 7.5}, geom.Vec3{X: 27.5}, 0, 0, true); meta.Motion.Vel.X != 160 {
		t.Fatalf("the keyframe is %+v", meta.Motion)
	}
}

func TestALateInputCostsOneKeyframeEachWay(t *testing.T) {
	const step = 160
	for name, test := range map[string]struct {
		steps     []int64
		keyframes int
	}{
		"a gap, made up later":     {[]int64{1, 0, 1, 1, 2, 1, 1}, 2},
		"a gap, made up at once":   {[]int64{1, 0, 2, 1, 1}, 2},
		"three at once":            {[]int64{1, 3, 1, 1}, 1},
		"a stop":                   {[]int64{1, 0, 0, 0, 0}, 2},
		"twice the speed for good": {[]int64{1, 2, 2, 2, 2, 2, 2, 2}, 2},
	} {
		meta, pos, keyframes := Meta{Motion: Motion{Vel: Point{X: step}}}, Point{}, 0
		m := &meta.Motion
		for i, n := range test.steps {
			tick, from := Tick(i+1), pos
			pos.X += n * step
			if meta.Follow(followed, tick, from.Vec3(), pos.Vec3(), 0, 0, true); m.Tick == tick {
				keyframes++
			}
			if m.At(tick) != pos {
				t.Errorf("%s: on tick %d clients have %v, not %v", name, tick, m.At(tick), pos)
			}
		}
		if keyframes != test.keyframes {
			t.Errorf("%s: %d keyframes, want %d", name, keyframes, test.keyframes)
		}
	}
}

// wander follows a body that picks a new heading every 40 ticks, and closes a share of the gap to it on each. It
// returns the keyframes for a turn and the mean error. Without aims the body's inertia is never learnt.
func wander(t *testing.T, grip float64, aims bool) (keyframes, meanError float64) {
	const turns, leg = 500, 40
	var meta Meta
	var pos, vel geom.Vec3
	random, yaw := rand.New(rand.NewPCG(1, 2)), 0.0
	for tick := Tick(1); tick <= turns*leg; tick++ {
		from, oldYaw := pos, yaw
		if tick%leg == 1 {
			yaw = 2 * math.Pi * random.Float64()
		}
		vel = vel.Lerp(geom.Heading(yaw).Scale(20), grip)
		if pos = pos.Add(vel); !aims {
			meta.trend = trend{}
		}
		if meta.Follow(followed, tick, from, pos, oldYaw, yaw, false); meta.Motion.Tick == tick {
			keyframes++
		}
		off := meta.Motion.At(tick).Sub(PointOf(pos)).Vec3().Len()
		if meanError += off; off > followed.Tolerance {
			t.Fatalf("on tick %d clients are off by %g", tick, off)
		}
	}
	return keyframes / turns, meanError / (turns * leg)
}

func TestABodyWithInertiaTakesFewerKeyframesAndIsNoFartherOff(t *testing.T) {
	plain, plainError := wander(t, 0.35, false)
	aimed, aimedError := wander(t, 0.35, true)
	if aimed > 0.75*plain || aimedError > plainError {
		t.Errorf("a turn takes %.2f keyframes with a mean error of %.2f, against %.2f and %.2f", aimed, aimedError, plain, plainError)
	}
}

func TestABodyThatTurnsAtOnceTakesOneKeyframeATurn(t *testing.T) {
	if keyframes, _ := wander(t, 1, true); keyframes > 1 {
		t.Errorf("a turn takes %.2f keyframes", keyframes)
	}
}

func TestABodyAtRestIsExactAndStaysAsItIs(t *testing.T) {
	var meta Meta
	pos, tick := geom.Vec3{}, Tick(1)
	for speed := 20.0; speed > 0.5; speed, tick = 0.7*speed, tick+1 {
		from := pos
		pos.X += speed
		meta.Follow(followed, tick, from, pos, 0, 0, false)
	}
	meta.Follow(followed, tick, pos, pos, 0, 0, false)
	resting := meta
	if meta.Follow(followed, tick+1, pos, pos, 0, 0, false); meta != resting || meta.Motion.At(tick+100) != PointOf(pos) {
		t.Errorf("it has gone from %+v to %+v, at %v", resting, meta, pos)
	}
}
