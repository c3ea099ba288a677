package game

import "github.com/worldmesh/worldmesh/region"

// Serial names an item for its whole life. At any time, a serial is in exactly one place: an Item
// on the ground, a Bag, or a handover between the two.
type Serial = region.ID

func newSerial(c *region.Ctx) Serial { return Serial(max(c.Rand().Uint64(), 1)) }

// Item is the state of an item on the ground.
type Item struct {
	Serial  Serial `mesh:"all"`
	Expires region.Timer
}

// The inputs that move items.
type (
	// PickUp asks for the entity of an item on the ground.
	PickUp struct{ Item region.ID }
	// Drop puts an item on the ground.
	Drop struct{ Serial Serial }
	// Give passes an item to another player.
	Give struct {
		Serial Serial
		To     region.ID
	}
)

// The events that move items.
type (
	// claim asks an item on the ground to hand itself over.
	claim struct{}
	// handover carries an item. Its sender has already let go of it.
	handover struct{ Serial Serial }
)

// pickUp only asks, since others may want the item on the same tick. The item decides.
func (g *game) pickUp(c *region.Ctx, p *Player, request PickUp) error {
	item, found := c.Find(request.Item)
	switch {
	case p.Stance == Dead:
		return ErrDead
	case !found || !item.Is(g.items):
		return ErrItemGone
	case c.Pos.Dist(item.Pos) > g.Items.Range:
		return ErrOutOfRange
	case g.isFull(g.bags.Get(c)):
		return ErrBagFull
	}
	g.events.claim.Send(c, item.ID, claim{})
	return nil
}

// grantClaim gives the item to the first who asks. It then despawns, so other claims go back.
func (g *game) grantClaim(c *region.Ctx, item *Item, claimant region.ID, _ claim) {
	g.events.handover.Send(c, claimant, handover{Serial: item.Serial})
	c.Despawn()
}

func (g *game) claimFailed(c *region.Ctx, _ *Player, _ region.ID, _ claim) {
	g.answer(c, InputPickUp, ErrItemGone)
}

func (g *game) drop(c *region.Ctx, p *Player, request Drop) error {
	if err := g.letGo(c, p, request.Serial); err != nil {
		return err
	}
	g.putDown(c, request.Serial)
	return nil
}

func (g *game) give(c *region.Ctx, p *Player, request Give) error {
	other, _ := c.Find(request.To)
	theirs, isPlayer := g.bags.Read(other)
	switch {
	case !isPlayer || other.ID == c.ID():
		return ErrNoTarget
	case c.Pos.Dist(other.Pos) > g.Items.Range:
		return ErrOutOfRange
	case g.isFull(theirs):
		return ErrBagFull
	}
	if err := g.letGo(c, p, request.Serial); err != nil {
		return err
	}
	g.events.handover.Send(c, other.ID, handover{Serial: request.Serial})
	return nil
}

// putDown lays an item on the ground at c.Pos.
func (g *game) putDown(c *region.Ctx, serial Serial) {
	item := Item{Serial: serial}
	if g.Items.Lifetime > 0 {
		item.Expires.Start(c, g.ticks(g.Items.Lifetime))
	}
	g.items.Spawn(c, region.Body{Pos: c.Pos}, item)
}

// expireItem is an item's part in the phase "monster simulation". It sleeps until it is claimed or expires.
func expireItem(c *region.Ctx, item *Item) {
	if item.Expires.Fired(c) {
		c.Despawn()
	}
	c.Sleep(0)
}
