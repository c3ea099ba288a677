package terrain_test

import (
	"encoding/json"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

// number favours multiples of 64, which lie on the edges of cells and of each other.
func number(low, high int) *rapid.Generator[float64] {
	return rapid.OneOf(
		rapid.Map(rapid.IntRange(low*1000, high*1000), func(n int) float64 { return float64(n) / 1000 }),
		rapid.Map(rapid.IntRange(low/64, high/64), func(n int) float64 { return float64(n) * 64 }),
	)
}

var (
	points = rapid.Custom(func(t *rapid.T) geom.Vec3 {
		return geom.Vec3{X: number(-2000, 2000).Draw(t, "x"), Y: number(-2000, 2000).Draw(t, "y")}
	})
	obstacles = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) terrain.Obstacle {
		p, size := points.Draw(t, "centre"), number(0, 400)
		if rapid.Bool().Draw(t, "round") {
			return terrain.Circle(p.X, p.Y, 1+size.Draw(t, "radius"))
		}
		return terrain.Box(p.X, p.Y, 2+size.Draw(t, "width"), 2+size.Draw(t, "depth"))
	}), 0, 60)
)

func mustMap(t rapid.TB, all ...terrain.Obstacle) *terrain.Map {
	m, err := terrain.New(all...)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// clearance is the brute force: how far p is from the nearest obstacle, and negative inside one.
func clearance(all []terrain.Obstacle, p geom.Vec3) float64 {
	least := math.Inf(1)
	for _, o := range all {
		x, y := math.Abs(p.X-o.X)-o.Width/2, math.Abs(p.Y-o.Y)-o.Depth/2
		least = min(least, math.Hypot(max(x, 0), max(y, 0))+min(max(x, y), 0)-o.Radius)
	}
	return least
}

// leastClearance searches a line for each obstacle, whose distance has a single minimum along it.
func leastClearance(all []terrain.Obstacle, from, to geom.Vec3) float64 {
	least := math.Inf(1)
	for i := range all {
		at := func(t float64) float64 { return clearance(all[i:i+1], from.Lerp(to, t)) }
		low, high := 0.0, 1.0
		for range 70 {
			if a, b := low+(high-low)/3, high-(high-low)/3; at(a) < at(b) {
				high = b
			} else {
				low = a
			}
		}
		least = min(least, at(low))
	}
	return least
}

const (
	rounding = 1e-6
	touching = 0.02
)

func TestFreeAndSeesEqualBruteForce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, a, b := obstacles.Draw(t, "obstacles"), points.Draw(t, "a"), points.Draw(t, "b")
		m, radius := mustMap(t, all...), number(0, 200).Draw(t, "radius")
		if room := clearance(all, a) - radius; math.Abs(room) > rounding && m.Free(a, radius) != (room > 0) {
			t.Fatalf("Free is %v with %g to spare", m.Free(a, radius), room)
		}
		if room := leastClearance(all, a, b); math.Abs(room) > rounding && m.Sees(a, b) != (room > 0) {
			t.Fatalf("Sees is %v with %g to spare", m.Sees(a, b), room)
		}
	})
}

func TestCastStopsAtTheFirstTouch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		from, to, radius := points.Draw(t, "from"), points.Draw(t, "to"), number(0, 200).Draw(t, "radius")
		all := awayFrom(obstacles.Draw(t, "obstacles"), from, radius)
		end := to
		if hit, stopped := mustMap(t, all...).Cast(from, to, radius); stopped {
			end = hit.Pos
			gap := clearance([]terrain.Obstacle{hit.Obstacle}, end)
			if gap > radius+touching {
				t.Fatalf("stopped %g short", gap-radius)
			}
			if gain := clearance([]terrain.Obstacle{hit.Obstacle}, end.Add(hit.Normal)) - gap; math.Abs(gain-1) > rounding {
				t.Fatalf("a step along the normal %v gains %g", hit.Normal, gain)
			}
		}
		if room := leastClearance(all, from, end); room < radius-rounding {
			t.Fatalf("went %g deep on the way to %v", radius-room, end)
		}
	})
}

func awayFrom(all []terrain.Obstacle, p geom.Vec3, radius float64) []terrain.Obstacle {
	return slices.DeleteFunc(all, func(o terrain.Obstacle) bool { return clearance([]terrain.Obstacle{o}, p) < radius+touching })
}

func TestSlideStaysFree(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		pos, radius := points.Draw(t, "start"), number(0, 200).Draw(t, "radius")
		all := awayFrom(obstacles.Draw(t, "obstacles"), pos, radius)
		m := mustMap(t, all...)
		for _, goal := range rapid.SliceOfN(points, 1, 4).Draw(t, "goals") {
			stride := number(0, 2000).Draw(t, "stride")
			for range 10 {
				to := pos.Add(goal.Sub(pos).Limit(stride))
				end := m.Slide(pos, to, radius)
				if clearance(all, end) < radius || end.Dist(pos) > stride+touching {
					t.Fatalf("from %v towards %v it ended at %v", pos, to, end)
				}
				if end != to && leastClearance(all, pos, to) > radius+touching {
					t.Fatalf("from %v the way to %v is clear, but it ended at %v", pos, to, end)
				}
				pos = end
			}
		}
	})
}

