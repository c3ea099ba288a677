package game

import "github.com/worldmesh/worldmesh/region"

// Player is the state of an avatar. It is compared and ghosted on every tick, so it is small,
// and what a walking player needs comes first. The rest is in the components Bag and Squad.
type Player struct {
	Stance Stance `mesh:"all"`
	// Silence counts the ticks without a control, while the player has speed.
	Silence uint8
	Health  int16 `mesh:"all,saved"`
	// Lag is how many ticks the player's screen was behind when their attack began.
	Lag uint8
	// StanceEnds runs in every stance. In Ready, it ends the fight.
	StanceEnds region.Timer

	TeleportCooldown region.Timer `mesh:"saved"`
	OrderCooldown    region.Timer
	OrdersGiven      uint32

	// Name has room for the longest that a login allows, and is short enough to go inside snapshots.
	Name string `mesh:"all,max=64"`
}

// Stance is what a player is doing, besides walking.
type Stance uint8

// The stances.
const (
	Ready Stance = iota
	Swinging
	Recovering
	Dead
)

func (g *game) join(c *region.Ctx, p *Player, login region.Login) {
	p.Name = login.Name
	switch {
	case login.New || p.Health > g.Combat.Health:
		p.Health = g.Combat.Health
	case p.Health <= 0:
		g.killPlayer(c, p)
	}
	g.recruitUnits(c)
}

func (g *game) leave(c *region.Ctx, _ *Player) { g.dismissUnits(c) }

// maxSilence is how many ticks a player keeps their speed while controls are late.
const maxSilence = 15

// movePlayer is a player's part in the phase "player movement".
func (g *game) movePlayer(c *region.Ctx, p *Player) {
	silent := true
	for control := range g.inputs.control.Received(c) {
		if silent = false; p.Stance != Dead {
			g.walker.advance(c.Body, control)
		}
	}
	switch {
	case !silent || c.Vel == region.Vec3{}:
		p.Silence = 0
	case p.Silence < maxSilence:
		p.Silence++
	default:
		c.Vel = region.Vec3{}
	}
	for request := range g.inputs.teleport.Received(c) {
		g.answer(c, InputTeleport, g.teleport(c, p, request))
	}
}

// actPlayer is a player's part in the phase "player combat".
func (g *game) actPlayer(c *region.Ctx, p *Player) {
	if p.StanceEnds.Fired(c) {
		g.endStance(c, p)
	}
	for control := range g.inputs.control.Received(c) {
		if control.Attack && p.Stance == Ready {
			g.startSwing(c, p)
		}
	}
	for request := range g.inputs.pickUp.Received(c) {
		g.answer(c, InputPickUp, g.pickUp(c, p, request))
	}
	for request := range g.inputs.drop.Received(c) {
		g.answer(c, InputDrop, g.drop(c, p, request))
	}
	for request := range g.inputs.give.Received(c) {
		g.answer(c, InputGive, g.give(c, p, request))
	}
	for order := range g.inputs.order.Received(c) {
		g.answer(c, InputOrder, g.giveOrder(c, p, order))
	}
}

// Teleport is the input that asks to be somewhere else.
type Teleport struct{ To region.Vec3 }

func (g *game) teleport(c *region.Ctx, p *Player, request Teleport) error {
	to := g.onGround(request.To)
	switch {
	case !g.Teleport.Allowed:
		return ErrNoTeleports
	case p.Stance == Dead:
		return ErrDead
	case p.TeleportCooldown.Remaining(c) > 0:
		return ErrCooldown
	case g.Teleport.Range > 0 && c.Pos.Dist(to) > g.Teleport.Range:
		return ErrOutOfRange
	}
	if err := g.checkSpot(to); err != nil {
		return err
	}
	if p.Stance == Swinging {
		g.setStance(c, p, Recovering, g.Combat.Recovery) // or the blow would land at the far end
	}
	p.TeleportCooldown.Start(c, g.ticks(g.Teleport.Cooldown))
	c.Vel = region.Vec3{}
	c.Teleport(to)
	return nil
}
