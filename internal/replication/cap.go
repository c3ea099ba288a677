package replication

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

const (
	// incumbency counts an entity that is in view as a fifth nearer than it is, so that two at the
	// cap's edge do not keep changing places. It applies to squared distances.
	incumbency = 0.8 * 0.8
	// engaged ranks before every distance.
	engaged = -1
)

// ranked is an entity in a contest that the lowest rank wins.
type ranked struct {
	rank   float32
	handle frame.Handle
	// slot is zero if it is not in view.
	slot uint16
}

func (w *Worker) reselectTicks() int { return max(int(world.ReselectEvery/w.rules.Period), 1) }

func (w *Worker) rank(v *View, f *frame.Frame, entry *frame.IndexEntry) float32 {
	if entry.Favoured && f.Row(entry.Handle).Head().Focus == v.avatar {
		return engaged
	}
	dx, dy, dz := entry.Pos.X-w.viewer.X, entry.Pos.Y-w.viewer.Y, entry.Pos.Z-w.viewer.Z
	return float32(dx*dx + dy*dy + dz*dz)
}

// findRivals is findCandidates for a full view. In a crowd most of what is in range has no chance,
// so it looks only a little beyond the farthest in view. It reports whether that found more than
// fit, in which case nothing beyond could have won.
func (w *Worker) findRivals(v *View, f *frame.Frame) bool {
	const beyond = 1.1
	var limit float32
	for _, e := range v.entries {
		if entry := &f.Index[f.Place[e.handle()]]; !entry.Favoured {
			limit = max(limit, beyond*w.rank(v, f, entry))
		}
	}
	w.candidates = w.candidates[:0]
	x, y := w.viewer.X, w.viewer.Y
	for _, span := range w.spansAround(f) {
		entries, marks := f.Index[span.Start:span.End], w.marks[span.Start:span.End]
		for i := range entries {
			dx, dy := entries[i].Pos.X-x, entries[i].Pos.Y-y
			if (bit(float32(dx*dx+dy*dy) <= limit)|bit(entries[i].Favoured))&bit(marks[i] != w.epoch) != 0 {
				w.consider(v, f, &entries[i])
			}
		}
	}
	w.candidates = slices.DeleteFunc(w.candidates, func(c ranked) bool { return c.rank > limit })
	within := len(w.candidates)
	for i, e := range v.entries {
		within += bit(i != 0 && e&tracked != 0 && w.rank(v, f, &f.Index[f.Place[e.handle()]])*incumbency <= limit)
	}
	return within > w.rules.MaxVisible
}

// applyCap holds the candidates against those in view, and leaves the winners in w.candidates.
func (w *Worker) applyCap(v *View, f *frame.Frame) {
	for i, e := range v.entries {
		if i != 0 && e&tracked != 0 {
			rank := w.rank(v, f, &f.Index[f.Place[e.handle()]]) * incumbency
			w.candidates = append(w.candidates, ranked{rank, e.handle(), uint16(i)})
		}
	}
	all, keep := w.candidates, w.rules.MaxVisible
	partition(all, keep)
	for _, c := range all[keep:] {
		if c.rank < 0 {
			all[keep] = c
			keep++
		} else if c.slot != 0 {
			w.dismiss(v, int(c.slot), world.OverCap)
		}
	}
	w.candidates = all[:keep]
}

// partition reorders list so that its first n are those of the lowest rank, in linear time.
func partition(list []ranked, n int) {
	for n > 0 && n < len(list) {
		a, b, c := list[0].rank, list[len(list)/2].rank, list[len(list)-1].rank
		pivot := max(min(a, b), min(max(a, b), c))
		below := gather(list, pivot, false)
		if n <= below {
			list = list[:below]
			continue
		}
		if below == 0 {
			below = gather(list, pivot, true)
		}
		list, n = list[below:], n-below
	}
}

// gather moves to the front those that rank below pivot, or also equal to it, and counts them.
// It always swaps, since a branch here would be mispredicted half of the time.
func gather(list []ranked, pivot float32, orEqual bool) int {
	n, equal := 0, bit(orEqual)
	for i, c := range list {
		list[i], list[n] = list[n], c
		n += bit(c.rank < pivot) | equal&bit(c.rank <= pivot)
	}
	return n
}
