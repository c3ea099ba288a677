package replication

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

const (
	// What records usually take. They only serve to guess whether all will fit.
	usualUpdateBytes, usualSpawnBytes = 14, 48
	// overdue is the wait after which an entity goes before all that have waited less.
	overdue = 500 * time.Millisecond
)

// prioritise sorts w.dirty by urgency, unless all of it is likely to be sent on this pass.
func (w *Worker) prioritise(v *View, f *frame.Frame) {
	room := min(int(v.budget.credit), protocol.MaxDatagram) - len(w.buffer)
	if len(w.dirty)*usualSpawnBytes <= room {
		return
	}
	size, waiting := 0, 0
	for _, i := range w.dirty {
		size += usualUpdateBytes + bit(v.entries[i]&(confirmed|left) == 0)*(usualSpawnBytes-usualUpdateBytes)
		waiting |= bit(v.entries[i]&left == 0 && v.since(int(i)) < v.updated)
	}
	// Further datagrams count only while nothing has had to wait. If records are larger than usual, some might
	// otherwise never get their turn.
	if waiting == 0 {
		room = max(room, min(int(v.budget.credit), int(window-1-v.inFlight())*protocol.MaxDatagram)*3/4-len(w.buffer))
	}
	if size <= room {
		return
	}
	order, late := w.candidates[:0], float64(overdue/w.rules.Period)
	for _, i := range w.dirty {
		order = append(order, ranked{rank: -float32(w.urgency(v, f, int(i), late)), slot: i})
	}
	slices.SortFunc(order, func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) })
	for n := range order {
		w.dirty[n] = order[n].slot
	}
	w.candidates = order
}

// urgency grows with waiting, and faster for what is near, so that near things stay fresh and
// nothing starves. What is the player's own, and despawns, go first.
func (w *Worker) urgency(v *View, f *frame.Frame, i int, late float64) float64 {
	e := v.entries[i]
	var urgency, waited float64
	switch {
	case i != 0 && e&tracked != 0:
		entry := &f.Index[f.Place[e.handle()]]
		kind := w.rules.Kinds[entry.Kind]
		waited = float64(f.Tick - v.since(i))
		urgency = waited * kind.Priority / (0.1 + entry.Pos.Dist(w.viewer)/kind.ViewDistance)
	case v.slots[i].distant: // as if at the edge of the view
		if o := v.ownedEntityIn(i); !o.report.IsZero() {
			waited = float64(o.asOf - v.since(i))
			urgency = waited * w.rules.KindOf(o.report).Priority / 1.1
		}
	default:
		return math.MaxFloat32
	}
	if waited > late {
		urgency += 1e4 * waited
	}
	return urgency
}
