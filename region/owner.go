package region

import (
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// SetOwner gives the entity to a player, who need not be online, or with zero to nobody. It keeps its id.
// The clients of the old and the new owner see it leave, for the reason "owner", and then enter again if
// they may see it, with the fields that are now for them. An avatar always owns itself.
func (c *Ctx) SetOwner(player ID) {
	switch head := c.draft.Head(); {
	case c.handle == 0:
		panic("SetOwner was called without an entity: send the entity an event")
	case head.IsAvatar():
		panic("an avatar cannot change its owner")
	case player == head.ID:
		panic("only an avatar owns itself: give SetOwner a player's id, or zero")
	default:
		head.Owner = player
	}
}

// changeOwner commits SetOwner. An old owner who is out of range hears of it by a last report.
func (r *region) changeOwner(h frame.Handle, owner ID) {
	if head := r.frame.Row(h).Head(); r.frame.Kind(h).Reported(head) {
		r.far.Reports = append(r.far.Reports, world.Report{Owner: head.Owner, Entity: head.ID, AsOf: r.tick, Gone: world.OwnerChanged})
	}
	r.frame.SetOwner(h, owner)
}

// toldOwner returns the player who gets the entity's multicasts as tells, or zero: its owner as the tick
// began, unless the owner's view decides as any other does.
func (c *Ctx) toldOwner() ID {
	if c.handle == 0 || c.region.frame.Kind(c.handle).OwnerSeesNearOnly {
		return 0
	}
	return c.region.frame.Row(c.handle).Head().Owner
}
