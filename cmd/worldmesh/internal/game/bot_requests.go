package game

import (
	"slices"

	"github.com/worldmesh/worldmesh/region"
	"github.com/worldmesh/worldmesh/tools/bot"
)

// self returns the avatar's fields, or none if they are not what this version of the game expects.
func (b *brain) self() Player {
	var p Player
	if b.view.Self().Decode(&p) != nil {
		return Player{}
	}
	return p
}

func (b *brain) pickUp(t *bot.Turn, from region.Vec3) {
	if b.within(b.item, from, b.rules.Items.Range) == nil {
		return
	}
	if me := b.self(); me.freeSlot() >= 0 {
		t.Send(InputPickUp, PickUp{Item: b.item})
	}
}

// partWithItem gives an item to a player at hand, or now and then drops it.
func (b *brain) partWithItem(t *bot.Turn, from region.Vec3) {
	me := b.self()
	switch serial := slices.Max(me.Inventory[:]); {
	case serial == 0:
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
	for slot, id := range b.self().Units {
		if id != 0 && t.Rand.IntN(4) != 0 {
			order.Units[slot], unit = id, id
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
