package replication

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// An entity enters the view together with its values. Snapshots wait for the stream, so those are paced:
// they take half of the budget, and what is too large for one pass is sent ahead in parts.

// smallValues is the size up to which values are not worth dividing.
const smallValues = 256

// download is the one entity whose values are being sent in parts.
type download struct {
	slot uint16
	// row is the entity as it was at the start. records are its values, of which sent bytes have gone.
	// Another node encodes them again.
	row     world.Row
	records []byte
	sent    int
}

// writeFirstSights spawns as many unseen entries as there is room for, the most urgent first, and puts
// off the rest. It reports whether there are any of those.
func (w *Worker) writeFirstSights(v *View, f *frame.Frame) (waiting bool) {
	s, late := w.state, float64(overdue/w.rules.Period)
	for n := range s.unseen {
		s.unseen[n].rank = -float32(w.urgency(v, f, int(s.unseen[n].slot), late))
	}
	slices.SortFunc(s.unseen, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.slot, b.slot)) })
	if v.download != nil && !s.isWanted(v, f) {
		v.download = nil
	}
	// A download leaves half to smaller values, so that it does not keep everything else out of view.
	room, reserved := int(v.budget.credit/2), 0
	if v.download != nil {
		reserved = room / 2
	}
	for _, next := range s.unseen {
		switch it := v.subject(f, next.slot); {
		case it.slot == 0: // nothing can be played without the avatar
			w.writeFirstSight(v, it)
		case room <= reserved || v.download != nil && v.download.slot == it.slot:
		case s.weigh(it) <= max(room-reserved, smallValues):
			room -= v.budget.charge(w.writeFirstSight(v, it))
		case v.download == nil:
			v.download, reserved = &download{slot: it.slot, row: it.row.Clone()}, room
		}
	}
	if v.download != nil && room > 0 {
		w.writePart(v, f, room)
	}
	for _, next := range s.unseen {
		if v.entries[next.slot]&announced == 0 {
			waiting = true
			w.Stats.Postponed++
		}
	}
	return waiting
}

// isWanted reports whether the entity of the download still waits in its slot.
func (s *stateWriter) isWanted(v *View, f *frame.Frame) bool {
	d := v.download
	if !slices.ContainsFunc(s.unseen, func(r ranked) bool { return r.slot == d.slot }) {
		return false
	}
	was, is := d.row.Head(), v.subject(f, d.slot).row.Head()
	return was.ID == is.ID && was.Kind == is.Kind && was.Owner == is.Owner
}

// writeFirstSight returns how many bytes it wrote.
func (w *Worker) writeFirstSight(v *View, it subject) (size int) {
	s := w.state
	start := len(s.message)
	w.writeEntrance(v, it)
	for number, c := range s.components(it) {
		s.message = s.appendFirst(s.message, it, number, c)
		size += len(s.message) - start
		s.split()
		start = len(s.message)
	}
	return size
}

// writeEntrance spawns an entry, which then has nothing left for the snapshot.
func (w *Worker) writeEntrance(v *View, it subject) {
	w.writeSpawn(v, it)
	if v.entries[it.slot] &^= pending; v.entries[it.slot]&owned != 0 {
		v.slots[it.slot].since = v.ownedEntityIn(int(it.slot)).asOf
	}
}

// writePart sends up to room bytes of the download. The last part comes with the spawn, and with what has
// changed meanwhile.
func (w *Worker) writePart(v *View, f *frame.Frame, room int) {
	s, d := w.state, v.download
	it := v.subject(f, d.slot)
	if d.records == nil {
		then := subject{slot: it.slot, row: d.row, as: it.as}
		for number, c := range s.components(then) {
			d.records = s.appendFirst(d.records, then, number, c)
		}
	}
	rest := d.records[min(d.sent, len(d.records)):]
	part, flags := rest[:min(room, len(rest), splitStateAbove)], uint8(0)
	if d.sent == 0 {
		flags |= protocol.FirstPart
	}
	if d.sent += len(part); len(part) == len(rest) {
		flags |= protocol.LastPart
		w.writeEntrance(v, it)
	}
	s.message = protocol.AppendBlock(s.message, int(d.slot), protocol.PartBlock, flags, part)
	if v.budget.charge(len(part)); flags&protocol.LastPart != 0 {
		s.writeDifferences(it, d.row)
		v.download = nil
	}
}
