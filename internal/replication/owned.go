package replication

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// ownedEntity is an entity that the player owns, and so sees at any distance. In range it is read
// from the frame, and beyond from the reports that its region publishes on the far path.
type ownedEntity struct {
	id world.ID
	// slot is zero while it has none.
	slot uint16
	near bool
	// nearOnly is set for a kind without reports. Its record lasts only while it is in range.
	nearOnly bool
	// gone is why it no longer exists, or is no longer the player's. It is remembered until older reports have all come in.
	gone world.Reason
	// asOf is the tick of the freshest update, and arrived its Meta.Arrived when it got its slot.
	asOf, arrived world.Tick
	// told is View.told for this entity, whose updates may be late. fieldsChanged is its row's on this pass.
	told, fieldsChanged world.Tick
	// report is the last one, unless the frame has had a fresher update since.
	report world.Row
}

// ownedEntity returns the record of one of the player's entities, new if need be. Records are in
// order of id, since the order in which reports come depends on the layout.
func (v *View) ownedEntity(id world.ID) *ownedEntity {
	i, found := slices.BinarySearchFunc(v.ownedEntities, id, func(b ownedEntity, id world.ID) int { return cmp.Compare(b.id, id) })
	if !found {
		v.ownedEntities = slices.Insert(v.ownedEntities, i, ownedEntity{id: id})
	}
	return &v.ownedEntities[i]
}

// Hear takes a report on one of the player's entities. The view keeps its row.
func (v *View) Hear(report *world.Report) {
	if b := v.ownedEntity(report.Entity); report.AsOf > b.asOf {
		b.asOf, b.report, b.gone = report.AsOf, report.Row, report.Gone
	}
}

// mayHaveGained reports whether something that the view tracks can have become the player's since its last pass.
func (v *View) mayHaveGained(f *frame.Frame) bool { return v.rebound || f.OwnerChangedAfter(v.updated) }

// dismissGained despawns the tracked entities that are now the player's, so that they enter again as such.
func (w *Worker) dismissGained(v *View, f *frame.Frame) {
	v.rebound = false
	for i, e := range v.entries {
		if h := e.handle(); i != 0 && e&tracked != 0 && f.Index[f.Place[h]].Favoured && f.Row(h).Head().Owner == v.avatar {
			w.dismiss(v, i, world.OwnerChanged)
		}
	}
}

func (w *Worker) reviewOwnedEntities(v *View, f *frame.Frame) {
	for i := range v.ownedEntities {
		w.reviewOwnedEntity(v, f, &v.ownedEntities[i])
	}
	v.ownedEntities = slices.DeleteFunc(v.ownedEntities, func(b ownedEntity) bool { return b.nearOnly && b.gone != 0 || w.silent(&b, f.Tick) })
}

// silent reports that no report can still be on its way, even with a teleport of the owner between.
func (w *Worker) silent(b *ownedEntity, tick world.Tick) bool {
	return tick-b.asOf > 3*w.rules.FarTicks+3*world.ReportEvery
}

func (w *Worker) reviewOwnedEntity(v *View, f *frame.Frame, b *ownedEntity) {
	h := f.Lookup(b.id)
	place, wasNear := f.Place[h], b.near
	inRange := place != 0 && w.rules.InRange(w.viewer, f.Index[place].Pos, f.Kind(h), w.rules.LeaveFactor, 0)
	b.near = inRange && f.Row(h).Head().Owner == v.avatar
	// A late report must not add a second slot for what the player has given away and sees as any other.
	inView := place != 0 && w.marks[place] == w.epoch
	if b.near || b.slot != 0 {
		w.marks[place] = w.epoch
	}
	switch {
	case b.near:
		b.asOf, b.report, b.gone, b.nearOnly = f.Tick, world.Row{}, 0, f.Kind(h).OwnerSeesNearOnly
	case inRange:
		if b.gone == 0 {
			b.asOf, b.report, b.gone = f.Tick, world.Row{}, world.OwnerChanged
		}
	case wasNear && place == 0 && f.Tick-v.updated < w.rules.FarTicks && f.Tombstone(h) != world.OutOfRange:
		b.asOf, b.report, b.gone = f.Tick, world.Row{}, f.Tombstone(h)
	case b.nearOnly && f.Row(v.self).Meta().Arrived > v.updated:
		b.gone = world.Teleported
	case b.nearOnly:
		b.gone = f.Tombstone(h) // which is OutOfRange for one that is still there
	case w.silent(b, f.Tick):
		b.report, b.gone = world.Row{}, world.Despawned
	}

	row, i := b.row(f), int(b.slot)
	if !row.IsZero() {
		b.fieldsChanged = row.Meta().FieldsChanged
	}
	switch {
	case i != 0 && b.gone != 0:
		if b.gone != world.OutOfRange || !w.keepByReports(v, f, i, h, b.told) {
			w.dismiss(v, i, b.gone)
		}
		b.slot = 0
	case row.IsZero():
	case i == 0:
		if (b.near || !inView) && !slices.ContainsFunc(v.leaving, func(s uint16) bool { return v.slots[s].id == b.id }) {
			w.addOwnedEntity(v, b, row)
		}
	case row.Meta().Arrived != b.arrived:
		w.dismiss(v, i, world.Teleported)
		b.slot = 0
	case v.entries[i]&pending == 0 && row.Meta().Changed() > v.slots[i].since:
		w.dirty = append(w.dirty, b.slot)
	}
}

func (w *Worker) addOwnedEntity(v *View, b *ownedEntity, row world.Row) {
	b.arrived = row.Meta().Arrived
	if slot, told, wasDistant := w.takeFromReports(v, row); wasDistant {
		b.slot, b.told = slot, told
		return
	}
	b.slot = uint16(v.add(0, b.id, owned|entry(v.self), b.asOf))
	v.slots[b.slot].access, w.dirty = asOwner, append(w.dirty, b.slot)
}

// row returns the freshest copy of the entity, or the zero Row while it waits for its first report.
func (b *ownedEntity) row(f *frame.Frame) world.Row {
	if b.near {
		return f.Row(f.Lookup(b.id))
	}
	return b.report
}

func (v *View) ownedEntityIn(slot int) *ownedEntity {
	if v.slots[slot].distant {
		return &v.distant.find(v.slots[slot].id).ownedEntity
	}
	return &v.ownedEntities[slices.IndexFunc(v.ownedEntities, func(b ownedEntity) bool { return int(b.slot) == slot })]
}
