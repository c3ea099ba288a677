package terrain_test

import (
	"encoding/json"
	"flag"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

var everywhere = geom.Box{}.Grow(1e6)

func built(all ...terrain.Obstacle) *terrain.Map {
	var b terrain.Buildings
	for i, o := range all {
		b.Put(terrain.ID(i+1), o)
	}
	return new(new(terrain.Map).With(&b, everywhere, 0, 0))
}

func TestNothingPassesBetweenObstaclesThatTouch(t *testing.T) {
	const third = 100.0 / 3 // whose multiples round
	for name, c := range map[string]struct {
		a, b       terrain.Obstacle
		gap, along geom.Vec3
	}{
		"boxes":            {terrain.Box(0, 0, 100, 100), terrain.Box(0, 100, 100, 100), geom.Vec3{Y: 50}, geom.Vec3{X: 1}},
		"boxes that round": {terrain.Box(6.5*third, 0, third, 9), terrain.Box(7.5*third, 0, third, 9), geom.Vec3{X: 7 * third}, geom.Vec3{Y: 1}},
		"corners":          {terrain.Box(0, 0, 100, 100), terrain.Box(100, 100, 100, 100), geom.Vec3{X: 50, Y: 50}, geom.Vec3{X: 1, Y: -1}},
		"circles":          {terrain.Circle(0, 0, 50), terrain.Circle(60, 80, 50), geom.Vec3{X: 30, Y: 40}, geom.Vec3{X: 0.8, Y: -0.6}},
		"a box and a post": {terrain.Box(0, 0, 100, 100), terrain.Circle(0, 60, 10), geom.Vec3{Y: 50}, geom.Vec3{X: 1}},
	} {
		static, err := terrain.New(c.a, c.b)
		if err != nil {
			t.Fatal(err)
		}
		for _, m := range []*terrain.Map{static, built(c.a, c.b)} {
			for _, way := range []geom.Vec3{c.along.Scale(300), c.along.Scale(-300)} {
				from, to := c.gap.Sub(way), c.gap.Add(way)
				_, stopped := m.Cast(from, to, 0)
				if m.Sees(from, to) || !stopped || m.Free(c.gap, 0) || m.Slide(from, to, 0).Sub(c.gap).Dot(way) > 0 {
					t.Errorf("%s: Sees %t, Cast %t, Free %t, Slide %v", name, m.Sees(from, to), stopped, m.Free(c.gap, 0), m.Slide(from, to, 0))
				}
			}
		}
	}
}

func TestBuildingsAnswerAsStaticObstaclesWhateverTheirHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		all := append(obstacles.Draw(t, "obstacles"), terrain.Box(0, 2500, 50000, 100))
		var b terrain.Buildings
		for i, o := range slices.Backward(all) {
			b.Put(terrain.ID(i+1), terrain.Circle(o.Y, o.X, 300))
			b.Put(terrain.ID(i+1000), o)
			b.Put(terrain.ID(i+1), o)
			b.Remove(terrain.ID(i + 1000))
		}
		static, plain, changed := mustMap(t, all...), built(all...), new(terrain.Map).With(&b, everywhere, 0, 0)
		from, to, radius := points.Draw(t, "from"), points.Draw(t, "to"), number(0, 100).Draw(t, "radius")
		want, stops := static.Cast(from, to, radius)
		got, stopped := changed.Cast(from, to, radius)
		if same, _ := plain.Cast(from, to, radius); same != got || stopped && all[got.Entity-1] != got.Obstacle {
			t.Fatalf("the same buildings give %+v and %+v", same, got)
		}
		if static.Free(from, 0) && (stops != stopped || want.Pos != got.Pos) || !slices.Equal(changed.Obstacles(), all) ||
			static.Sees(from, to) != changed.Sees(from, to) || static.Free(from, radius) != changed.Free(from, radius) {
			t.Fatalf("buildings and static obstacles differ: %+v and %+v", got, want)
		}
	})
}

