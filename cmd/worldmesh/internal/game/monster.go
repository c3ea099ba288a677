package game

import (
	"math"
	"time"

	"github.com/worldmesh/worldmesh/region"
)

// Monster is the state of a monster.
type Monster struct {
	// Type is an index into Config.Monsters.
	Type   uint8        `mesh:"all,list=monsters"`
	State  MonsterState `mesh:"all"`
	Health int16        `mesh:"all"`

	// Attacked and Hurt are this tick's news, which the last phase passes on.
	Attacked bool
	Hurt     Hurt

	Fight Fight
	Route region.Route
	Home  region.Vec3
	// Lost runs while the monster returns.
	Lost region.Timer
}

// MonsterState is what a monster is doing.
type MonsterState uint8

// The states.
const (
	Idle MonsterState = iota
	Chasing
	Attacking
	Returning
)

// Grave is the state of a hidden entity that waits at a dead monster's home to replace it.
type Grave struct {
	Type    uint8 `mesh:"list=monsters"`
	Respawn region.Timer
}

// longestReturn is how long a monster tries to walk home before it teleports there.
const longestReturn = 30 * time.Second

func (g *game) spawnMonster(c *region.Ctx, monsterType uint8, home region.Vec3) {
	body := region.Body{Pos: home, Yaw: math.Pi * (2*c.Rand().Float64() - 1)}
	g.monsters.Spawn(c, body, Monster{Type: monsterType, Health: g.Monsters[monsterType].Health, Home: home})
}

func (g *game) hitMonster(c *region.Ctx, m *Monster, attacker region.ID, h hit) {
	if m.Health == 0 {
		return
	}
	damage := min(h.Damage, m.Health)
	m.Health -= damage
	m.Hurt = Hurt{By: attacker, Damage: m.Hurt.Damage + damage}
	if enemy, ok := g.findEnemy(c, attacker); ok && m.State == Idle {
		m.Fight.aim(c, enemy)
	}
}

// attackWithMonster is the phase "monster combat".
func (g *game) attackWithMonster(c *region.Ctx, m *Monster) {
	if m.Fight.Target != 0 && m.Health > 0 {
		m.Attacked = g.attack(c, &m.Fight, &g.Monsters[m.Type].Fighter)
	}
}

// moveMonster is a monster's part in the phase "monster simulation".
func (g *game) moveMonster(c *region.Ctx, m *Monster) {
	if m.Health == 0 {
		return
	}
	t := &g.Monsters[m.Type]
	switch m.State {
	case Idle:
		if g.lookOut(c, &m.Fight, t.Sight, g.players, g.units); m.Fight.Target != 0 {
			m.State = Chasing
		}
	case Chasing, Attacking:
		m.State = g.pursue(c, m, t)
	case Returning:
		if m.Lost.Fired(c) {
			c.Teleport(m.Home)
		} else if g.walkTo(c, &m.Route, m.Home, t.Speed) && c.Pos.Dist(m.Home) < 2*BodyRadius {
			m.State, m.Health = Idle, t.Health
			m.Lost.Stop()
		}
	}
}

// pursue goes after the monster's target, and returns its next state.
func (g *game) pursue(c *region.Ctx, m *Monster, t *MonsterType) MonsterState {
	target, ok := g.findEnemy(c, m.Fight.Target)
	if !ok || c.Pos.Dist(m.Home) > t.Leash {
		m.Fight.end(c)
		m.Lost.Start(c, g.ticks(longestReturn))
		return Returning
	}
	// Each comes from the side of its own home, so that a pack does not merge into one dot.
	g.closeIn(c, &m.Route, target, m.Home.Sub(target.Pos), &t.Fighter)
	if m.Fight.Lands.Started() || g.canAttack(c, target, t.Range) {
		return Attacking
	}
	return Chasing
}

// reportMonster is the phase "monster notifications". A dead monster stays until here, so that
// its observers hear of the blow that killed it.
func (g *game) reportMonster(c *region.Ctx, m *Monster) {
	if m.Attacked {
		g.notices.attack.Multicast(c, Attack{Target: m.Fight.Target})
		m.Attacked = false
	}
	if m.Hurt.By == 0 {
		return
	}
	g.notices.hurt.Multicast(c, m.Hurt)
	if m.Health == 0 {
		g.notices.died.Multicast(c, Died{Killer: m.Hurt.By})
		g.buryMonster(c, m)
	}
	m.Hurt = Hurt{}
}

// restMonster lets an idle monster sleep until it is hit, or a player or a unit is close enough to be seen.
func (g *game) restMonster(c *region.Ctx, m *Monster) {
	if m.State == Idle {
		c.Sleep(g.Monsters[m.Type].Sight)
	}
}

func (g *game) buryMonster(c *region.Ctx, m *Monster) {
	g.putDown(c, newSerial(c))
	grave := Grave{Type: m.Type}
	grave.Respawn.Start(c, g.ticks(g.Monsters[m.Type].Respawn))
	g.graves.Spawn(c, region.Body{Pos: m.Home}, grave)
	c.Despawn()
}

// respawnMonster is a grave's part in the phase "monster simulation".
func (g *game) respawnMonster(c *region.Ctx, grave *Grave) {
	if grave.Respawn.Fired(c) {
		g.spawnMonster(c, grave.Type, c.Pos)
		c.Despawn()
	}
	c.Sleep(0)
}
