package region

import (
	"bytes"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/frame"
	"github.com/worldmesh/worldmesh/internal/world"
)

// commit turns an entity's draft into its row, and sends the row where it must go.
func (r *region) commit(h frame.Handle) {
	kind, row, draft := r.frame.Kind(h), r.frame.Row(h), r.frame.Draft(h)
	old, head, size := row.Head(), draft.Head(), kind.State.Size
	changed := !bytes.Equal(draft.State()[:size], row.State()[:size])
	err := checkBody(&head.Body)
	if err == nil && changed {
		err = checkChanges(kind, row, draft)
	}
	if err != nil {
		r.fault(h, draft, err.Error(), nil)
	} else if changed {
		r.commitState(kind, row, draft)
	}

	head.Pos = r.rules.Grid.Bounds.Clamp(head.Pos)
	from, oldYaw, fate := old.Pos, old.Yaw, draft.Scratch().Fate
	if move := head.Pos.Sub(from); fate == 0 && move.Dot(move) > r.rules.MaxStep*r.rules.MaxStep {
		fate = world.Teleported
	}
	*old, *draft.Scratch() = *head, world.Scratch{}
	if fate != 0 {
		r.depart(h, row, from, fate)
		return
	}
	before, after := world.PointOf(from), world.PointOf(head.Pos)
	row.Trail().Motion.Follow(r.tick, before, after, world.AngleOf(oldYaw), world.AngleOf(head.Yaw),
		r.rules.Tolerance*world.Precision, head.IsAvatar())
	kind.Remember(row, r.tick, after.Sub(before))
	r.share(h, row)
}

func checkChanges(kind *world.Kind, row world.Row, draft world.Draft) error {
	for i := range kind.State.Fields {
		f := &kind.State.Fields[i]
		if mem := f.In(draft.State()); !bytes.Equal(mem, f.In(row.State())) {
			if err := f.Check(mem); err != nil {
				return fmt.Errorf("field %s: %w", f.Name, err)
			}
		}
	}
	return nil
}

func (r *region) commitState(kind *world.Kind, row world.Row, draft world.Draft) {
	for i := range kind.Replicated.Fields {
		if f := &kind.Replicated.Fields[i]; !f.Same(f.In(draft.State()), f.In(row.State())) {
			*kind.Stamp(row, i), row.Trail().FieldsChanged = r.tick, r.tick
		}
	}
	copy(row.State()[:kind.State.Size], draft.State())
}

// share shows an entity in the next frame of every region whose halo holds it, and hands it off
// if it has gone past the margin. The old owner then keeps it as a ghost, so no view has a gap.
func (r *region) share(h frame.Handle, row world.Row) {
	pos := row.Head().Pos
	leaving := !r.home.Covers(pos)
	if leaving {
		row.Trail().Epoch++
		r.frame.Disown(h)
	}
	r.frame.Show(h, row)
	r.nearby(pos, func(n *neighbour, batch *exchange.Batch) {
		if leaving && n.block.Contains(r.rules.Grid.CellOf(pos)) {
			batch.Transfers = append(batch.Transfers, exchange.Transfer{Row: r.keep(row)})
		} else {
			batch.Ghosts = append(batch.Ghosts, row...)
		}
	})
}

// depart takes an entity out of the world, for good or for a teleport.
func (r *region) depart(h frame.Handle, row world.Row, from Vec3, fate world.Reason) {
	head := row.Head()
	r.frame.Disown(h)
	r.frame.Bury(h, fate, r.tick)
	r.nearby(from, func(_ *neighbour, batch *exchange.Batch) {
		batch.Tombstones = append(batch.Tombstones, exchange.Tombstone{ID: head.ID, Reason: fate})
	})
	if head.Owner != 0 && !head.IsAvatar() {
		r.far.Reports = append(r.far.Reports, world.Report{Owner: head.Owner, Entity: head.ID, AsOf: r.tick, Gone: fate})
	}
	if fate == world.Teleported {
		row.Trail().Epoch++
		r.far.Travellers = append(r.far.Travellers, exchange.Transfer{Row: bytes.Clone(row)})
		return
	}
	r.ledger.Died++
	if fate == world.LoggedOut {
		r.outcome.Left = append(r.outcome.Left, bytes.Clone(row))
	}
}

// report tells distant players about their entities, as of the last frame. It starts well inside
// the view distance, so that reports are flowing by the time an entity is out of it.
func (r *region) report() {
	f, near := r.frame, r.rules.ViewDistance
	var rows []byte
	for h := range f.Possessed() {
		row := f.Row(h)
		head := row.Head()
		if (r.tick+Tick(head.Owner))%world.ReportEvery != 0 || f.Place[h] == 0 {
			continue
		}
		owner, within := f.Spots[f.Place[f.Lookup(head.Owner)]].Pos, min(near, f.Kind(h).ViewDistance)/2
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
