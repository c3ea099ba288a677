package game_test

import (
	"math"
	"slices"
	"testing"

	"github.com/worldmesh/worldmesh/cmd/worldmesh/internal/game"
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/regiontest"
)

// withUnits returns bare ground with units, and with monsters that neither move nor harm.
func withUnits() game.Config {
	cfg := bare()
	cfg.Units = game.Defaults().Units
	for i := range cfg.Monsters {
		m := &cfg.Monsters[i]
		m.Speed, m.Damage = 1e-6, 0
	}
	return cfg
}

// army is a player with two guards and an archer, in that order.
type army struct {
	*regiontest.Player
	w     *world
	units []region.ID
}

// army returns a player whose units have taken their places around them.
func (w *world) army(name string, pos region.Vec3) *army {
	p := w.join(name, pos)
	w.Step(10)
	return &army{p, w, regiontest.Component[game.Squad](w.World, p.ID, game.ComponentSquad).Units}
}

// order gives an order, to all units unless it selects some, and checks how it is refused.
func (a *army) order(order game.Order, refusals ...error) {
	a.w.t.Helper()
	if order.Units == nil {
		order.Units = a.units
	}
	a.Send(game.InputOrder, order)
	a.w.Step(farTicks + 1)
	a.w.wantRefusals(a.Player, game.InputOrder, refusals...)
}

func (a *army) positions() (all []region.Vec3) {
	for _, id := range a.units {
		all = append(all, a.w.unit(id).Pos)
	}
	return all
}

func (a *army) untilIdle() {
	a.w.t.Helper()
	a.w.Until(900, func() bool {
		return !slices.ContainsFunc(a.units, func(id region.ID) bool { return len(a.w.queue(id)) > 0 })
	})
}

func (a *army) wantFormation(centre region.Vec3) {
	a.w.t.Helper()
	all, spacing := a.positions(), a.w.cfg.Orders.Spacing
	for i, pos := range all {
		wantNear(a.w.t, "a unit", pos, centre, spacing+1)
		if apart := pos.Dist(all[(i+1)%len(all)]); apart < spacing {
			a.w.t.Fatalf("two units stand %g apart", apart)
		}
	}
}

func thrice(err error) []error { return []error{err, err, err} }

func TestAGroupMovesTogetherFarFromItsPlayer(t *testing.T) {
	w := newWorld(t, withUnits())
	a := w.army("ann", at(-5000, 0))
	a.wantFormation(at(-5000, 0))
	a.order(game.Order{Type: game.Move, Point: at(2000, 0)})
	w.Until(300, func() bool { return w.unit(a.units[0]).Region != w.unit(a.units[2]).Region })
	all := a.positions()
	want(t, "a guard keeps the archer's pace", math.Round(all[1].X), math.Round(all[2].X))
	a.untilIdle()
	a.wantFormation(at(2000, 0))

	a.order(game.Order{Type: game.Move, Point: at(3000, -3000)})
	w.Step(2 * farTicks)
	want(t, "the queue that the player sees", decode[game.Actions](t, a.View.Entity(a.units[0]).Component(game.ComponentActions)).Queue[0].Point, at(3000, -3000))
	a.untilIdle()
	a.wantFormation(at(3000, -3000))

	a.order(game.Order{Type: game.Move, Point: at(3000, -2000), Units: []region.ID{a.units[2], a.units[2]}})
	a.untilIdle()
	wantNear(t, "a unit on its own", a.positions()[2], at(3000, -2000), 1)
}

func TestAFormationFitsAtEdgesAndObstacles(t *testing.T) {
	cfg := withUnits()
	cfg.Obstacles = []game.Obstacle{{X: 10000, Y: 10000, Radius: 400}}
	w := newWorld(t, cfg)
	a := w.army("ann", at(11000, 11000))
	a.order(game.Order{Type: game.Move, Point: at(11999, 11999)})
	a.untilIdle()
	a.wantFormation(at(11850, 11850))

	a.order(game.Order{Type: game.Move, Point: at(10000, 10000)})
	a.untilIdle()
	for _, pos := range a.positions() {
		wantNear(t, "a unit sent into a rock", pos, at(10000, 10000), 400+game.BodyRadius+25)
	}
}

