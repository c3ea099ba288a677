package world

import "testing"

func TestSpeedingUpIsBelieved(t *testing.T) {
	m := Motion{Vel: Point{X: 96}}
	if m.Follow(1, Point{X: 60}, Point{X: 220}, 0, 0, 80, true); m.Vel.X != 160 {
		t.Fatalf("the keyframe is %+v", m)
	}
}

func TestALateInputCostsOneKeyframeEachWay(t *testing.T) {
	const step, tolerance = 160, 80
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
		m, pos, keyframes := Motion{Vel: Point{X: step}}, Point{}, 0
		for i, n := range test.steps {
			tick, from := Tick(i+1), pos
			pos.X += n * step
			if m.Follow(tick, from, pos, 0, 0, tolerance, true); m.Tick == tick {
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
