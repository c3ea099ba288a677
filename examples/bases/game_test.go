package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// settle is enough ticks for anything to take the far path there and back.
const settle = 30

func defineBases(g *region.Game) error { return define(g, Config{Growth: time.Hour}) }

// newWorld has regions whose borders are the axes.
func newWorld(t *testing.T) *regiontest.World {
	return regiontest.New(t, defineBases, regiontest.Options{})
}

// nameOf returns the name of a faction's nth player.
func nameOf(faction region.Team, nth int) string {
	for i := 0; ; i++ {
		if name := fmt.Sprint("player", i); factionOf(region.PlayerID(name)) == faction {
			if nth--; nth < 0 {
				return name
			}
		}
	}
}

func at(x, y float64) region.Vec3 { return region.Vec3{X: x, Y: y} }

func order(w *regiontest.World, p *regiontest.Player, verb string, x, y float64) {
	p.Send("order", Order{verb, at(x, y)})
	w.Step(settle)
}

func gold(w *regiontest.World, p *regiontest.Player) int32 {
	return regiontest.Get[Builder](w, p.ID).State.Gold
}

func count(p *regiontest.Player, kind string) (n int) {
	for e := range p.View.Others() {
		if e.Kind == kind {
			n++
		}
	}
	return n
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func TestAFactionSeesWhatItsScoutSeesUntilAWallIsInTheWay(t *testing.T) {
	w := newWorld(t)
	general := w.JoinAt(nameOf(red, 0), at(-11000, -11000))
	scout, enemy := w.JoinAt(nameOf(red, 1), at(-200, 5050)), w.JoinAt(nameOf(blue, 0), at(300, 5050))
	w.Step(settle)
	want(t, "the citadels in view", count(general, "citadel"), 2)
	want(t, "the scout's gold", general.View.Entity(scout.ID).Int("Gold"), startGold)
	want(t, "the enemy's gold", general.View.Entity(enemy.ID).Int("Gold"), 0)

	order(w, enemy, "wall", 50, 5050)
	want(t, "the enemy is seen behind a wall", general.View.Entity(enemy.ID) != nil, false)
	order(w, scout, "tower", -250, 5250)
	want(t, "the enemy is seen from a tower", general.View.Entity(enemy.ID) != nil, true)
}

func TestWallsDoNotCrowdAnEnemyOutOfView(t *testing.T) {
	w := newWorld(t)
	builder, enemy := w.JoinAt(nameOf(red, 0), at(0, 0)), w.JoinAt(nameOf(blue, 0), at(-1400, 0))
	w.Step(1)
	regiontest.Spawn(w, "tower", regiontest.Entity[Building]{Owner: builder.ID, Body: region.Body{Pos: at(150, -150)}})
	for i := range 300 {
		regiontest.Spawn(w, "wall", regiontest.Entity[Building]{Body: region.Body{Pos: at(float64(150+i/20*tile), float64(50+i%20*tile))}})
	}
	w.Step(settle)
	want(t, "the walls in view", count(builder, "wall"), 150)
	want(t, "the enemy is seen", builder.View.Entity(enemy.ID) != nil, true)
}

func TestAWallStopsABuilderAsTheClientPredicts(t *testing.T) {
	w := newWorld(t)
	p := w.JoinAt(nameOf(red, 0), at(-300, 50))
	order(w, p, "wall", 150, 50)
	new(brain).predict(p.View)
	p.Hold("walk", Walk{})
	w.Step(settle)
	if x := p.View.Body().Pos.X; x < 79 || x > 100-radius || p.View.Stats().Corrections > 0 {
		t.Errorf("the builder is at X = %g, after %d corrections", x, p.View.Stats().Corrections)
	}
}

func TestOfAllWhoBuildOnOneTileOnePays(t *testing.T) {
	w := newWorld(t)
	var players []*regiontest.Player
	for i := range 10 {
		players = append(players, w.JoinAt(nameOf(red, i), at(float64(i*100-450), 300)))
	}
	w.Step(1)
	for _, p := range players {
		p.Send("order", Order{"wall", at(20, 20)})
	}
	w.Step(settle)
	var spent int32
	for _, p := range players {
		spent += startGold - gold(w, p)
	}
	want(t, "walls", len(regiontest.All[Building](w, "wall")), 1)
	want(t, "the gold spent", spent, wallCost)
}

func TestATowerChangesHandsOnceItsWallHasFallen(t *testing.T) {
	w := newWorld(t)
	defender, attacker := w.JoinAt(nameOf(red, 0), at(300, 300)), w.JoinAt(nameOf(blue, 0), at(-300, 50))
	order(w, defender, "tower", 250, 50)
	order(w, defender, "wall", 50, 50)
	tower := regiontest.All[Building](w, "tower")[0]
	for range fullHealth {
		order(w, attacker, "shoot", 250, 50)
	}
	want(t, "the tower behind the wall", regiontest.Get[Building](w, tower.ID).State, tower.State)
	for range fullHealth {
		order(w, attacker, "shoot", 250, 50)
	}
	want(t, "its owner", regiontest.Get[Building](w, tower.ID).Owner, attacker.ID)
	want(t, "the health that its old owner is sent", defender.View.Entity(tower.ID).Int("Health"), 0)

	var scores Scores
	want(t, "decoding the scores", defender.View.Global("scores").Decode(&scores), nil)
	conquests, _ := scores.Conquests.Get(blue)
	want(t, "blue's conquests", conquests, 1)
}

func TestACropRipensWhileTheServerIsDown(t *testing.T) {
	w, name := newWorld(t), nameOf(red, 0)
	want(t, "the command", w.Command(regiontest.Command{Name: "rain", Request: true}, nil), nil)
	order(w, w.JoinAt(name, at(0, 0)), "sow", 50, 50)

	for _, harvest := range []int32{0, harvestGold} { // in the rain it takes half an hour
		w = w.RestartAfter(20*time.Minute, defineBases)
		p := w.Join(name)
		w.Step(settle)
		want(t, "the gold", gold(w, p), startGold-cropCost+harvest)
	}

	w = w.RestartAfter(5*time.Hour, defineBases)
	w.Step(2 * settle)
	want(t, "the sky", regiontest.Global[Sky](w, "sky"), Sky{Rain: true, Hour: 5})

	w = regiontest.New(t, defineBases, regiontest.Options{Saves: w.Saves()})
	p := w.Join(name)
	w.Step(1)
	want(t, "the gold in a new season", gold(w, p), startGold)
}
