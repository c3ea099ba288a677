package game

import (
	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// own returns a component of the avatar, or nothing if it is not what this version of the game expects.
func own[T any](b *brain, component string) (value T) {
	if b.view.Self().Component(component).Decode(&value) != nil {
		return *new(T)
	}
	return value
}

func (b *brain) pickUp(t *bot.Turn, from region.Vec3) {
	if b.within(b.item, from, b.rules.Items.Range) == nil {
		return
	}
	if len(own[Bag](b, ComponentBag).Items) < b.rules.Items.BagSize {
		t.Send(InputPickUp, PickUp{Item: b.item})
	}
}

// partWithItem gives the oldest item to a player at hand, or now and then drops it.
func (b *brain) partWithItem(t *bot.Turn, from region.Vec3) {
	items := own[Bag](b, ComponentBag).Items
	if len(items) == 0 {
		return
	}
	switch serial := items[0].Serial; {
	case b.within(b.player, from, b.rules.Items.Range) != nil:
		t.Send(InputGive, Give{Serial: serial, To: b.player})
	case t.Rand.IntN(3) == 0:
		t.Send(InputDrop, Drop{Serial: serial})
	}
}

// command gives a random order to some of the units. Like a person's, it is sometimes refused.
func (b *brain) command(t *bot.Turn, from region.Vec3) {
	order := Order{Type: Move + OrderType(t.Rand.IntN(int(Ability))), Queue: t.Rand.IntN(3) == 0, Point: b.somewhere(t, from, 1000)}
	var unit region.ID
	for _, id := range own[Squad](b, ComponentSquad).Units {
		if t.Rand.IntN(4) != 0 {
			order.Units, unit = append(order.Units, id), id
		}
	}
	active := b.view.Entity(unit)
	if active == nil {
		return
	}
	switch order.Type {
	case Follow:
		order.Target = b.view.Avatar()
	case AttackTarget:
		order.Target = b.monster
	case Ability:
		order.ActiveKind = uint8(active.Int("Type"))
		abilities := b.rules.Units[order.ActiveKind].Abilities
		if len(abilities) == 0 {
			return
		}
		order.Ability = uint8(t.Rand.IntN(len(abilities)))
		ability := &abilities[order.Ability]
		order.Point = b.somewhere(t, active.Pos(), ability.Range)
		if !ability.Heals && b.within(b.monster, active.Pos(), ability.Range) != nil {
			order.Target = b.monster
		}
	case Move, Hold, Stop, AttackMove:
	}
	t.Send(InputOrder, order)
}
