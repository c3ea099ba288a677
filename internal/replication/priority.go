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
	if i == 0 || e&tracked == 0 {
		return math.MaxFloat32
	}
	entry := &f.Index[f.Place[e.handle()]]
	kind, waited := w.rules.Kinds[entry.Kind], float64(f.Tick-v.since(i))
	urgency := waited * kind.Priority / (0.1 + entry.Pos.Dist(w.viewer)/kind.ViewDistance)
	if waited > late {
		urgency += 1e4 * waited
	}
	return urgency
}