func TestSlide(t *testing.T) {
	wall := terrain.Box(100, 0, 2, 10000)
	for name, test := range map[string]struct {
		all        []terrain.Obstacle
		step, want geom.Vec3
	}{
		"a long step does not jump a thin wall": {[]terrain.Obstacle{wall}, geom.Vec3{X: 1e6}, geom.Vec3{X: 89}},
		"a wall does not hold back a slide":     {[]terrain.Obstacle{wall}, geom.Vec3{X: 10, Y: 10}, geom.Vec3{X: 89, Y: 1000}},
		"a corner holds still":                  {[]terrain.Obstacle{wall, terrain.Box(0, 200, 1000, 2)}, geom.Vec3{X: 10, Y: 10}, geom.Vec3{X: 89, Y: 189}},
		"an obstacle can be left":               {[]terrain.Obstacle{terrain.Circle(-5, 0, 50)}, geom.Vec3{X: 10}, geom.Vec3{X: 1000}},
		"height is kept":                        {[]terrain.Obstacle{wall}, geom.Vec3{X: 10, Y: 1, Z: 1}, geom.Vec3{X: 89, Y: 100, Z: 100}},
	} {
		m, pos := mustMap(t, test.all...), geom.Vec3{}
		for range 100 {
			pos = m.Slide(pos, pos.Add(test.step), 10)
		}
		if pos.Dist(test.want) > 0.1 {
			t.Errorf("%s: ended at %v, want %v", name, pos, test.want)
		}
	}
}

func TestASlideAlongATangentIsNotStopped(t *testing.T) {
	m := mustMap(t, terrain.Circle(400, 0, 300))
	for degrees := range 360 {
		centre := geom.Vec3{X: 400}
		hit, _ := m.Cast(centre.Add(geom.Heading(float64(degrees)*math.Pi/180).Scale(500)), centre, 40)
		to := hit.Pos.Add(geom.Vec3{X: -hit.Normal.Y, Y: hit.Normal.X}.Scale(20))
		if end := m.Slide(hit.Pos, to, 40); end.Dist(to) > touching {
			t.Fatalf("at %d degrees it ended at %v, not %v", degrees, end, to)
		}
	}
}

func TestJSONKeepsEveryBit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all, from, to := obstacles.Draw(t, "obstacles"), points.Draw(t, "from"), points.Draw(t, "to")
		m, read := mustMap(t, all...), new(terrain.Map)
		data, err := json.Marshal(m)
		if err == nil {
			err = json.Unmarshal(data, read)
		}
		if err != nil || data[0] != '[' || !slices.Equal(read.Obstacles(), all) || read.Slide(from, to, 40) != m.Slide(from, to, 40) {
			t.Fatalf("%s came back as %v, %v", data, read.Obstacles(), err)
		}
	})
}

func TestBadObstaclesAreRefused(t *testing.T) {
	for _, o := range []terrain.Obstacle{{X: math.NaN()}, {Y: math.Inf(-1)}, {Width: 1e38}, {Depth: math.NaN()}, {Radius: -1}} {
		if _, err := terrain.New(o); err == nil {
			t.Errorf("%+v was accepted", o)
		}
	}
	if json.Unmarshal([]byte(`[{"radius":-1}]`), new(terrain.Map)) == nil {
		t.Error("a negative radius was accepted in JSON")
	}
}

func TestHugeObstaclesAndQueriesAreBounded(t *testing.T) {
	m := mustMap(t, terrain.Box(0, 2e10, 1e11, 1e10), terrain.Circle(0, 0, 10))
	if m.Sees(geom.Vec3{X: 100, Y: -1e12}, geom.Vec3{X: 100, Y: 1e12}) || m.Free(geom.Vec3{X: 1e12}, 1e12) || !m.Free(geom.Vec3{X: 1e12}, 1) {
		t.Error("a query at the edge of the numbers is wrong")
	}
}

func TestQueriesDoNotAllocate(t *testing.T) {
	m, to := mustMap(t, terrain.Circle(100, 10, 50), terrain.Box(0, 300, 100, 100)), geom.Vec3{X: 200}
	if n := testing.AllocsPerRun(10, func() { _, _, _ = m.Slide(geom.Vec3{}, to, 10), m.Free(to, 10), m.Sees(geom.Vec3{}, to) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func BenchmarkSlide(b *testing.B) {
	var rocks []terrain.Obstacle
	for i := range 1000 {
		rocks = append(rocks, terrain.Circle(float64(i%32)*900, float64(i/32)*900, 100))
	}
	for name, m := range map[string]*terrain.Map{"empty": {}, "rocks": mustMap(b, rocks...)} {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				from := geom.Vec3{X: float64(i % 20011), Y: float64(i % 19997)}
				m.Slide(from, from.Add(geom.Vec3{X: 20}), 40)
			}
		})
	}
}