func TestOrdersQueueOrReplace(t *testing.T) {
	w := newWorld(t, withUnits())
	a := w.army("ann", at(-500, -500))
	a.order(game.Order{Type: game.Move, Point: at(-9000, -500)})
	a.order(game.Order{Type: game.Move, Point: at(500, -500)})
	a.order(game.Order{Type: game.Move, Point: at(500, 500), Queue: true})
	w.Until(200, func() bool { return len(w.queue(a.units[0])) == 1 })
	wantNear(t, "the first stop", a.positions()[0], at(500, -500), 151)
	a.untilIdle()
	a.wantFormation(at(500, 500))

	for range game.QueueSize {
		a.order(game.Order{Type: game.Move, Point: at(9000, 500), Queue: true})
	}
	a.order(game.Order{Type: game.Hold, Queue: true}, thrice(game.ErrQueueFull)...)
	a.order(game.Order{Type: game.Stop})
	stopped := a.positions()
	wantAll(t, "the queue after STOP", w.queue(a.units[0]))
	w.Step(10)
	want(t, "they stay", slices.Equal(a.positions(), stopped), true)
}

func TestAnOrderThatIsOvertakenKeepsItsTurn(t *testing.T) {
	for _, queue := range []bool{false, true} {
		w := newWorld(t, withUnits())
		a := w.army("ann", at(-1500, 0))
		unit := []region.ID{a.units[0]}
		a.order(game.Order{Type: game.Move, Units: unit, Point: at(1550, 0)})
		w.Until(200, func() bool { return len(w.queue(unit[0])) == 0 })

		// The first order takes the far path. Then the unit is within reach.
		a.Send(game.InputOrder, game.Order{Type: game.Move, Units: unit, Point: at(1500, 2000)})
		regiontest.As(w.World, a.ID, func(c *region.Ctx, _ *game.Player) { c.Pos.X += 99 })
		w.Step(1)
		a.Send(game.InputOrder, game.Order{Type: game.Hold, Units: unit, Queue: queue})
		w.Step(2)
		want(t, "the first to arrive", w.queue(unit[0])[0].Type, game.Hold)
		w.Step(150)
		want(t, "the last action", w.queue(unit[0])[0].Type, game.Hold)
		want(t, "it has moved", w.unit(unit[0]).Pos.Y > 1999, queue)
	}
}

func TestHoldFightsWithoutMoving(t *testing.T) {
	w := newWorld(t, withUnits())
	a := w.army("ann", at(-400, 0))
	near, far := w.addMonster(imp, at(200, 0)), w.addMonster(imp, at(500, 0))
	a.order(game.Order{Type: game.Stop})
	before := a.positions()
	w.Step(60)
	want(t, "health before HOLD", w.monster(near).State.Health, 40)

	a.order(game.Order{Type: game.Hold})
	w.Until(300, func() bool { return len(w.monsters()) == 1 })
	w.Step(60)
	want(t, "health out of range", w.monster(far).State.Health, 40)
	want(t, "they stay", slices.Equal(a.positions(), before), true)
	want(t, "the archer's attacks", len(told[game.Attack](w, a.Player, game.NoticeAttack, a.units[2])), 5)

	a.order(game.Order{Type: game.Move, Point: at(-900, 0), Queue: true})
	a.untilIdle()
	a.wantFormation(at(-900, 0))
}

func TestFollowKeepsAroundItsTarget(t *testing.T) {
	w := newWorld(t, withUnits())
	a, bob := w.army("ann", at(-1500, 500)), w.join("bob", at(-600, 500))
	a.order(game.Order{Type: game.Follow, Target: bob.ID})
	bob.Hold(game.InputControl, east)
	w.Step(150)
	bob.Release()
	w.Step(60)
	a.wantFormation(w.player(bob).Pos)

	bob.Send(game.InputTeleport, game.Teleport{To: at(2000, -500)})
	w.Step(90)
	a.wantFormation(at(2000, -500))
	a.order(game.Order{Type: game.Stop, Queue: true})
	a.untilIdle()
}

func TestAttackTargetChasesAndKills(t *testing.T) {
	w := newWorld(t, withUnits())
	a, bystander, monster := w.army("ann", at(-1000, 0)), w.addMonster(wolf, at(0, 100)), w.addMonster(wolf, at(1000, 0))
	w.Step(1)
	a.order(game.Order{Type: game.AttackTarget, Target: monster})
	a.untilIdle()
	want(t, "monsters left", len(w.monsters()), 1)
	want(t, "the bystander's health", w.monster(bystander).State.Health, 60)

	b := w.army("bob", at(1500, -500))
	a.order(game.Order{Type: game.AttackTarget, Target: b.ID})
	a.untilIdle()
	want(t, "the other player", w.player(b.Player).State.Stance, game.Dead)
}

