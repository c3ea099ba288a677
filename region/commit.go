package region

import (
	"bytes"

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
	if scratch.Changed {
		r.commitState(kind, row, draft)
	}

	head.Pos = r.rules.Grid.Bounds.Clamp(head.Pos)
	from, oldYaw, fate := old.Pos, old.Yaw, scratch.Fate
	if move := head.Pos.Sub(from); fate == 0 && move.Dot(move) > r.rules.MaxStep*r.rules.MaxStep {
		fate = world.Teleported
		r.warnOfLongStep(kind, head.ID, move.Len())
	}
	*old, *scratch = *head, world.Scratch{}
	if fate != 0 {
		r.depart(h, row, from, fate)
		return
	}
	before, after := world.PointOf(from), world.PointOf(head.Pos)
	row.Meta().Motion.Follow(r.tick, before, after, world.AngleOf(oldYaw), world.AngleOf(head.Yaw),
		r.rules.Tolerance*world.Precision, head.IsAvatar())
	kind.Remember(row, r.tick, after.Sub(before))
	r.share(h, row)
}

// warnOfLongStep reports the first long step of each kind to the driver.
func (r *region) warnOfLongStep(kind *world.Kind, id ID, distance float64) {
	if !r.warned[kind.Index] {
		r.warned[kind.Index] = true
		r.output.LongSteps = append(r.output.LongSteps, tickio.LongStep{Entity: id, Kind: kind, Distance: distance, MaxStep: r.rules.MaxStep})
	}
}

func (r *region) commitState(kind *world.Kind, row world.Row, draft world.Draft) {
	for i := range kind.Replicated.Fields {
		if f := &kind.Replicated.Fields[i]; !f.Same(f.In(draft.State()), f.In(row.State())) {
			*kind.Stamp(row, i), row.Meta().FieldsChanged = r.tick, r.tick
		}
	}
	copy(row.State()[:kind.State.Size], draft.State())
}

// share shows an entity in the next frame of every region whose halo holds it, and hands it off
// if it has gone past the margin. The old owner then keeps it as a ghost, so no view has a gap.
func (r *region) share(h frame.Handle, row world.Row) {
	pos := row.Head().Pos
	leaving := !r.territory.Keeps(pos)
	if leaving {
		row.Meta().Epoch = handoff.NextEpoch(row.Meta().Epoch)
		r.frame.Disown(h)
	}
	r.frame.Show(h, row)
	r.nearby(pos, func(n *neighbour, batch *border.Batch) {
		if leaving && n.block.Contains(r.rules.Grid.CellOf(pos)) {
			batch.Transfers = append(batch.Transfers, border.Transfer{Row: r.keep(row)})
		} else {
			batch.Ghosts = append(batch.Ghosts, row...)
		}
	})
}

// depart takes an entity out of the world, for good or for a teleport.
func (r *region) depart(h frame.Handle, row world.Row, from Vec3, fate world.Reason) {
	head := row.Head()
	r.frame.Disown(h)
	r.frame.MarkRemoved(h, fate, r.tick)
	r.nearby(from, func(_ *neighbour, batch *border.Batch) {
		batch.Tombstones = append(batch.Tombstones, border.Tombstone{ID: head.ID, Reason: fate})
	})
	if head.Owner != 0 && !head.IsAvatar() {
		r.far.Reports = append(r.far.Reports, world.Report{Owner: head.Owner, Entity: head.ID, AsOf: r.tick, Gone: fate})
	}
	if fate == world.Teleported {
		row.Meta().Epoch = handoff.NextEpoch(row.Meta().Epoch)
		r.far.Travellers = append(r.far.Travellers, border.Transfer{Row: bytes.Clone(row)})
		return
	}
	r.ledger.Died++
	if fate == world.LoggedOut {
		r.far.Logouts, r.output.Left = append(r.far.Logouts, head.ID), append(r.output.Left, bytes.Clone(row))
	}
}

// report tells distant players who are online about their entities, as of the last frame. It starts well inside
// the view distance, so that reports are flowing by the time an entity is out of it.
func (r *region) report() {
	f, near := r.frame, r.rules.ViewDistance
	var rows []byte
	for h := range f.Attended() {
		row := f.Row(h)
		head := row.Head()
		if (r.tick+Tick(head.Owner))%world.ReportEvery != 0 || f.Place[h] == 0 {
			continue
		}
		// A login takes FarTicks to reach this region, so a new entity's owner may be online already.
		if !f.IsOnline(head.Owner) && r.tick >= row.Meta().Arrived+r.rules.FarTicks {
			f.Unattend(h)
			continue
		}
		owner, within := f.Index[f.Place[f.Lookup(head.Owner)]].Pos, min(near, f.Kind(h).ViewDistance)/2
		if r.rules.ViewHeight > 0 {
			within = min(within, r.rules.ViewHeight/2)
		}
		if owner.Dist(head.Pos) > within {
			rows = append(rows, row...)
		}
	}
	for len(rows) > 0 {
		var row world.Row
		row, rows = r.rules.CutRow(rows)
		r.far.Reports = append(r.far.Reports, world.Report{Owner: row.Head().Owner, Entity: row.Head().ID, AsOf: f.Tick, Row: row})
	}
}