func TestNobodyIsStuckInAWallThatIsBuiltOnThem(t *testing.T) {
	m, pos := built(terrain.Box(0, 0, 100, 100), terrain.Box(0, 100, 100, 100)), geom.Vec3{Y: 70 + 1.0/64}
	for range 10 {
		pos = m.Slide(pos, pos.Add(geom.Vec3{X: 3, Y: 20}), 20)
	}
	if !m.Free(pos, 20) {
		t.Errorf("they have only got to %v", pos)
	}
}

var update = flag.Bool("update", false, "rewrite "+answersFile)

// answersFile has this package's answers, to which the TypeScript client's test holds its own.
const answersFile = "../../transport/web/test/terrain.json"

type answers struct {
	Static    []terrain.Obstacle
	Buildings []building
	Queries   []query
}

type building struct {
	Shape     terrain.Obstacle
	X, Y, Yaw float64
}

type query struct {
	From, To, End [2]float64
	Radius        float64
	Sees, Free    bool
	// Hit is -1 for none, 0 for a static obstacle, and otherwise the number of the building.
	Hit int
}

func (a *answers) answer(t *testing.T, q query) query {
	static, err := terrain.New(a.Static...)
	if err != nil {
		t.Fatal(err)
	}
	var all terrain.Buildings
	for i, b := range a.Buildings {
		all.Put(terrain.ID(i+1), b.Shape.At(geom.Vec3{X: b.X, Y: b.Y}, b.Yaw))
	}
	m, from, to := static.With(&all, everywhere, 0, 0), geom.Vec3{X: q.From[0], Y: q.From[1]}, geom.Vec3{X: q.To[0], Y: q.To[1]}
	end := m.Slide(from, to, q.Radius)
	q.End, q.Sees, q.Free, q.Hit = [2]float64{math.Round(end.X*1e4) / 1e4, math.Round(end.Y*1e4) / 1e4}, m.Sees(from, to), m.Free(from, q.Radius), -1
	if hit, stopped := m.Cast(from, to, q.Radius); stopped {
		q.Hit = int(hit.Entity)
	}
	return q
}

func writeAnswers(t *testing.T) {
	a := answers{Static: []terrain.Obstacle{terrain.Circle(-200, -200, 60), {X: 200, Y: -250, Width: 150, Depth: 20, Radius: 25}}}
	for i := range 4 {
		a.Buildings = append(a.Buildings, building{terrain.Box(0, 0, 100, 100), 0, 100 * float64(i%3), 0},
			building{terrain.Box(70, 10, 80, 20), 200, 150, float64(i)*1.6 - 3})
		a.Buildings[2*i].X = -100 * float64(i/3)
	}
	random := rand.New(rand.NewPCG(1, 2))
	spot := func() [2]float64 {
		return [2]float64{float64(random.IntN(15)*50 - 350), float64(random.IntN(15)*50 - 350)}
	}
	a.Queries = append(a.Queries, a.answer(t, query{From: [2]float64{300, 50}, To: [2]float64{-20, 50}}))
	for range 150 {
		a.Queries = append(a.Queries, a.answer(t, query{From: spot(), To: spot(), Radius: float64(random.IntN(2) * 17)}))
	}
	data, err := json.Marshal(a)
	if err == nil {
		err = os.WriteFile(answersFile, append(data, '\n'), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheAnswersOfTheTypeScriptClientAreThoseOfThisPackage(t *testing.T) {
	if *update {
		writeAnswers(t)
	}
	var a answers
	data, err := os.ReadFile(answersFile)
	if err == nil {
		err = json.Unmarshal(data, &a)
	}
	if err != nil || len(a.Queries) == 0 {
		t.Fatal("there are no answers: ", err)
	}
	for _, want := range a.Queries {
		got := a.answer(t, want)
		if math.Hypot(got.End[0]-want.End[0], got.End[1]-want.End[1]) < 1e-3 {
			got.End = want.End
		}
		if got != want {
			t.Fatalf("got %+v, not %+v: run this test with -update, and change transport/web/src/terrain.ts to match", got, want)
		}
	}
}
