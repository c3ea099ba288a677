package replication

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// Landmarks, and what the player's side sees, are in view beyond the range of the frame. There they are
// read from reports, which are FarTicks old. In range the frame decides, and an entity that passes from one
// to the other keeps its slot.

// source is a list of reports that a view hears.
type source uint8

const (
	fromLandmarks source = iota
	fromSide
	sources
)

// distantView is the part of a View that comes from reports to sides.
type distantView struct {
	// entities are in order of id.
	entities []distantEntity
	// heard has each source's newest list, until a pass has used it.
	heard [sources]*reportList
}

// distantEntity is in view by reports. Without a slot it only keeps late reports from bringing it back.
type distantEntity struct {
	ownedEntity
	// known is the tick up to which the view knows better than any report.
	known world.Tick
	// listed has a bit for each source that vouches for it. Once none does, it leaves for the reason why.
	listed uint8
	why    world.Reason
}

func (v *View) distantView() *distantView {
	if v.distant == nil {
		v.distant = &distantView{}
	}
	return v.distant
}

func (d *distantView) search(id world.ID) (int, bool) {
	low, high := 0, len(d.entities)
	for low < high { // by hand, since a comparison function would copy each entity
		if middle := (low + high) / 2; d.entities[middle].id < id {
			low = middle + 1
		} else {
			high = middle
		}
	}
	return low, low < len(d.entities) && d.entities[low].id == id
}

// find returns nil if there is no such entity. d may be nil.
func (d *distantView) find(id world.ID) *distantEntity {
	if d == nil {
		return nil
	}
	if i, found := d.search(id); found {
		return &d.entities[i]
	}
	return nil
}

func (d *distantView) findOrAdd(id world.ID) *distantEntity {
	i, found := d.search(id)
	if !found {
		d.entities = slices.Insert(d.entities, i, distantEntity{ownedEntity: ownedEntity{id: id}})
	}
	return &d.entities[i]
}

// release takes the entity's slot away.
func (e *distantEntity) release() {
	*e = distantEntity{ownedEntity: ownedEntity{id: e.id}, known: e.known}
}

func (v *View) hearGone(report *world.Report) {
	if e := v.distantView().findOrAdd(report.Entity); report.AsOf > e.known {
		e.known, e.gone, v.hasNews = report.AsOf, report.Gone, true
	}
}

// noteDismissal comes before an entry is removed, in a game with teams or landmarks.
func (w *Worker) noteDismissal(v *View, i int) {
	e, f := v.entries[i], v.frame
	if v.download != nil && int(v.download.slot) == i {
		v.download = nil // it may come back at once, with another access
	}
	switch {
	case !w.hasReports:
	case v.slots[i].distant:
		v.distant.find(v.slots[i].id).release()
	case w.hasViewpoints || e&tracked == 0 || e.handle() == 0 || f.Kind(e.handle()).IsLandmark():
		v.distantView().findOrAdd(v.slots[i].id).known = f.Tick - 1
	}
}

// keepByReports takes over the slot of an entity that has gone out of range, if it will be reported. The client
// has its values as of told, and extrapolates until the first report comes.
func (w *Worker) keepByReports(v *View, f *frame.Frame, i int, h frame.Handle, told world.Tick) bool {
	if !w.hasReports || h == 0 || f.Row(h).Meta().Arrived > v.updated {
		return false
	}
	kind := f.Kind(h)
	seen := w.rules.InRange(w.viewer, f.Index[f.Place[h]].Pos, kind, w.rules.LeaveFactor, w.rules.MaxStep) && f.Seen(h, w.side)
	listed := uint8(bit(kind.IsLandmark())<<fromLandmarks | bit(seen)<<fromSide)
	if listed == 0 {
		return false
	}
	s := &v.slots[i]
	*v.distantView().findOrAdd(s.id) = distantEntity{
		ownedEntity: ownedEntity{id: s.id, slot: uint16(i), asOf: v.updated, arrived: f.Row(h).Meta().Arrived, told: told},
		known:       f.Tick - 1, listed: listed,
	}
	s.since, s.distant, s.behind = v.since(i), true, 0
	v.others -= bit(v.entries[i]&tracked != 0)
	v.entries[i] = v.entries[i]&(pending|announced|confirmed) | owned | entry(v.self)
	return true
}

// takeFromReports ends an entity's time as a distant one, if it is that, since row is fresher. It returns the slot
// to go on in, and the tick as of which the client has its values. The slot is zero if it had to be dismissed.
func (w *Worker) takeFromReports(v *View, row world.Row) (slot uint16, told world.Tick, wasDistant bool) {
	e := v.distant.find(row.Head().ID)
	if e == nil || e.slot == 0 {
		return 0, 0, false
	}
	if reason := w.whyAnew(v, e, row); reason != 0 {
		w.dismiss(v, int(e.slot), reason)
		return 0, 0, true
	}
	slot, told = e.slot, e.told
	if !slices.Contains(w.dirty, slot) {
		w.dirty = append(w.dirty, slot)
	}
	v.entries[slot], v.slots[slot].distant = v.entries[slot]|pending, false
	e.release()
	return slot, told, true
}

// trackDistant admits a candidate that is a distant entity, and reports false for any other.
func (w *Worker) trackDistant(v *View, f *frame.Frame, h frame.Handle) bool {
	i, told, wasDistant := w.takeFromReports(v, f.Row(h))
	if i != 0 {
		v.entries[i] = v.entries[i]&^(owned|handleMask) | tracked | entry(h)
		v.slots[i].behind = uint32(min(v.told-told, 1<<31))
		v.others++
	}
	return wasDistant
}

