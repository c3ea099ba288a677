package region

import (
	"fmt"

	"github.com/worldmesh/worldmesh/internal/base/schema"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// Sleep puts the entity to sleep at the end of this tick. None of its code runs then, and it costs a tick
// nothing, while queries and players see it as before. It is woken, and runs that whole tick, when
//
//   - an event, a reply or a command reaches it,
//   - a [Timer] in its state or its components comes due, or
//   - an avatar, a viewpoint or an entity with KindOptions.Wakes is within radius of it, and awake.
//
// It then stays awake until it calls Sleep again, so call it on every tick on which there is nothing to do.
// A radius of zero is none, and one beyond Game.Reach counts as that. An entity that teleports arrives awake.
// An avatar cannot sleep.
func (c *Ctx) Sleep(radius float64) {
	switch head := c.draft.Head(); {
	case c.handle == 0:
		panic("Sleep was called without an entity: call it in a phase of the entity that is to sleep")
	case head.IsAvatar():
		panic("an avatar cannot sleep")
	case !(radius >= 0 && schema.InRange(radius)):
		panic(fmt.Sprintf("the radius of Sleep is %g: it must be a number from 0 to %g", radius, schema.Limit))
	default:
		head.Sleep = world.SleepWithin(radius)
	}
}

// commitAsleep ends the commit of an entity that is asleep after this tick, and reports whether there is anything
// to share. One that was woken and has changed nothing keeps its hash, its ghosts and its place in the index.
func (r *region) commitAsleep(h frame.Handle, row world.Row, from Vec3, changed bool) (share bool) {
	pos := world.PointOf(row.Head().Pos)
	r.frame.Draft(h).Head().Sleep = 0
	row.Meta().Rest(r.tick, pos, world.AngleOf(row.Head().Yaw))
	if changed = r.frame.Kind(h).Remember(row, r.tick, pos.Sub(world.PointOf(from))) || changed; changed {
		r.frame.MarkChanged(h)
	}
	r.frame.Sleep(h, changed)
	// A new layout may have raised its epoch, which its ghosts must have too.
	return changed || r.tick == r.firstTick && !r.interior.Covers(row.Head().Pos)
}

// dropGhosts is for an entity that has moved on waking. The ghost of a sleeper stays until it is told to go.
func (r *region) dropGhosts(id ID, from, to Vec3) {
	r.nearby(from, func(n *neighbour, batch *border.Batch) {
		if !n.halo.Covers(to) {
			batch.Tombstones = append(batch.Tombstones, border.Tombstone{ID: id, Reason: world.OutOfRange})
		}
	})
}