func TestAttackMoveFightsOnTheWay(t *testing.T) {
	w := newWorld(t, withUnits())
	a := w.army("ann", at(-2000, 0))
	w.addMonster(wolf, at(100, 400))
	aside := w.addMonster(wolf, at(100, -1500))
	a.order(game.Order{Type: game.AttackMove, Point: at(2000, 0)})
	a.untilIdle()
	a.wantFormation(at(2000, 0))
	want(t, "monsters left", len(w.monsters()), 1)
	want(t, "health off the way", w.monster(aside).State.Health, 60)
}

func TestAbilities(t *testing.T) {
	const volley, mend = 0, 1
	w := newWorld(t, withUnits())
	a := w.army("ann", at(-300, 0))
	first, second, outside := w.addMonster(wolf, at(500, 0)), w.addMonster(wolf, at(500, -200)), w.addMonster(wolf, at(500, 300))
	w.Step(1)
	a.order(game.Order{Type: game.Ability, ActiveKind: archer, Ability: volley, Point: at(1000, 0)}, game.ErrOutOfRange)
	want(t, "the action after a refusal", w.queue(a.units[2])[0].Type, game.Follow)

	cast := game.Order{Type: game.Ability, ActiveKind: archer, Ability: volley, Target: first}
	a.order(cast)
	for id, health := range map[region.ID]int16{first: 40, second: 40, outside: 60} {
		want(t, "health after a volley", w.monster(id).State.Health, health)
	}
	want(t, "casts seen", slices.Equal(told[game.Cast](w, a.Player, game.NoticeCast, 0), []game.Cast{{Point: at(500, 0)}}), true)
	want(t, "a guard's action", w.queue(a.units[0])[0].Type, game.Follow)
	a.order(cast, game.ErrCooldown)
	cast.Queue = true
	a.order(cast, game.ErrCooldown)

	w.edit(a.Player, func(p *game.Player) { p.Health = 90 })
	for _, id := range a.units[1:3] {
		regiontest.As(w.World, id, func(_ *region.Ctx, u *game.Unit) { u.Health = 10 })
	}
	a.order(game.Order{Type: game.Ability, ActiveKind: archer, Ability: mend, Target: a.ID})
	a.order(game.Order{Type: game.Ability, ActiveKind: guard, Target: a.ID})
	want(t, "health of the player, a guard and the archer",
		[3]int16{w.player(a.Player).State.Health, w.unit(a.units[1]).State.Health, w.unit(a.units[2]).State.Health}, [3]int16{100, 40, 40})

	w.Step(ticks(w.cfg.Units[archer].Abilities[volley].Cooldown))
	a.order(cast)
	want(t, "health after the cooldown", w.monster(first).State.Health, 20)
}

func TestEachOfManyAbilitiesHasItsOwnCooldown(t *testing.T) {
	cfg := withUnits()
	cfg.Units[archer].Abilities = slices.Repeat(cfg.Units[archer].Abilities[:1], 5)
	w := newWorld(t, cfg)
	a := w.army("ann", at(-300, 0))
	for _, ability := range []uint8{4, 0, 2} {
		cast := game.Order{Type: game.Ability, ActiveKind: archer, Ability: ability}
		a.order(cast)
		a.order(cast, game.ErrCooldown)
	}
}

