package terrain_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

func at(x, y float64) geom.Vec3 { return geom.Vec3{X: x, Y: y} }

// tiles has a wall of 100 by 100 for each # of a drawing, whose first character is at the origin.
func tiles(rows ...string) (walls []terrain.Obstacle) {
	for y, row := range rows {
		for x, c := range row {
			if c == '#' {
				walls = append(walls, terrain.Box(100*float64(x), 100*float64(y), 100, 100))
			}
		}
	}
	return walls
}

// walked returns the length of a path, and fails if a circle cannot follow it.
func walked(t *testing.T, m *terrain.Map, radius float64, points ...geom.Vec3) (length float64) {
	t.Helper()
	for i, to := range points[1:] {
		if hit, stopped := m.Cast(points[i], to, radius); stopped {
			t.Fatalf("the path %v runs into %+v", points, hit.Obstacle)
		}
		length += points[i].Dist(to)
	}
	return length
}

func TestAPathLeadsOutOfAU(t *testing.T) {
	u := tiles("###########", "#         #", "#         #", "#         #", "#         #", "#         #")
	static, err := terrain.New(u...)
	if err != nil {
		t.Fatal(err)
	}
	from, to := at(400, 200), at(400, -300)
	for _, m := range []*terrain.Map{static, built(u...)} {
		turns, found := m.Path(from, to, 40, everywhere)
		// By the left arm: to its end, across it, up its outside and on to the goal.
		least := from.Dist(at(50, 550)) + 100 + 600 + to.Dist(at(-50, -50))
		if length := walked(t, m, 40, slices.Concat([]geom.Vec3{from}, turns, []geom.Vec3{to})...); !found || length > least+250 {
			t.Errorf("found %t, and %.0f long where a point needs %.0f: %v", found, length, least, turns)
		}
	}
}

func TestAPathTakesOnlyAGapThatFits(t *testing.T) {
	m := built(tiles("#####", "#   #", "#   #", "#   #", "## ##")...)
	for radius, want := range map[float64]bool{0: true, 45: true, 51: false} {
		if turns, found := m.Path(at(200, 200), at(200, -400), radius, everywhere); found != want {
			t.Errorf("a radius of %v: found %t, by %v", radius, found, turns)
		}
	}
}

func TestAPathStaysWithinBounds(t *testing.T) {
	m, bounds := built(terrain.Box(0, 400, 100, 1200)), geom.Box{Min: at(-2000, -210), Max: at(2000, 2000)}
	if turns, found := m.Path(at(-300, 0), at(300, 0), 20, bounds); !found || turns[0].Y < 1000 {
		t.Errorf("found %t, by %v: want the long way round", found, turns)
	}
}

func TestAGoalAtAnObstacleIsReachedFromItsOwnSide(t *testing.T) {
	m := built(terrain.Box(0, 0, 10, 1000))
	if turns, found := m.Path(at(-300, 0), at(0, 0), 40, everywhere); !found || len(turns) > 0 {
		t.Errorf("to a goal inside the wall: found %t, by %v", found, turns)
	}
	if turns, found := m.Path(at(-300, 0), at(10, 0), 40, everywhere); !found || len(turns) == 0 {
		t.Errorf("to a goal right behind the wall: found %t, by %v", found, turns)
	}
}

// floodReaches is the slow answer, on a grid that the gaps between tiles fit.
func floodReaches(rows []string, x, y int) bool {
	seen := map[[2]int]bool{{-1, -1}: true}
	for queue := [][2]int{{-1, -1}}; len(queue) > 0; queue = queue[1:] {
		for _, step := range [][2]int{{1, 0}, {-1, 0}, {0, 1}, {0, -1}} {
			p := [2]int{queue[0][0] + step[0], queue[0][1] + step[1]}
			inside := min(p[0], p[1]) >= 0 && max(p[0], p[1]) < len(rows)
			if min(p[0], p[1]) >= -1 && max(p[0], p[1]) <= len(rows) && !seen[p] && (!inside || rows[p[1]][p[0]] != '#') {
				seen[p], queue = true, append(queue, p)
			}
		}
	}
	return seen[[2]int{x, y}]
}

