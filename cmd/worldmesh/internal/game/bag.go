package game

import (
	"slices"

	"github.com/worldmesh/worldmesh/region"
)

// Bag is the component that holds a player's items, oldest first.
type Bag struct {
	Items []BagItem `mesh:"owner,saved"`
}

// BagItem is an item that is being carried. It is a plain value.
type BagItem struct{ Serial Serial }

// isFull is also true of a bag that was filled when the setting allowed more.
func (g *game) isFull(bag *Bag) bool { return len(bag.Items) >= g.Items.BagSize }

// receive takes an item in. The bag may have filled while it was on its way.
func (g *game) receive(c *region.Ctx, _ *Player, _ region.ID, h handover) {
	if g.isFull(g.bags.Get(c)) {
		g.putDown(c, h.Serial)
		return
	}
	bag := g.bags.Edit(c)
	bag.Items = append(bag.Items, BagItem(h))
}

// letGo takes an item out of the bag.
func (g *game) letGo(c *region.Ctx, p *Player, serial Serial) error {
	i := slices.IndexFunc(g.bags.Get(c).Items, func(item BagItem) bool { return item.Serial == serial })
	switch {
	case p.Stance == Dead:
		return ErrDead
	case i < 0:
		return ErrNotCarried
	}
	bag := g.bags.Edit(c)
	bag.Items = slices.Delete(bag.Items, i, i+1)
	return nil
}
