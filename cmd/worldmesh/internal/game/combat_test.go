package game_test

import (
	"math"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

func TestAnAttackLandsAfterItsDelayAcrossABorder(t *testing.T) {
	w := newWorld(t, bare())
	ann, bob, watcher := w.join("ann", at(-100, 10)), w.join("bob", at(100, 10)), w.join("watcher", at(900, -900))
	ann.Hold(game.InputControl, game.NewControl(region.Vec3{}, 0, true))
	w.Step(1)
	want(t, "attacks seen", len(told[game.Attack](w, watcher, game.NoticeAttack, ann.ID)), 1)

	delay := ticks(w.cfg.Combat.Delay)
	want(t, "ticks until the hit arrives", w.Until(30, func() bool { return w.player(bob).State.Health < 100 }), delay+1)
	want(t, "health seen", watcher.View.Entity(bob.ID).Int("Health"), 70)
	want(t, "wounds seen", slices.Equal(told[game.Hurt](w, watcher, game.NoticeHurt, bob.ID), []game.Hurt{{By: ann.ID, Damage: 30}}), true)
	want(t, "ticks until the next", w.Until(30, func() bool { return w.player(bob).State.Health < 70 }), delay+ticks(w.cfg.Combat.Recovery))
}

func TestAnAttackHitsWhatIsInItsCapsule(t *testing.T) {
	cfg := bare()
	cfg.Obstacles = []game.Obstacle{{X: 60, Y: -45, Radius: 10}}
	w := newWorld(t, cfg)
	ann := w.join("ann", at(-100, 0))
	places := map[string]region.Vec3{
		"in front": at(0, 0), "at the tip": at(285, 0), "at the side": at(50, 85),
		"too far": at(295, 0), "too wide": at(50, 95), "behind": at(-200, 0), "hidden": at(140, -68),
	}
	for name, pos := range places {
		w.JoinAt(name, pos)
	}
	w.Step(2)
	w.swing(ann, 0)
	for name := range places {
		hit := regiontest.Get[game.Player](w.World, region.PlayerID(name)).State.Health < 100
		want(t, name, hit, slices.Contains([]string{"in front", "at the tip", "at the side"}, name))
	}
}

func TestAnAttackHitsWhereTheAttackerSawTheTarget(t *testing.T) {
	const lag = 10
	for _, rewind := range []bool{true, false} {
		cfg := bare()
		cfg.Combat.Rewind = rewind
		w := newWorld(t, cfg)
		ann, bob := w.join("ann", at(-200, 0)), w.join("bob", at(50, -1000))
		bob.Hold(game.InputControl, game.NewControl(at(0, 1), 0, false))

		// Ann attacks when her screen shows Bob about to pass in front of her, and the input is slow.
		stride := cfg.Walk.MaxSpeed * tick.Seconds()
		w.Until(90, func() bool { return w.player(bob).Pos.Y > -stride*float64(ticks(cfg.Combat.Delay)) })
		ann.View.ScreenTick(tickTime(w.Tick()))
		w.Step(lag)
		w.swing(ann, 0)
		want(t, "a hit", w.player(bob).State.Health < 100, rewind)
	}
}

func TestPlayersDieAndRespawn(t *testing.T) {
	w := newWorld(t, bare())
	ann, bob := w.join("ann", at(-100, 10)), w.join("bob", at(100, 10))
	w.fill(bob, 7)
	w.edit(bob, func(p *game.Player) { p.Health = 10 })
	w.swing(ann, 0)
	died := w.Tick()
	want(t, "stance", w.player(bob).State.Stance, game.Dead)
	want(t, "deaths seen", slices.Equal(told[game.Died](w, ann, game.NoticeDied, bob.ID), []game.Died{{Killer: ann.ID}}), true)

	bob.Hold(game.InputControl, game.NewControl(at(1, 0), math.Pi, true))
	w.refused(bob, game.InputTeleport, game.Teleport{}, game.ErrDead)
	w.refused(bob, game.InputDrop, game.Drop{Serial: 7}, game.ErrDead)
	w.refused(bob, game.InputPickUp, game.PickUp{}, game.ErrDead)
	w.refused(bob, game.InputOrder, game.Order{}, game.ErrDead)
	w.swing(ann, 0)
	want(t, "where the dead lie", w.player(bob).Pos, at(100, 10))
	want(t, "the killer's health", w.player(ann).State.Health, 100)
	want(t, "wounds", len(told[game.Hurt](w, ann, game.NoticeHurt, bob.ID)), 1)

	bob.Release()
	w.Until(200, func() bool { p, ok := regiontest.Find[game.Player](w.World, bob.ID); return ok && p.State.Health > 0 })
	want(t, "ticks until the respawn", int(w.Tick()-died), ticks(w.cfg.Combat.Respawn)+farTicks)
	p := w.player(bob)
	wantNear(t, "the respawn", p.Pos, at(100, 10), w.cfg.Combat.RespawnRadius)
	if p.State.Health != 100 || p.State.Stance != game.Ready || p.Pos == at(100, 10) {
		t.Fatalf("respawned as %+v", p)
	}
	wantAll(t, "the bag", w.carried(bob.ID), 7)
}

func TestLoggingOutHealsNobody(t *testing.T) {
	w := newWorld(t, bare())
	for health, stance := range map[int16]game.Stance{37: game.Ready, 0: game.Dead} {
		w.edit(w.join("ann", at(0, 0)), func(p *game.Player) { p.Health = health })
		p := w.Join("ann")
		w.Step(2)
		want(t, "health", w.player(p).State.Health, health)
		want(t, "stance", w.player(p).State.Stance, stance)
	}
}

func TestATeleportCancelsTheSwing(t *testing.T) {
	w := newWorld(t, bare())
	ann, bob := w.join("ann", at(-1000, 0)), w.join("bob", at(1100, 0))
	ann.Send(game.InputControl, game.NewControl(region.Vec3{}, 0, true))
	w.Step(1)
	ann.Send(game.InputTeleport, game.Teleport{To: at(1000, 0)})
	w.Step(30)
	want(t, "position", w.player(ann).Pos, at(1000, 0))
	want(t, "health", w.player(bob).State.Health, 100)
}

func TestAttackersShowInAFullView(t *testing.T) {
	w := newWorldWith(t, bare(), regiontest.Options{Settings: map[string]string{"interest.max_visible": "2"}})
	victim := w.join("victim", at(100, 0))
	for _, name := range []string{"a", "b", "c"} {
		w.JoinAt(name, at(200, 0))
	}
	ann := w.JoinAt("ann", at(-200, 0))
	w.Step(10)
	want(t, "a bystander shows", victim.View.Entity(ann.ID) != nil, false)
	w.swing(ann, 0)
	w.Until(10, func() bool { return victim.View.Entity(ann.ID) != nil })

	for _, name := range []string{"a", "b", "c"} {
		regiontest.As(w.World, region.PlayerID(name), func(c *region.Ctx, _ *game.Player) { c.Pos.X -= 99; c.Pos.Y-- })
	}
	w.Until(150, func() bool { return victim.View.Entity(ann.ID) == nil })

	monster := w.addMonster(imp, at(100, 700))
	w.Until(30, func() bool { return victim.View.Entity(monster) != nil })
}

func TestHazardAHitInMidHandoffLandsOnce(t *testing.T) {
	// The victim walks over the margin, and the hit is sent on every tick around that.
	coincided := 0
	for wait := range 8 {
		cfg := bare()
		cfg.Combat.Range = 1000
		w := newWorld(t, cfg)
		ann, bob := w.join("ann", at(-200, 500)), w.join("bob", at(-1, 500))
		bob.Hold(game.InputControl, east)
		w.Step(1 + wait)
		ann.Send(game.InputControl, game.NewControl(region.Vec3{}, 0, true))
		w.Step(ticks(cfg.Combat.Delay))
		before := w.Handoffs(bob.ID)
		w.Step(2)
		coincided += w.Handoffs(bob.ID) - before
		w.Step(3 * farTicks)
		want(t, "health", w.player(bob).State.Health, 70)
	}
	want(t, "handoffs on the tick of the sending or of the arrival", coincided, 2)
}