func maze(random *rand.Rand, side int, walls float64) (rows []string) {
	for y := range side {
		row := slices.Repeat([]byte{' '}, side)
		for x := range row {
			if random.Float64() < walls && (x != side/2 || y != side/2) {
				row[x] = '#'
			}
		}
		rows = append(rows, string(row))
	}
	return rows
}

func TestAPathIsFoundWheneverThereIsOneAndWhateverTheOrderOfBuilding(t *testing.T) {
	random, counts := rand.New(rand.NewPCG(1, 2)), map[bool]int{}
	for range 300 {
		rows := maze(random, 9, 0.48)
		walls, from, to := tiles(rows...), at(400, 400), at(-300, float64(random.IntN(900)))
		var shuffled terrain.Buildings
		for _, i := range random.Perm(len(walls)) {
			shuffled.Put(terrain.ID(i+1), walls[i])
		}
		m, other := built(walls...), new(terrain.Map).With(&shuffled, everywhere, 0, 0)
		turns, found := m.Path(from, to, 30, everywhere)
		if same, _ := other.Path(from, to, 30, everywhere); !slices.Equal(same, turns) {
			t.Fatalf("the same buildings give %v and %v", turns, same)
		}
		if counts[found]++; found != floodReaches(rows, 4, 4) {
			t.Fatalf("found %t in %q", found, rows)
		}
		if found {
			turns = append(turns, to)
		}
		walked(t, m, 30, append([]geom.Vec3{from}, turns...)...)
	}
	if min(counts[true], counts[false]) < 50 {
		t.Errorf("too few of one outcome: %v", counts)
	}
}

func TestAPathGoesRoundCircles(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		var rocks []terrain.Obstacle
		for range 25 {
			rocks = append(rocks, terrain.Circle(random.Float64()*2000-1000, random.Float64()*2000-1000, 20+random.Float64()*200))
		}
		// It starts against a rock, and so inside its octagon.
		rocks = append(rocks, terrain.Circle(-2000, 0, 300))
		m, from, to := built(rocks...), at(-2000, 0).Add(geom.Heading(random.Float64()*2*math.Pi).Scale(340.1)), at(2000, 0)
		turns, found := m.Path(from, to, 40, everywhere)
		if length := walked(t, m, 40, slices.Concat([]geom.Vec3{from}, turns, []geom.Vec3{to})...); !found || length > 6500 {
			t.Fatalf("found %t, and %.0f long: %v", found, length, turns)
		}
	}
}

func TestASearchEndsHoweverLargeItsJob(t *testing.T) {
	m := built(tiles(maze(rand.New(rand.NewPCG(5, 6)), 200, 0.25)...)...)
	for _, to := range []geom.Vec3{at(-500, -500), at(1e11, 0), at(math.Inf(1), 0), at(math.NaN(), 0)} {
		turns, found := m.Path(at(10_000, 10_000), to, 30, everywhere)
		if found {
			t.Errorf("a way to %v cannot be found within the bound, but is: %v", to, turns)
		}
		walked(t, m, 30, append([]geom.Vec3{at(10_000, 10_000)}, turns...)...)
	}
}

func BenchmarkPath(b *testing.B) {
	for _, c := range []struct {
		name     string
		walls    []terrain.Obstacle
		from, to geom.Vec3
	}{
		{"rock", []terrain.Obstacle{terrain.Circle(0, 0, 200)}, at(-900, 0), at(900, 0)},
		{"U", tiles("###########", "#         #", "#         #", "#         #", "#         #", "#         #"), at(400, 200), at(400, -300)},
		{"bound", tiles(maze(rand.New(rand.NewPCG(5, 6)), 200, 0.25)...), at(10_000, 10_000), at(-500, -500)},
	} {
		m := built(c.walls...)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				m.Path(c.from, c.to, 30, everywhere)
			}
		})
	}
}
