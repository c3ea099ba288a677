package replication

import (
	"cmp"
	"math"
	"math/bits"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/rangefilter"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// choose decides what is in view, and leaves in w.dirty the slots that have changes to send.
func (w *Worker) choose(v *View, f *frame.Frame) {
	w.viewer = f.Index[f.Spots[v.self].Place].Pos
	arrived := f.Row(v.self).Meta().Arrived
	teleported := arrived != v.arrived && v.updated != 0
	if v.arrived = arrived; teleported {
		v.teleports++
	}
	w.prepare(v, f)

	w.review(v, f)
	for _, i := range w.suspects {
		if reason := w.judge(v, f, int(i)); reason != 0 {
			if teleported || reason == world.OutOfRange && v.returned(f, int(i)) {
				reason = world.Teleported
			} else if reason == world.OutOfRange && w.keepByReports(v, f, int(i), v.entries[i].handle(), v.toldOf(i)) {
				continue
			}
			w.dismiss(v, int(i), reason)
		}
	}
	if f.Tick-v.updated > 1 {
		w.dismissReturned(v, f)
	}
	if v.mayHaveGained(f) {
		w.dismissGained(v, f)
	}
	if w.hasTeams {
		w.reviewTeams(v, f)
	}
	if w.unmarked = v.leaving; len(v.ownedEntities) > 0 {
		w.markLeaving(v, f)
		w.reviewOwnedEntities(v, f)
	}

	if !v.full || teleported || v.passed(f.Tick, w.reselectTicks()) {
		if w.own = w.own[:0]; v.full || !w.findEntering(v, f) || w.overBudget(v, f) {
			w.reselect(v, f)
		}
		w.admit(v, f)
	}
	if v.hasNews {
		w.reviewDistant(v, f)
	}
}

// passed reports whether a multiple of period lies between the last pass and this one.
// Each view has its own phase, which spreads periodic work evenly over ticks.
func (v *View) passed(tick world.Tick, period int) bool {
	return tick-v.updated > (tick+world.Tick(uint32(v.avatar)))%world.Tick(period)
}

func (w *Worker) prepare(v *View, f *frame.Frame) {
	if w.frame != f || w.tick != f.Tick {
		w.frame, w.tick, w.hasSpans, w.crowd.valid = f, f.Tick, false, false
		w.shared.reset(f)
	}
	if w.epoch++; len(w.marks) < len(f.Index) || w.epoch == 0 {
		w.marks, w.epoch = make([]uint32, len(f.Index)*5/4, len(f.Index)*5/4+rangefilter.Padding), 1
	}
	if w.hasTeams {
		w.side = f.Row(v.self).Head().Side()
	}
	// A full view seldom looks for candidates, so when it does, every kind must take part.
	reselects := v.full && v.passed(f.Tick, w.reselectTicks())
	for i, kind := range w.rules.Kinds {
		w.due[i] = kind.RefreshTicks == 1 || reselects || v.passed(f.Tick, kind.RefreshTicks)
	}
}

// review is the pass over everything in view. It marks each index entry, and lists the entries that have
// changed and those that may have to go.
func (w *Worker) review(v *View, f *frame.Frame) {
	w.dirty, w.suspects = w.dirty[:0], w.suspects[:0]
	review := rangefilter.NewReview(w.viewer.X, w.viewer.Y, uint16(f.Tick), uint32(min(f.Tick-v.updated, frame.MaxAge+1)), w.epoch)
	for first := 0; first < len(v.entries); first += rangefilter.Run {
		changed, doubted := rangefilter.Read(&review, v.entries[first:min(first+rangefilter.Run, len(v.entries))], f.Spots, w.marks)
		w.dirty, w.suspects = appendBits(w.dirty, first, changed), appendBits(w.suspects, first, doubted)
	}
}

// markLeaving keeps those whose despawn is unconfirmed from entering again. It takes a look-up for each, so it is
// put off until something would enter.
func (w *Worker) markLeaving(v *View, f *frame.Frame) {
	for _, i := range w.unmarked {
		w.marks[f.Place[f.Lookup(v.slots[i].id)]] = w.epoch
	}
	w.unmarked = nil
}

func appendBits(slots []uint16, first int, mask uint64) []uint16 {
	for ; mask != 0; mask &= mask - 1 {
		slots = append(slots, uint16(first+bits.TrailingZeros64(mask)))
	}
	return slots
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

// judge returns why a tracked entity must leave the view, or zero if it stays.
func (w *Worker) judge(v *View, f *frame.Frame, i int) world.Reason {
	e := v.entries[i]
	if i == 0 || e&tracked == 0 {
		return 0
	}
	h := e.handle()
	if f.Place[h] == 0 {
		return f.Tombstone(h)
	}
	kind, slack := f.Kind(h), 0.0
	if !w.due[kind.Index] {
		slack = w.rules.MaxStep // any more would reach beyond the halo
	}
	if !w.rules.InRange(w.viewer, f.Index[f.Place[h]].Pos, kind, w.rules.LeaveFactor, slack) {
		return world.OutOfRange
	}
	if !w.inSight(f, kind, h) {
		return world.OutOfSight
	}
	if !w.passesFilter(v, f, kind, h) {
		return world.Filtered
	}
	return 0
}

// remove is dismiss without regard for w.dirty.
func (w *Worker) remove(v *View, i int, reason world.Reason) {
	if w.hasReports || w.hasTeams {
		w.noteDismissal(v, i)
	}
	hadValues := w.state != nil && w.state.sendsValuesOf(v, i)
	if v.remove(i, reason); hadValues && v.entries[i]&left != 0 {
		v.entries[i] |= leftWithValues
	}
}

// dismiss removes an entity from the view and lists its despawn.
func (w *Worker) dismiss(v *View, i int, reason world.Reason) {
	w.remove(v, i, reason)
	at := slices.Index(w.dirty, uint16(i))
	switch {
	case v.entries[i].free() && at >= 0:
		w.dirty = slices.Delete(w.dirty, at, at+1)
	case !v.entries[i].free() && at < 0:
		w.dirty = append(w.dirty, uint16(i))
	}
}

// dismissReturned despawns those that left the world and came back between two passes, which the
// client would otherwise see jump.
func (w *Worker) dismissReturned(v *View, f *frame.Frame) {
	for n := len(w.dirty) - 1; n >= 0; n-- {
		i := int(w.dirty[n])
		if i != 0 && v.entries[i]&tracked != 0 && v.returned(f, i) {
			w.dismiss(v, i, world.Teleported)
		}
	}
}

// returned reports whether a tracked entity has come back into the world since the last pass.
func (v *View) returned(f *frame.Frame, i int) bool {
	h := v.entries[i].handle()
	return h != 0 && f.Row(h).Meta().Arrived > v.updated
}

func (w *Worker) passesFilter(v *View, f *frame.Frame, kind *world.Kind, h frame.Handle) bool {
	return kind.Filter == nil || w.runFilter(f.Tick, kind, f.Row(v.self), f.Row(h))
}

func (w *Worker) runFilter(tick world.Tick, kind *world.Kind, viewer, target world.Row) (visible bool) {
	for _, b := range w.Blocked {
		if (b.Viewer == viewer.Head().ID || b.Target == target.Head().ID) && b.Kind == kind.Name {
			return false
		}
	}
	defer func() {
		if recover() != nil {
			w.Stats.FilterPanics++
		}
		w.Activity.ExitIfInterrupted()
	}()
	w.Activity.Begin(tick, tickio.ViewFilter, kind)
	w.Activity.StepFilter(viewer.Head().ID, target.Head().ID)
	return kind.Filter(viewer, target)
}

// findEntering scans the neighbouring cells for entities that are in range but not in view. It gives up, and
// reports false, once those are more than the view has room for.
func (w *Worker) findEntering(v *View, f *frame.Frame) bool {
	w.entering = w.entering[:0]
	if low, high := w.cellsInRange(); !w.hasSpans || low != w.low || high != w.high {
		w.spans, w.low, w.high, w.hasSpans = f.AppendCellSpans(w.spans[:0], low, high), low, high, true
	}
	circle, room := rangefilter.Around(w.viewer.X, w.viewer.Y, w.scan), w.rules.MaxVisible-v.others
	for _, span := range w.spans {
		for first := span.Start; first < span.End && len(w.entering) <= room; first += rangefilter.Run {
			end := min(first+rangefilter.Run, span.End)
			for found := circle.Unmarked(f.X[first:end], f.Y[first:end], w.marks[first:end], w.epoch); found != 0; found &= found - 1 {
				place := int(first) + bits.TrailingZeros64(found)
				if w.markLeaving(v, f); w.marks[place] != w.epoch && w.mayEnter(v, f, &f.Index[place]) {
					w.entering = append(w.entering, f.Index[place].Handle)
				}
			}
		}
	}
	if len(w.entering) > 1 && slices.ContainsFunc(w.entering, f.Asleep) { // whose order depends on the layout
		sortByID(f, w.entering)
	}
	return len(w.entering) <= room
}

func sortByID(f *frame.Frame, handles []frame.Handle) {
	slices.SortFunc(handles, func(a, b frame.Handle) int { return cmp.Compare(f.Row(a).Head().ID, f.Row(b).Head().ID) })
}

// cellsInRange returns the corners of the cells that the viewer can see into.
func (w *Worker) cellsInRange() (low, high grid.Cell) {
	// A little wider than the range, so that rounding cannot leave out a cell.
	const guard = 0.01
	grid, half := &w.rules.Grid, geom.Vec3{X: w.scan + guard, Y: w.scan + guard, Z: math.Inf(1)}
	if w.rules.Sphere {
		half.Z = half.X
	} else if w.rules.ViewHeight > 0 {
		half.Z = w.rules.ViewHeight + guard
	}
	return grid.CellOf(grid.Bounds.Clamp(w.viewer.Sub(half))), grid.CellOf(grid.Bounds.Clamp(w.viewer.Add(half)))
}

// mayEnter reports whether an entity that is not in view may be, if there is room. One that is the player's own
// needs none, and is added to w.own instead.
func (w *Worker) mayEnter(v *View, f *frame.Frame, entry *frame.IndexEntry) bool {
	kind := w.rules.Kinds[entry.Kind]
	if !w.rules.InRange(w.viewer, entry.Pos, kind, 1, 0) {
		return false
	}
	if entry.Favoured && f.Row(entry.Handle).Head().Owner == v.avatar {
		w.own = append(w.own, f.Row(entry.Handle).Head().ID)
		return false
	}
	return w.due[entry.Kind] && w.inSight(f, kind, entry.Handle) && w.passesFilter(v, f, kind, entry.Handle)
}

// admit brings w.own and w.entering into view.
func (w *Worker) admit(v *View, f *frame.Frame) {
	slices.Sort(w.own) // the order in which they were found depends on the layout
	for _, id := range slices.Compact(w.own) {
		w.reviewOwnedEntity(v, f, v.ownedEntity(id))
	}
	i := 0
	for _, h := range w.entering {
		if w.hasReports && w.trackDistant(v, f, h) {
			continue
		}
		w.shared.prefetchSpawn(h)
		i = v.add(i, w.shared.of(f, h).id, tracked|entry(h), f.Tick)
		if v.others++; w.hasTeamFields {
			v.slots[i].access = w.accessTo(v, f.Row(h))
		}
		w.dirty = append(w.dirty, uint16(i))
	}
}
