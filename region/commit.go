package region

import (
	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// commit turns an entity's draft into its row, and sends the row where it must go.
func (r *region) commit(h frame.Handle) {
	kind, row, draft := r.frame.Kind(h), r.frame.Row(h), r.frame.Draft(h)
	old, head, scratch := row.Head(), draft.Head(), draft.Scratch()
	if !scratch.Checked && !scratch.Faulted {
		if r.check(h); scratch.Faulted {
			r.countLateFault(h)
		}
	}
	ghosted, changed := row.Extra, scratch.Changed || scratch.LastEdit != 0
	if changed {
		r.commitState(h, &row, draft)
	}

	head.Pos = r.rules.Grid.Bounds.Clamp(head.Pos)
	from, oldYaw, fate := old.Pos, old.Yaw, scratch.Fate
	if move := head.Pos.Sub(from); fate == 0 && move.Dot(move) > r.rules.MaxStep*r.rules.MaxStep {
		fate = world.Teleported
		r.warnOfLongStep(kind, head.ID, move.Len())
	}
	switch {
	case fate != 0:
		head.Sleep = 0
	case scratch.Asleep:
		head.Sleep = old.Sleep
	}
	if fate == 0 && old.Sleep.Asleep() && head.Pos != from {
		r.dropGhosts(head.ID, from, head.Pos)
	}
	if !old.Same(head) {
		if head.Team != old.Team {
			row.Meta().FieldsChanged = r.tick // so that views look at who may have its fields
		}
		if changed = true; head.Owner != old.Owner {
			r.changeOwner(h, head.Owner)
			ghosted = nil // what a ghost has depends on the owner
		}
	}
	*old, *scratch = *head, world.Scratch{}
	if fate != 0 {
		r.depart(h, row, from, fate)
		return
	}
	if head.Sleep.Asleep() {
		if r.commitAsleep(h, row, from, changed) {
			r.share(h, row, from, ghosted)
		}
		return
	}
	move := row.Meta().Follow(r.rules, r.tick, from, head.Pos, oldYaw, head.Yaw, head.IsAvatar())
	if kind.Remember(row, r.tick, move) || changed {
		r.frame.MarkChanged(h)
	}
	r.share(h, row, from, ghosted)
}

// warnOfLongStep reports the first long step of each kind to the driver.
func (r *region) warnOfLongStep(kind *world.Kind, id ID, distance float64) {
	if !r.warned[kind.Index] {
		r.warned[kind.Index] = true
		r.output.LongSteps = append(r.output.LongSteps, tickio.LongStep{Entity: id, Kind: kind, Distance: distance, MaxStep: r.rules.MaxStep})
	}
}

func (r *region) commitState(h frame.Handle, row *world.Row, draft world.Draft) {
	before := row.Extra
	if draft.Scratch().Changed {
		r.frame.Kind(h).Commit(draft, row, r.tick, &r.buffers)
	}
	for e := range r.editsOf(draft) {
		if e.packed != nil {
			e.component.Commit(row, e.packed, r.tick)
		}
	}
	if row.Extra != before {
		r.frame.SetExtra(h, row.Extra)
	}
}

// share shows an entity in the next frame of every region whose halo holds it, and hands it off
// if it has gone past the margin. The old owner then keeps it as a ghost, so no view has a gap.
// In the last frame it stood at from and had the Extra ghosted, unless it has only just arrived.
// With a nil ghosted, every ghost is sent whole.
func (r *region) share(h frame.Handle, row world.Row, from Vec3, ghosted *world.Extra) {
	kind, pos := r.frame.Kind(h), row.Head().Pos
	leaving := !r.territory.Keeps(pos)
	if leaving {
		row.Meta().Epoch = handoff.NextEpoch(row.Meta().Epoch)
		r.frame.Disown(h)
	}
	r.frame.Show(h, row)
	r.nearby(pos, func(n *neighbour, batch *border.Batch) {
		switch {
		case leaving && n.block.Contains(r.rules.Grid.CellOf(pos)):
			batch.Transfers = append(batch.Transfers, border.Transfer{Row: r.keepRow(row)})
		case ghosted == nil || n.halo.Covers(from) && row.Meta().Arrived != r.tick:
			batch.Ghosts.Add(kind, kind.Ghost(row, ghosted))
		default:
			batch.Ghosts.Add(kind, kind.Ghost(row, nil))
		}
	})
	if leaving && kind.HasExtra() {
		r.frame.SetExtra(h, kind.GhostOf(row).Extra)
	}
}

// depart takes an entity out of the world, for good or for a teleport.
func (r *region) depart(h frame.Handle, row world.Row, from Vec3, fate world.Reason) {
	head := row.Head()
	r.frame.Disown(h)
	r.frame.MarkRemoved(h, fate, r.tick)
	r.nearby(from, func(_ *neighbour, batch *border.Batch) {
		batch.Tombstones = append(batch.Tombstones, border.Tombstone{ID: head.ID, Reason: fate})
	})
	if r.frame.Kind(h).Reported(head) {
		r.far.Reports = append(r.far.Reports, world.Report{Owner: head.Owner, Entity: head.ID, AsOf: r.tick, Gone: fate})
	}
	if fate == world.Teleported {
		row.Meta().Epoch = handoff.NextEpoch(row.Meta().Epoch)
		r.far.Travellers = append(r.far.Travellers, border.Transfer{Row: row.Clone()})
		return
	}
	r.ledger.Died++
	if fate == world.LoggedOut {
		r.far.Logouts, r.output.Left = append(r.far.Logouts, head.ID), append(r.output.Left, row.Clone())
	}
}