func TestOrderRefusals(t *testing.T) {
	w := newWorld(t, withUnits())
	a, b := w.army("ann", at(-500, 0)), w.army("bob", at(500, 0))
	distant := w.addMonster(wolf, at(9000, 0))
	before, queue := w.unit(a.units[0]).State, w.queue(a.units[0])
	a.order(game.Order{}, game.ErrUnknownOrder)
	a.order(game.Order{Type: game.Ability + 1}, game.ErrUnknownOrder)
	a.order(game.Order{Type: game.Stop, Units: []region.ID{a.units[0], b.units[0]}}, game.ErrNotYourUnit)
	a.order(game.Order{Type: game.Move, Point: at(1e12, 0)}, game.ErrOutsideWorld)
	a.order(game.Order{Type: game.Move, Point: at(11900, 0)}, thrice(game.ErrOutOfRange)...)
	a.order(game.Order{Type: game.Follow}, thrice(game.ErrNoTarget)...)
	a.order(game.Order{Type: game.AttackTarget, Target: distant}, thrice(game.ErrNoTarget)...)
	a.order(game.Order{Type: game.AttackTarget, Target: a.ID}, thrice(game.ErrOwnSide)...)
	a.order(game.Order{Type: game.Ability, ActiveKind: 2}, game.ErrNoAbility)
	a.order(game.Order{Type: game.Ability, ActiveKind: guard, Ability: 1}, game.ErrNoAbility)
	a.order(game.Order{Type: game.Ability, ActiveKind: archer, Units: []region.ID{a.units[0]}}, game.ErrNoUnits)
	w.refused(a.Player, game.InputOrder, game.Order{Type: game.Stop}, game.ErrNoUnits)
	want(t, "a unit after all that", w.unit(a.units[0]).State, before)
	wantAll(t, "its queue", w.queue(a.units[0]), queue...)
	want(t, "the other player's unit", w.queue(b.units[0])[0].Type, game.Follow)

	a.Send(game.InputOrder, game.Order{Type: game.Follow, Target: a.units[1], Units: a.units})
	w.Step(3)
	want(t, "the unit that refuses", told[game.Refusal](w, a.Player, game.NoticeRefused, 0)[0].Unit, a.units[1])
	w.wantRefusals(a.Player, game.InputOrder, game.ErrNoTarget)
}

func TestOrdersHaveACooldown(t *testing.T) {
	cfg := withUnits()
	cfg.Orders.Burst = 2
	w := newWorld(t, cfg)
	a := w.army("ann", at(0, 0))
	for range 2 {
		a.Send(game.InputOrder, game.Order{Type: game.Hold, Units: a.units})
	}
	a.order(game.Order{Type: game.Stop}, game.ErrCooldown)
	want(t, "the action", w.queue(a.units[0])[0].Type, game.Hold)
	a.order(game.Order{Type: game.Stop})
}

func TestADeadUnitGetsUpAndGoesOn(t *testing.T) {
	cfg := withUnits()
	cfg.Combat.Damage = 1000
	w := newWorld(t, cfg)
	a, bob := w.army("ann", at(-200, 0)), w.join("bob", at(150, 0))
	w.swing(a.Player, math.Pi*2/3)
	want(t, "health of the player's own unit", w.unit(a.units[1]).State.Health, 120)

	regiontest.As(w.World, bob.ID, func(c *region.Ctx, _ *game.Player) { c.Pos.X += 70 })
	w.swing(bob, math.Pi)
	fell := w.unit(a.units[0])
	want(t, "health", fell.State.Health, 0)
	a.order(game.Order{Type: game.Ability, Units: []region.ID{fell.ID}}, game.ErrUnitDead)
	a.order(game.Order{Type: game.Move, Point: at(-1000, 0)})
	want(t, "where it lies", w.unit(fell.ID).Pos, fell.Pos)
	a.untilIdle()
	a.wantFormation(at(-1000, 0))
	want(t, "health", w.unit(fell.ID).State.Health, 120)
}

func TestUnitsLeaveWithTheirPlayer(t *testing.T) {
	w := newWorld(t, withUnits())
	a := w.army("ann", at(-3000, 0))
	a.order(game.Order{Type: game.Move, Point: at(5000, 0), Units: a.units[:2]})
	w.Step(250)

	// She logs in again at once, with two units far away and an order on its way to them.
	a.Send(game.InputOrder, game.Order{Type: game.Hold, Units: a.units})
	w.Step(1)
	p := w.Join("ann")
	for range 3 * farTicks {
		w.Step(1)
		want(t, "units", len(w.units()), 3)
	}
	for _, unit := range w.units() {
		want(t, "an old unit", slices.Contains(a.units, unit.ID), false)
	}

	p.Send(game.InputTeleport, game.Teleport{To: at(9000, 9000)})
	w.Step(2)
	p.Leave()
	w.Step(3 * farTicks)
	want(t, "units after a logout in mid-teleport", len(w.units()), 0)

	w.Join("bob").Leave()
	w.Step(3 * farTicks)
	want(t, "units after the shortest visit", len(w.units()), 0)
}
