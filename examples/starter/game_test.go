package main

import (
	"testing"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// newWorld has one coin, where its four regions meet.
func newWorld(t *testing.T) *regiontest.World {
	config := defaults
	config.Coins = 0
	w := regiontest.New(t, func(g *region.Game) error { return define(g, config) }, regiontest.Options{})
	regiontest.Spawn(w, "coin", regiontest.Entity[Coin]{})
	return w
}

func score(w *regiontest.World, p *regiontest.Player) int32 {
	return regiontest.Get[Player](w, p.ID).State.Score
}

func TestACoinPaysOnlyOnePlayer(t *testing.T) {
	w := newWorld(t)
	ada, bob := w.JoinAt("ada", region.Vec3{X: -200}), w.JoinAt("bob", region.Vec3{X: 200})
	ada.Hold("walk", Walk{Yaw: 0})
	bob.Hold("walk", Walk{Yaw: 3.14})
	w.Step(20)
	if sum := score(w, ada) + score(w, bob); sum != coinValue {
		t.Errorf("together they have scored %d, want %d", sum, coinValue)
	}
}

func TestABotFindsACoin(t *testing.T) {
	w := newWorld(t)
	robot := w.JoinAt("robot", region.Vec3{X: 500, Y: 500})
	robot.Play(bot.Func(think), bot.Roam)
	w.Step(1) // the login takes a tick
	w.Until(100, func() bool { return score(w, robot) > 0 })
}
