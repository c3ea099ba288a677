package game

import "github.com/worldmesh/worldmesh/region"

// Cast is the notice that a unit has used an ability.
type Cast struct {
	Ability uint8
	Point   region.Vec3 `mesh:"step=1"`
}

// aimAbility returns where an ability would strike now, or why it cannot. It is aimed at the
// action's target, or without one at its point.
func (g *game) aimAbility(c *region.Ctx, u *Unit, a *Action) (region.Vec3, error) {
	point := a.Point
	if a.Target != 0 {
		target, found := c.Find(a.Target)
		if !found {
			return point, ErrNoTarget
		}
		point = target.Pos
	}
	cooldown, _ := g.actions.Get(c).Cooldowns.Get(a.Ability)
	switch {
	case u.Health == 0:
		return point, ErrUnitDead
	case cooldown.Remaining(c) > 0:
		return point, ErrCooldown
	case c.Pos.Dist(point) > g.Units[u.Type].Abilities[a.Ability].Range:
		return point, ErrOutOfRange
	}
	return point, nil
}

func (g *game) cast(c *region.Ctx, u *Unit, a *Action) error {
	point, err := g.aimAbility(c, u, a)
	if err != nil {
		return err
	}
	t := &g.Units[u.Type]
	ability := &t.Abilities[a.Ability]
	var cooldown region.Timer
	cooldown.Start(c, g.ticks(ability.Cooldown))
	g.actions.Edit(c).Cooldowns.Set(a.Ability, cooldown)
	g.notices.cast.Multicast(c, Cast{Ability: a.Ability, Point: point})

	healing := heal{Amount: ability.Amount}
	if ability.Heals && c.Pos.Dist(point) <= ability.Radius {
		healing.apply(&u.Health, t.Health) // a query leaves out the one who asks
	}
	for _, other := range c.Within(point, ability.Radius, g.monsters, g.players, g.units) {
		switch {
		case ability.Heals && other.Owner == c.Owner():
			g.events.heal.Send(c, other.ID, healing)
		case !ability.Heals && g.isEnemy(c, other):
			g.strike(c, other, ability.Amount)
		}
	}
	return nil
}
