package game

import (
	"time"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

// The notices of a fight. Each comes from the entity that it is about.
type (
	// Attack tells that an attack has begun. A player's has no Target: it goes where they face.
	Attack struct{ Target region.ID }
	// Hurt tells of lost health. By is the last attacker, if a monster had several on one tick.
	Hurt struct {
		By     region.ID
		Damage int16
	}
	// Died tells of a death.
	Died struct{ Killer region.ID }
)

// The events that change another entity's health.
type (
	hit  struct{ Damage int16 }
	heal struct{ Amount int16 }
)

// engagement is how long after their last attack a player still counts as an attacker.
const engagement = 3 * time.Second

func (g *game) setStance(c *region.Ctx, p *Player, stance Stance, lasts time.Duration) {
	p.Stance = stance
	p.StanceEnds.Start(c, g.ticks(lasts))
}

func (g *game) endStance(c *region.Ctx, p *Player) {
	switch p.Stance {
	case Swinging:
		g.landSwing(c, p)
		g.setStance(c, p, Recovering, g.Combat.Recovery)
	case Recovering:
		g.setStance(c, p, Ready, engagement)
	case Ready:
		c.Engage(0)
	case Dead:
		p.Stance, p.Health = Ready, g.Combat.Health
		c.Teleport(g.spotNear(c.Rand(), c.Pos, g.Combat.RespawnRadius))
	}
}

func (g *game) startSwing(c *region.Ctx, p *Player) {
	g.setStance(c, p, Swinging, g.Combat.Delay)
	if g.Combat.Rewind {
		p.Lag = uint8(c.Lag())
	}
	g.notices.attack.Multicast(c, Attack{})
}

// landSwing hits all who are in front of the player, as they stood on the player's screen.
func (g *game) landSwing(c *region.Ctx, p *Player) {
	blade := region.Capsule{
		From:   c.Pos,
		To:     c.Pos.Add(geom.Heading(c.Yaw).Scale(g.Combat.Range)),
		Radius: g.Combat.Radius,
		Rewind: int(p.Lag),
	}
	for _, target := range c.Sweep(blade, g.monsters, g.players, g.units) {
		if g.isEnemy(c, target) && g.walker.Terrain.Sees(c.Pos, target.Pos) {
			g.strike(c, target, g.Combat.Damage)
		}
	}
}

// strike hurts a target, and makes sure that its player, if any, sees who did it.
func (g *game) strike(c *region.Ctx, target region.Other, damage int16) {
	g.events.hit.Send(c, target.ID, hit{Damage: damage})
	if target.Owner != 0 {
		c.Engage(target.Owner)
	}
}

// isEnemy reports whether other is alive and on another side. Each player is a side with their
// units, and the monsters, whom nobody owns, are one too.
func (g *game) isEnemy(c *region.Ctx, other region.Other) bool {
	if other.Owner == c.Owner() {
		return false
	}
	if p, ok := g.players.Read(other); ok {
		return p.Health > 0
	}
	if u, ok := g.units.Read(other); ok {
		return u.Health > 0
	}
	return other.Is(g.monsters) // a dead one is gone
}

func (g *game) hitPlayer(c *region.Ctx, p *Player, attacker region.ID, h hit) {
	if g.wound(c, &p.Health, attacker, h) {
		g.killPlayer(c, p)
	}
}

func (g *game) killPlayer(c *region.Ctx, p *Player) {
	g.setStance(c, p, Dead, g.Combat.Respawn)
	c.Vel = region.Vec3{}
	c.Engage(0)
}

// wound applies a hit to a player or unit and tells their observers. It reports whether it killed.
func (g *game) wound(c *region.Ctx, health *int16, attacker region.ID, h hit) (killed bool) {
	damage := min(h.Damage, *health)
	if damage <= 0 {
		return false
	}
	*health -= damage
	g.notices.hurt.Multicast(c, Hurt{By: attacker, Damage: damage})
	if *health == 0 {
		g.notices.died.Multicast(c, Died{Killer: attacker})
	}
	return *health == 0
}

func (g *game) healPlayer(_ *region.Ctx, p *Player, _ region.ID, h heal) {
	h.apply(&p.Health, g.Combat.Health)
}

// apply restores health, but raises nobody from the dead.
func (h heal) apply(health *int16, full int16) {
	if *health > 0 {
		*health += min(h.Amount, full-*health)
	}
}
