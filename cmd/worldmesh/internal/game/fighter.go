package game

import "github.com/worldmesh/worldmesh/region"

// Fight is a monster's or unit's quarrel with one target.
type Fight struct {
	Target region.ID
	// Lands runs while an attack is pending, and Cooldown until the next may start.
	Lands, Cooldown region.Timer
}

// aim turns to another target, or with the zero Other to none. A pending attack is lost.
func (f *Fight) aim(c *region.Ctx, target region.Other) {
	if f.Target != target.ID {
		f.Target = target.ID
		f.Lands.Stop()
		c.Engage(target.Owner)
	}
}

func (f *Fight) end(c *region.Ctx) { f.aim(c, region.Other{}) }

// findEnemy returns the entity with that id, if it is within reach, alive and on another side.
func (g *game) findEnemy(c *region.Ctx, id region.ID) (region.Other, bool) {
	if id == 0 {
		return region.Other{}, false
	}
	other, ok := c.Find(id)
	return other, ok && g.isEnemy(c, other)
}

// lookEvery is how many ticks lie between a fighter's looks for an enemy.
const lookEvery = 8

// lookOut aims at the nearest enemy in sight. A query costs far more than the rest of an idle
// tick, so each fighter makes one only now and then, on ticks that its id decides.
func (g *game) lookOut(c *region.Ctx, f *Fight, radius float64, kinds ...region.AnyKind) {
	if f.Target != 0 || (uint64(c.Tick())+uint64(c.ID()))%lookEvery != 0 {
		return
	}
	inSight := func(other region.Other) bool { return g.isEnemy(c, other) && g.walker.Terrain.Sees(c.Pos, other.Pos) }
	if enemy, ok := c.Nearest(c.Pos, radius, inSight, kinds...); ok {
		f.aim(c, enemy)
	}
}

// attack lands the pending attack when it is due, and reports whether it has started another.
func (g *game) attack(c *region.Ctx, f *Fight, t *Fighter) (started bool) {
	target, ok := g.findEnemy(c, f.Target)
	if !ok {
		return false
	}
	if f.Lands.Fired(c) && (t.Ranged || c.Pos.Dist(target.Pos) <= t.Range) && g.walker.Terrain.Sees(c.Pos, target.Pos) {
		g.strike(c, target, t.Damage)
	}
	if f.Lands.Started() || f.Cooldown.Remaining(c) > 0 || !g.canAttack(c, target, t.Range) {
		return false
	}
	f.Lands.Start(c, g.ticks(t.Delay))
	f.Cooldown.Start(c, g.ticks(t.Cooldown))
	c.Yaw = target.Pos.Sub(c.Pos).Yaw()
	return true
}

func (g *game) canAttack(c *region.Ctx, target region.Other, within float64) bool {
	return c.Pos.Dist(target.Pos) <= within && g.walker.Terrain.Sees(c.Pos, target.Pos)
}

// closeIn walks until the target is well within range, so that a step back does not save it.
// It heads for the given side of the target, by which a group surrounds it.
func (g *game) closeIn(c *region.Ctx, route *region.Route, target region.Other, side region.Vec3, t *Fighter) {
	if near := t.Range * 0.7; !g.canAttack(c, target, near) {
		goal := target.Pos.Add(side.Limit(near * 0.9))
		if !g.walker.Terrain.Sees(goal, target.Pos) {
			goal = target.Pos
		}
		g.walkTo(c, route, goal, t.Speed)
	}
}

// walkTo takes one step towards a goal, round obstacles, and reports whether it is as near as it can get.
func (g *game) walkTo(c *region.Ctx, route *region.Route, goal region.Vec3, speed float64) (arrived bool) {
	if goal = g.world.Bounds.Clamp(goal); goal.Dist(c.Pos) < 1 {
		return true
	}
	turn, stuck := route.Next(c, goal, BodyRadius)
	way := turn.Sub(c.Pos)
	next := c.Pos.Add(way.Limit(speed * g.walker.TickSeconds))
	if hit, blocked := c.Terrain().Cast(c.Pos, next, BodyRadius); blocked {
		if stuck || turn == goal && hit.Obstacle.Distance(goal) < BodyRadius+1 {
			return true
		}
		next = g.walker.slide(c.Pos, next)
	}
	c.Pos, c.Yaw = next, way.Yaw()
	return false
}
