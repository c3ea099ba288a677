package game

import (
	"slices"

	"github.com/worldmesh/worldmesh/region"
)

const (
	// MaxUnits is how many units a player can have, which is as many as fit on a formation's ring.
	MaxUnits = 6
	// QueueSize is how many actions a unit can hold, the current one included.
	QueueSize = 6
)

// Squad is the component that names a player's units, in the order of Config.Units.
type Squad struct {
	Units []region.ID `mesh:"owner"`
}

// Unit is the state of a unit. With its Actions it holds all that it needs to carry out its orders,
// so it works the same wherever its player and the rest of its group are.
type Unit struct {
	// Type is an index into Config.Units.
	Type   uint8 `mesh:"all,list=units"`
	Health int16 `mesh:"all"`
	// ReplacedAt is the number of the last order that replaced the queue.
	ReplacedAt uint32

	Fight   Fight
	Route   region.Route
	Revives region.Timer
}

// Actions is the component that holds what a unit is to do.
type Actions struct {
	// Queue starts with the current action.
	Queue []Action `mesh:"owner,step=1"`
	// Cooldowns has each ability that the unit has used, by its index.
	Cooldowns region.Map[uint8, region.Timer]
}

// dismiss is the event that removes a unit whose player has left.
type dismiss struct{}

// recruitUnits gives a player their units, which start out following them.
func (g *game) recruitUnits(c *region.Ctx) {
	count := 0
	for _, t := range g.Units {
		count += t.Count
	}
	for slot := range count {
		u := Unit{Type: g.unitTypeIn(slot)}
		t := &g.Units[u.Type]
		u.Health = t.Health
		id := g.units.SpawnFor(c, c.ID(), region.Body{Pos: c.Pos}, u)
		follow := Action{Type: Follow, Target: c.ID(), Place: uint8(slot), Places: uint8(count), Pace: t.Speed}
		g.actions.Init(c, id, Actions{Queue: []Action{follow}})
		squad := g.squads.Edit(c)
		squad.Units = append(squad.Units, id)
	}
}

// unitTypeIn returns the type of the unit at an index of Squad.Units.
func (g *game) unitTypeIn(slot int) uint8 {
	kind := 0
	for ; slot >= g.Units[kind].Count; kind++ {
		slot -= g.Units[kind].Count
	}
	return uint8(kind)
}

// dismissUnits cannot miss: a unit never teleports, and despawns for no other reason. It names
// the units by id, so it cannot strike those of the player's next login either.
func (g *game) dismissUnits(c *region.Ctx) {
	for _, id := range g.squads.Get(c).Units {
		g.events.dismiss.Send(c, id, dismiss{})
	}
}

// moveUnit is a unit's part in the phase "player movement".
func (g *game) moveUnit(c *region.Ctx, u *Unit) {
	if queue := g.actions.Get(c).Queue; u.Health > 0 && len(queue) > 0 && g.carryOut(c, u, &queue[0], len(queue) > 1) {
		g.finishAction(c, u)
	}
}

// carryOut does one tick of the current action, and reports whether it is finished.
func (g *game) carryOut(c *region.Ctx, u *Unit, a *Action, anotherWaits bool) (finished bool) {
	t := &g.Units[u.Type].Fighter
	switch a.Type {
	case Move:
		return g.walkTo(c, &u.Route, g.destination(a), a.Pace)
	case Hold:
		g.watchForMonsters(c, u, t.Range)
		return anotherWaits
	case Stop:
		return true
	case Follow:
		// A leader who is missing may only be teleporting, so the unit waits.
		leader, found := c.Find(a.Target)
		caughtUp := !found || g.walkTo(c, &u.Route, leader.Pos.Add(g.offset(a)), a.Pace) || c.Pos.Dist(leader.Pos) < 2*g.Orders.Spacing
		return caughtUp && anotherWaits
	case AttackTarget:
		target, ok := g.findEnemy(c, a.Target)
		if ok {
			u.Fight.aim(c, target)
			g.closeIn(c, &u.Route, target, g.offset(a), t)
		}
		return !ok
	case AttackMove:
		if target, ok := g.watchForMonsters(c, u, t.Sight); ok {
			g.closeIn(c, &u.Route, target, g.offset(a), t)
			return false
		}
		return g.walkTo(c, &u.Route, g.destination(a), a.Pace)
	case Ability: // cast in the next phase
	}
	return false
}

// watchForMonsters keeps the unit aimed at a monster within radius, if there is one.
func (g *game) watchForMonsters(c *region.Ctx, u *Unit, radius float64) (region.Other, bool) {
	g.lookOut(c, &u.Fight, radius, g.monsters)
	target, ok := g.findEnemy(c, u.Fight.Target)
	if ok = ok && c.Pos.Dist(target.Pos) <= radius; !ok {
		u.Fight.end(c)
	}
	return target, ok
}

func (g *game) finishAction(c *region.Ctx, u *Unit) {
	actions := g.actions.Edit(c)
	actions.Queue = slices.Delete(actions.Queue, 0, 1)
	u.Fight.end(c)
	c.Engage(0)
}

// actUnit is a unit's part in the phase "player combat".
func (g *game) actUnit(c *region.Ctx, u *Unit) {
	t, queue := &g.Units[u.Type], g.actions.Get(c).Queue
	switch {
	case u.Revives.Fired(c):
		u.Health = t.Health
	case u.Health == 0:
	case len(queue) > 0 && queue[0].Type == Ability:
		action := queue[0]
		g.finishAction(c, u)
		g.answer(c, InputOrder, g.cast(c, u, &action))
	case g.attack(c, &u.Fight, &t.Fighter):
		g.notices.attack.Multicast(c, Attack{Target: u.Fight.Target})
	}
}

// hitUnit leaves a dead unit where it fell. It keeps its id and its queue, and gets up later.
func (g *game) hitUnit(c *region.Ctx, u *Unit, attacker region.ID, h hit) {
	if g.wound(c, &u.Health, attacker, h) {
		u.Fight.end(c)
		u.Revives.Start(c, g.ticks(g.Combat.Respawn))
	}
}

func (g *game) healUnit(_ *region.Ctx, u *Unit, _ region.ID, h heal) {
	h.apply(&u.Health, g.Units[u.Type].Health)
}
