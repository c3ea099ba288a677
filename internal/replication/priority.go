package replication

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/world/frame"
)

const (
	// What records usually take. They only serve to guess whether all will fit.
	usualUpdateBytes, usualSpawnBytes = 14, 48
	// overdue is the wait after which an entity goes before all that have waited less.
	overdue = 500 * time.Millisecond
)

// prioritise sorts w.dirty by urgency, unless all of it is likely to fit in room bytes.
func (w *Worker) prioritise(v *View, f *frame.Frame, room int) {
	if len(w.dirty)*usualSpawnBytes <= room {
		return
	}
	for _, i := range w.dirty {
		room -= usualUpdateBytes + bit(v.entries[i]&(confirmed|left) == 0)*(usualSpawnBytes-usualUpdateBytes)
	}
	if room >= 0 {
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
