package game_test

import (
	"slices"
	"testing"
	"time"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

func (w *world) untilState(id region.ID, state game.MonsterState) {
	w.t.Helper()
	w.Until(300, func() bool { return w.monster(id).State.State == state })
}

func TestAMonsterChasesAttacksAndReturns(t *testing.T) {
	w := newWorld(t, bare())
	home := at(-400, 50)
	id, ann := w.addMonster(wolf, home), w.join("ann", at(400, 50))
	w.Step(30)
	want(t, "state with nobody in sight", w.monster(id).State.State, game.Idle)

	regiontest.As(w.World, ann.ID, func(c *region.Ctx, _ *game.Player) { c.Pos.X -= 100 })
	w.untilState(id, game.Chasing)
	w.untilState(id, game.Attacking)
	w.Until(2, func() bool { return len(ann.Told(game.NoticeAttack)) > 0 })
	want(t, "the attack seen", told[game.Attack](w, ann, game.NoticeAttack, id)[0].Target, ann.ID)
	wolfType := w.cfg.Monsters[wolf]
	want(t, "ticks until the hit arrives", w.Until(30, func() bool { return w.player(ann).State.Health < 100 }), ticks(wolfType.Delay)+1)
	want(t, "ticks until the next", w.Until(60, func() bool { return w.player(ann).State.Health < 94 }), ticks(wolfType.Cooldown))

	w.swing(ann, w.monster(id).Pos.Sub(w.player(ann).Pos).Yaw())
	want(t, "health seen", ann.View.Entity(id).Int("Health"), 30)
	ann.Hold(game.InputControl, east)
	w.untilState(id, game.Returning)
	wantNear(t, "where it gives up", w.monster(id).Pos, home.Add(at(wolfType.Leash, 0)), 50)
	w.untilState(id, game.Idle)
	wantNear(t, "where it rests", w.monster(id).Pos, home, 1)
	want(t, "health at home", w.monster(id).State.Health, wolfType.Health)
	want(t, "handoffs", w.Handoffs(id), 2)
}

func TestABlowCanBeDodgedButAShotCannot(t *testing.T) {
	for _, ranged := range []bool{false, true} {
		cfg := bare()
		cfg.Monsters[imp].Ranged, cfg.Monsters[imp].Speed = ranged, 1
		w := newWorld(t, cfg)
		id, ann := w.addMonster(imp, at(-345, 0)), w.join("ann", at(345, 0))
		w.Until(20, func() bool { return w.monster(id).State.Fight.Lands != region.Timer{} })
		ann.Hold(game.InputControl, east)
		w.Step(30)
		want(t, "a hit", w.player(ann).State.Health < 100, ranged)
	}
}

func TestARangedMonsterKeepsItsDistanceAndNeedsToSee(t *testing.T) {
	cfg := bare()
	cfg.Monsters[imp].Speed = 1
	cfg.Obstacles = []game.Obstacle{{X: 200, Y: 550, Width: 20, Depth: 1000}}
	w := newWorld(t, cfg)
	hidden, id, ann := w.addMonster(imp, at(-300, 400)), w.addMonster(imp, at(-300, 0)), w.join("ann", at(300, 0))
	w.Until(20, func() bool { return len(ann.Told(game.NoticeAttack)) > 0 })
	wantNear(t, "where it shoots from", w.monster(id).Pos, at(-300, 0), 1)

	regiontest.As(w.World, ann.ID, func(c *region.Ctx, _ *game.Player) { c.Pos.Y += 90 })
	w.Step(90)
	want(t, "health behind the wall", w.player(ann).State.Health, 100)
	want(t, "state of one that never saw her", w.monster(hidden).State.State, game.Idle)
}

func TestAMonsterThatIsHitFightsBack(t *testing.T) {
	cfg := bare()
	cfg.Monsters[wolf].Sight = 0
	w := newWorld(t, cfg)
	id, ann := w.addMonster(wolf, at(100, 0)), w.join("ann", at(-200, 0))
	w.swing(ann, 0)
	want(t, "target", w.monster(id).State.Fight.Target, ann.ID)
	w.Until(60, func() bool { return w.player(ann).State.Health < 100 })
	ann.Leave()
	w.untilState(id, game.Returning)
}

func TestADeadMonsterDespawnsDropsAndRespawns(t *testing.T) {
	cfg := bare()
	cfg.SpawnPoints = []game.SpawnPoint{{Monster: "wolf", Count: 1, X: 400, Y: 10}}
	cfg.Combat.Damage = 1000
	w := newWorld(t, cfg)
	ann, bob := w.join("ann", at(-290, 10)), w.join("bob", at(-400, 10))
	watchers := []*regiontest.Player{ann, w.join("east", at(2000, 10)), w.join("south", at(-10, -2000))}
	w.Until(20, func() bool { return len(w.monsters()) == 1 })
	id := w.monsters()[0].ID
	w.untilState(id, game.Attacking)
	w.Step(10)

	// Both land a deadly blow on one tick, from sides where they do not hit each other.
	regiontest.As(w.World, bob.ID, func(c *region.Ctx, _ *game.Player) { c.Teleport(at(-160, -250)) })
	w.Step(1 + farTicks)
	fell := w.monster(id).Pos
	bob.Send(game.InputControl, game.NewControl(region.Vec3{}, fell.Sub(w.player(bob).Pos).Yaw(), true))
	w.swing(ann, 0)
	died := w.Tick()
	want(t, "monsters", len(w.monsters()), 0)
	want(t, "items", len(w.items()), 1)
	want(t, "where the item lies", w.items()[0].Pos, fell)
	for _, p := range watchers {
		want(t, "still seen", p.View.Entity(id) != nil, false)
		want(t, "wounds seen", slices.Equal(told[game.Hurt](w, p, game.NoticeHurt, id), []game.Hurt{{By: min(ann.ID, bob.ID), Damage: 60}}), true)
		want(t, "deaths seen", len(told[game.Died](w, p, game.NoticeDied, id)), 1)
	}

	w.Step(2 * farTicks)
	graves := regiontest.All[game.Grave](w.World, game.KindGrave)
	want(t, "graves", len(graves), 1)
	want(t, "the grave is seen", ann.View.Entity(graves[0].ID) != nil, false)
	w.Until(1000, func() bool { return len(w.monsters()) > 0 })
	want(t, "ticks until the respawn", int(w.Tick()-died), ticks(30*time.Second))
	want(t, "the new monster", w.monsters()[0].State, game.Monster{Health: 60, Home: at(400, 10)})
	want(t, "graves left", len(regiontest.All[game.Grave](w.World, game.KindGrave)), 0)
	w.Until(ticks(200*time.Millisecond), func() bool { return ann.View.Entity(w.monsters()[0].ID) != nil })
}

func (w *world) addReturningMonster(from, home region.Vec3) region.ID {
	id := regiontest.Spawn(w.World, game.KindMonster, regiontest.Entity[game.Monster]{
		Body: region.Body{Pos: from}, State: game.Monster{State: game.Chasing, Health: 1, Home: home},
	})
	w.Step(1)
	return id
}

func TestAMonsterWalksAroundObstacles(t *testing.T) {
	cfg := bare()
	cfg.Obstacles = []game.Obstacle{{X: -400, Width: 100, Depth: 1000}, {X: 400, Radius: 300}}
	w := newWorld(t, cfg)
	id := w.addReturningMonster(at(-1000, 0), at(1000, 0))
	w.untilState(id, game.Idle)
	wantNear(t, "home", w.monster(id).Pos, at(1000, 0), 1)
}

func TestAMonsterWalksOutOfAU(t *testing.T) {
	cfg := bare()
	cfg.Obstacles = []game.Obstacle{{Width: 100, Depth: 1000}, {X: -400, Y: 500, Width: 900, Depth: 100}, {X: -400, Y: -500, Width: 900, Depth: 100}}
	w := newWorld(t, cfg)
	id := w.addReturningMonster(at(-200, 0), at(500, 0))
	w.Step(ticks(15 * time.Second)) // well before it would teleport
	wantNear(t, "home", w.monster(id).Pos, at(500, 0), 1)
}

func TestATrappedMonsterTeleportsHome(t *testing.T) {
	cfg := bare()
	cfg.Obstacles = []game.Obstacle{{Width: 100, Depth: 30000}}
	w := newWorld(t, cfg)
	id := w.addReturningMonster(at(-500, 0), at(500, 0))
	w.Step(ticks(29 * time.Second))
	want(t, "behind the wall", w.monster(id).Pos.X < 0, true)
	w.Step(60)
	want(t, "position", w.monster(id).Pos, at(500, 0))
	want(t, "state", w.monster(id).State.State, game.Idle)
}

func TestHazardAMonsterCrossesWithItsHealthTargetAndPendingAttack(t *testing.T) {
	// One region has no border to cross, so it shows what the monster must be on every tick.
	story := func(layout string) (life []game.Monster, crossed int, health int16) {
		w := newWorldWith(t, bare(), regiontest.Options{Settings: map[string]string{"world.regions": layout}})
		ann := w.join("ann", at(315, 500))
		id := regiontest.Spawn(w.World, game.KindMonster, regiontest.Entity[game.Monster]{
			Body:  region.Body{Pos: at(-1, 500)},
			State: game.Monster{State: game.Chasing, Health: 37, Home: at(-500, 500), Fight: game.Fight{Target: ann.ID}},
		})
		for range 30 {
			before := w.Handoffs(id)
			w.Step(1)
			if w.Handoffs(id) > before {
				crossed = len(life)
			}
			want(t, "monsters", len(w.monsters()), 1)
			life = append(life, w.monster(id).State)
		}
		return life, crossed, w.player(ann).State.Health
	}
	whole, _, _ := story("1x1")
	split, crossed, health := story("2x2")
	if m := split[crossed]; m.Health != 37 || m.Fight.Target == 0 || !m.Fight.Lands.Started() || !m.Fight.Cooldown.Started() {
		t.Fatalf("it crossed on tick %d as %+v, with no attack pending", crossed, m)
	}
	want(t, "the same life on both layouts", slices.Equal(split, whole), true)
	want(t, "the target's health", health, 94)
}
