package region

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Rewire implements tickio.Region.
func (r *region) Rewire(layout grid.Layout, index int) {
	rules := r.rules
	r.layout, r.neighbours = layout, nil
	for _, i := range layout.Neighbours(index, rules.NeighbourDistance(), rules.Grid.CellSize) {
		other := layout.Blocks[i]
		r.neighbours = append(r.neighbours, neighbour{index: i, block: other, halo: rules.Grid.Box(other.Rect).Grow(rules.Halo())})
	}
	r.output.Batches = make([]*border.Batch, len(r.neighbours))
	// A payload lies in its sender's memory, and a sender that is no longer a neighbour will not
	// wait before it reuses that.
	r.inbox = tickio.CloneEvents(r.inbox)
}

// Restore implements tickio.Region. It publishes the frame of the tick before the region's first.
func (r *region) Restore(share *tickio.Share) {
	f, halo := r.frame, r.rules.Grid.Box(r.block.Rect).Grow(r.rules.Halo())
	f.Tick--
	r.restoreShared(share.Shared)
	for _, id := range share.Online {
		f.SetOnline(id, true)
	}
	for _, row := range share.Owned {
		h := f.Store(0, row)
		f.Own(h)
		f.Show(h, row)
	}
	for _, row := range share.Around {
		if head := row.Head(); halo.Covers(head.Pos) && f.Lookup(head.ID) == 0 {
			f.Show(f.Store(0, r.rules.KindOf(row).Ghost(row, nil)), row)
		}
	}
	for _, gone := range share.Removed {
		if f.Lookup(gone.Row.Head().ID) == 0 {
			f.MarkRemoved(f.Store(0, gone.Row), gone.Reason, f.Tick+1)
		}
	}
	f.Publish(nil)
	r.inbox = tickio.CloneEvents(share.Events)
	for _, e := range share.Held {
		r.held.put(e)
	}
}

// Inherit implements tickio.Region.
func (r *region) Inherit(backlog tickio.Backlog) {
	r.dead = append(r.dead, tickio.CloneEvents(backlog.DeadLetters)...)
	r.stepsDone = tickio.MergeSteps(r.stepsDone, backlog.Steps)
	r.ledger.Born, r.ledger.Died = r.ledger.Born+backlog.Ledger.Born, r.ledger.Died+backlog.Ledger.Died
	for _, e := range backlog.Held {
		r.held.put(e)
	}
	for _, far := range backlog.Published {
		// An entry is immutable, since others may be reading it.
		slot, merged := &r.published[far.Tick%Tick(len(r.published))], border.Far{Stamp: far.Stamp}
		if *slot != nil {
			merged = **slot
		}
		merged.Travellers = slices.Concat(merged.Travellers, far.Travellers)
		merged.Events, merged.Receipts = slices.Concat(merged.Events, far.Events), slices.Concat(merged.Receipts, far.Receipts)
		*slot = &merged
	}
}
