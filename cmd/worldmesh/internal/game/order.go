package game

import (
	"cmp"
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Order is the input by which a player commands units. It does not name the player: an input
// reaches only the avatar of the connection that sent it.
type Order struct {
	Type OrderType
	// Units are the selected units. Repeats are ignored.
	Units  []region.ID `mesh:"max=64"`
	Target region.ID
	Point  region.Vec3
	// Queue puts the order after those that the units have. Otherwise it replaces them.
	Queue bool
	// Ability is an index into the abilities of ActiveKind, which is one into Config.Units.
	// Selected units of other kinds take no part in an ability.
	Ability, ActiveKind uint8
}

// OrderType is what an order asks for.
type OrderType uint8

// The types of order.
const (
	Move OrderType = iota + 1
	Hold
	Stop
	Follow
	AttackTarget
	AttackMove
	Ability
)

// Action is one unit's part of an order.
type Action struct {
	Type    OrderType
	Ability uint8
	// Place is the unit's place in the formation, among Places.
	Place, Places uint8
	// Number counts the player's orders.
	Number uint32
	Target region.ID
	Point  region.Vec3
	// Pace is the speed of the slowest in the group, so that it stays together.
	Pace float64
}

// command is the event that takes an action to its unit, however far away.
type command struct {
	Action Action
	Queue  bool
}

// giveOrder checks what the avatar knows: the order itself, ownership and the player's cooldown.
// The units may be out of its reach, so each checks range and its own cooldowns in takeCommand.
func (g *game) giveOrder(c *region.Ctx, p *Player, order Order) error {
	units := g.squads.Get(c).Units
	if err := g.checkOrder(p, units, &order); err != nil {
		return err
	}
	var group []region.ID
	pace := math.Inf(1)
	for slot, id := range units {
		if !slices.Contains(order.Units, id) {
			continue
		}
		if kind := g.unitTypeIn(slot); order.Type != Ability || kind == order.ActiveKind {
			group, pace = append(group, id), min(pace, g.Units[kind].Speed)
		}
	}
	if len(group) == 0 {
		return ErrNoUnits
	}
	// Each order adds to the wait, and some wait is forgiven, since a stream delivers in bursts.
	wait, cooldown := p.OrderCooldown.Remaining(c), g.ticks(g.Orders.Cooldown)
	if cooldown > 0 && wait > (g.Orders.Burst-1)*cooldown {
		return ErrCooldown
	}
	p.OrderCooldown.Start(c, wait+cooldown)
	p.OrdersGiven++

	for place, id := range group {
		g.events.command.Send(c, id, command{Queue: order.Queue, Action: Action{
			Type: order.Type, Ability: order.Ability, Target: order.Target, Point: g.onGround(order.Point),
			Place: uint8(place), Places: uint8(len(group)), Pace: pace, Number: p.OrdersGiven,
		}})
	}
	return nil
}

func (g *game) checkOrder(p *Player, units []region.ID, order *Order) error {
	switch {
	case p.Stance == Dead:
		return ErrDead
	case order.Type < Move || order.Type > Ability:
		return ErrUnknownOrder
	case slices.ContainsFunc(order.Units, func(id region.ID) bool { return !slices.Contains(units, id) }):
		return ErrNotYourUnit
	case order.Type == Ability && (int(order.ActiveKind) >= len(g.Units) || int(order.Ability) >= len(g.Units[order.ActiveKind].Abilities)):
		return ErrNoAbility
	case !g.world.Bounds.Covers(order.Point):
		return ErrOutsideWorld
	}
	return nil
}

// takeCommand puts an action into a unit's queue, unless the unit must refuse it.
func (g *game) takeCommand(c *region.Ctx, u *Unit, _ region.ID, cmd command) {
	err := g.checkAction(c, u, &cmd)
	if err == nil {
		err = g.enqueue(c, u, &cmd)
	}
	g.answer(c, InputOrder, err)
}

func (g *game) checkAction(c *region.Ctx, u *Unit, cmd *command) error {
	switch a := &cmd.Action; a.Type {
	case Move, AttackMove:
		if c.Pos.Dist(a.Point) > g.Orders.Range {
			return ErrOutOfRange
		}
	case Follow:
		if _, found := c.Find(a.Target); !found || a.Target == c.ID() {
			return ErrNoTarget
		}
	case AttackTarget:
		if target, ok := g.findEnemy(c, a.Target); target.Owner == c.Owner() {
			return ErrOwnSide
		} else if !ok {
			return ErrNoTarget
		}
	case Ability:
		if !cmd.Queue { // a queued one is checked when its turn comes
			_, err := g.aimAbility(c, u, a)
			return err
		}
	case Hold, Stop:
	}
	return nil
}

// enqueue keeps the queue in the order in which the player spoke. That may not be the order of
// arrival: as a unit comes within reach of its player, a near event overtakes a far one.
func (g *game) enqueue(c *region.Ctx, u *Unit, cmd *command) error {
	number := cmd.Action.Number
	if number < u.ReplacedAt {
		return nil
	}
	actions := g.actions.Edit(c)
	if !cmd.Queue {
		u.ReplacedAt = number
		for len(actions.Queue) > 0 && actions.Queue[0].Number < number {
			g.finishAction(c, u)
		}
	}
	if len(actions.Queue) >= QueueSize {
		return ErrQueueFull
	}
	i, _ := slices.BinarySearchFunc(actions.Queue, number, func(a Action, number uint32) int { return cmp.Compare(a.Number, number) })
	actions.Queue = slices.Insert(actions.Queue, i, cmd.Action)
	return nil
}

// offset returns the unit's place on a ring around the centre of the formation. With six on it
// at most, neighbours are no closer to each other than to the centre.
func (g *game) offset(a *Action) region.Vec3 {
	return geom.Heading(2 * math.Pi * float64(a.Place) / float64(a.Places)).Scale(g.Orders.Spacing)
}

// destination returns where a unit is to stand. One that goes alone takes the centre.
func (g *game) destination(a *Action) region.Vec3 {
	if a.Places == 1 {
		return a.Point
	}
	// Near the edge of the world the ring moves inwards, so that no two places merge.
	return g.world.Bounds.Grow(-g.Orders.Spacing).Clamp(a.Point).Add(g.offset(a))
}
