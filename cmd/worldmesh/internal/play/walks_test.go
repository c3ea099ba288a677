package play

import (
	"encoding/json"
	"flag"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
	"github.com/worldmesh/worldmesh/region/terrain"
)

var update = flag.Bool("update", false, "rewrite "+walksFile)

// walksFile is where the game's rule of walking leads. test/walk.test.ts holds the page to it.
const walksFile = "test/walks.json"

type walks struct {
	Walker game.Walker
	Legs   []leg
}

// leg is one control, held for a number of ticks, and where that ends.
type leg struct {
	X, Y  float32
	Ticks int
	End   [2]float64
}

func TestTheWalksOfThePageAreThoseOfTheGame(t *testing.T) {
	if *update {
		writeWalks(t)
	}
	var recorded walks
	data, err := os.ReadFile(walksFile)
	if err == nil {
		err = json.Unmarshal(data, &recorded)
	}
	if err != nil {
		t.Fatal(err)
	}
	var body region.Body
	touches := 0
	for i, l := range recorded.Legs {
		if body = l.walk(&recorded.Walker, body); body.Pos.Dist(region.Vec3{X: l.End[0], Y: l.End[1]}) > 1e-3 {
			t.Fatalf("leg %d ends at %v, not %v: run this test with -update, and change src/walk.ts to match", i, body.Pos, l.End)
		}
		if !recorded.Walker.Terrain.Free(body.Pos, game.BodyRadius+1) {
			touches++
		}
	}
	if touches < 10 {
		t.Errorf("only %d legs end at an obstacle", touches)
	}
}

func (l leg) walk(w *game.Walker, body region.Body) region.Body {
	for range l.Ticks {
		body = w.Step(body, game.Control{X: l.X, Y: l.Y})
	}
	return body
}

func writeWalks(t *testing.T) {
	land, err := terrain.New(terrain.Circle(250, 100, 120), terrain.Box(-250, -100, 100, 500), terrain.Circle(330, 280, 90),
		terrain.Obstacle{X: 200, Y: -420, Width: 300, Depth: 60, Radius: 40})
	if err != nil {
		t.Fatal(err)
	}
	w := walks{Walker: game.Walker{
		WalkConfig: game.Defaults().Walk, TickSeconds: 0.033, Radius: game.BodyRadius, Bounds: geom.Box{}.Grow(500), Terrain: land,
	}}
	random, body := rand.New(rand.NewPCG(1, 2)), region.Body{}
	for i := range 100 {
		goal := region.Vec3{X: random.Float64()*1200 - 600, Y: random.Float64()*1200 - 600}
		if i%5 == 4 {
			goal = body.Pos
		}
		control := game.NewControl(goal.Sub(body.Pos), 0, false)
		l := leg{X: control.X, Y: control.Y, Ticks: 1 + random.IntN(30)}
		body = l.walk(&w.Walker, body)
		l.End = [2]float64{body.Pos.X, body.Pos.Y}
		w.Legs = append(w.Legs, l)
	}
	data, err := json.Marshal(w)
	if err == nil {
		err = os.WriteFile(walksFile, append(data, '\n'), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}