// whyAnew returns why a row cannot be sent as a change to what the client has, or zero.
func (w *Worker) whyAnew(v *View, e *distantEntity, row world.Row) world.Reason {
	if row.Meta().Arrived != e.arrived {
		return world.Teleported
	}
	return w.accessChange(v, int(e.slot), row)
}

// leaveSide drops what only the player's last side has vouched for.
func (v *View) leaveSide() {
	d := v.distantView()
	for i := range d.entities {
		d.entities[i].listed, d.entities[i].why = d.entities[i].listed&^(1<<fromSide), world.TeamChanged
	}
	v.hasNews = true
}

// reviewDistant applies what the view has heard since its last pass. It comes after all that is in range
// has been decided.
func (w *Worker) reviewDistant(v *View, f *frame.Frame) {
	d := v.distant
	for from, list := range d.heard {
		if list != nil && (list.side == world.AllSides || list.side == w.side) {
			w.takeList(v, f, source(from), list)
		}
	}
	d.heard, v.hasNews = [sources]*reportList{}, false
	kept := 0
	for n := range d.entities {
		e := &d.entities[n]
		if e.slot != 0 {
			w.reviewDistantEntity(v, e)
		}
		if e.slot != 0 || e.known+w.rules.FarTicks >= f.Tick {
			if kept != n {
				d.entities[kept] = *e
			}
			kept++
		}
	}
	clear(d.entities[kept:])
	d.entities = d.entities[:kept]
}

func (w *Worker) reviewDistantEntity(v *View, e *distantEntity) {
	i, reason := int(e.slot), e.gone
	if e.listed == 0 {
		reason = cmp.Or(reason, e.why)
	}
	if reason == 0 && !e.report.IsZero() {
		reason = w.whyAnew(v, e, e.report)
	}
	if reason != 0 {
		w.dismiss(v, i, reason)
	} else if !e.report.IsZero() && v.entries[i]&pending == 0 && e.report.Meta().Changed() > v.slots[i].since {
		w.dirty = append(w.dirty, e.slot)
	}
}

// takeList lets a list's entities compete for a view's places, as those in range do among themselves.
func (w *Worker) takeList(v *View, f *frame.Frame, from source, list *reportList) {
	d, items, missing := v.distant, list.items, world.OutOfSight
	if from == fromLandmarks {
		reach := w.farthestLandmark*w.rules.LeaveFactor + 1
		items, missing = list.between(w.viewer.X-reach, w.viewer.X+reach), world.OutOfRange
	}
	for i := range d.entities {
		if e := &d.entities[i]; e.known < list.asOf && e.listed>>from&1 != 0 {
			e.listed, e.why = e.listed&^(1<<from), missing
		}
	}
	w.candidates = w.candidates[:0]
	for n := range items {
		w.considerReported(v, f, from, &items[n], n, list.asOf)
	}
	if w.hasBudgets || len(w.candidates) > w.rules.MaxVisible {
		w.selectFairly(func(c ranked) {
			if c.slot != 0 {
				d.find(items[c.item].id).why = world.OverCap
			}
		})
	}
	for _, c := range w.candidates {
		it := &items[c.item]
		if c.slot == 0 && !w.addReported(v, f, it, list.asOf) {
			continue
		}
		e := d.find(it.id)
		if e.listed |= 1 << from; list.asOf > e.asOf {
			e.asOf, e.report, e.fieldsChanged = list.asOf, it.row, it.row.Meta().FieldsChanged
		}
	}
}

// considerReported adds a candidate, which is item number n.
func (w *Worker) considerReported(v *View, f *frame.Frame, from source, it *reported, n int, asOf world.Tick) {
	kind, e := w.rules.Kinds[it.kind], v.distant.find(it.id)
	if it.id == v.avatar || it.owner == v.avatar && !kind.OwnerSeesNearOnly || e != nil && e.known >= asOf {
		return
	}
	apart, factor := it.pos.Sub(w.viewer), 1.0
	c := ranked{rank: float32(apart.Dot(apart)), item: uint32(n), kind: it.kind}
	if e != nil && e.slot != 0 {
		c.slot, c.rank, factor = e.slot, c.rank*incumbency, w.rules.LeaveFactor
	}
	switch {
	case from == fromLandmarks && !w.rules.Within(w.viewer, it.pos, kind.LandmarkDistance, factor):
	case kind.Filter == nil || it.owner == v.avatar || w.runFilter(f.Tick, kind, f.Row(v.self), it.row):
		w.candidates = append(w.candidates, c)
	case c.slot != 0:
		e.why = world.Filtered
	}
}

// addReported gives an entity a slot, unless it has one already or the frame is to decide on it.
func (w *Worker) addReported(v *View, f *frame.Frame, it *reported, asOf world.Tick) bool {
	if w.rules.InRange(w.viewer, f.Index[f.Place[f.Lookup(it.id)]].Pos, w.rules.Kinds[it.kind], 1, 0) {
		return false
	}
	for i, e := range v.entries {
		if v.slots[i].id == it.id && !e.free() {
			return false
		}
	}
	i := v.add(0, it.id, owned|entry(v.self), asOf)
	v.slots[i].distant, v.slots[i].access = true, w.accessTo(v, it.row)
	v.distant.findOrAdd(it.id).ownedEntity = ownedEntity{id: it.id, slot: uint16(i), arrived: it.row.Meta().Arrived}
	w.dirty = append(w.dirty, uint16(i))
	return true
}
