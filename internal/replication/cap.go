package replication

import (
	"math"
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
	kind uint8
}

func (w *Worker) reselectTicks() int { return max(int(world.ReselectEvery/w.rules.Period), 1) }

func (w *Worker) rank(v *View, f *frame.Frame, entry *frame.IndexEntry) float32 {
	if entry.Favoured && f.Row(entry.Handle).Head().Focus == v.avatar {
		return engaged
	}
	dx, dy, dz := entry.Pos.X-w.viewer.X, entry.Pos.Y-w.viewer.Y, entry.Pos.Z-w.viewer.Z
	return float32(dx*dx + dy*dy + dz*dz)
}

// quota is one kind's part in a contest for the places of a view.
type quota struct {
	wanted, granted int
	// next is where selectFairly puts the kind's next contestant.
	next int
	// limit is the highest rank that findRivals looks at.
	limit float32
}

// divide gives each kind an equal share of the view, and what a kind cannot use to the others. It reports
// whether any gets less than it wants.
func (w *Worker) divide() (short bool) {
	lacks := func(k int) int {
		wanted := w.quotas[k].wanted
		if most := w.rules.Kinds[k].MaxVisible; most > 0 {
			wanted = min(wanted, most)
		}
		return wanted - w.quotas[k].granted
	}
	for room := w.rules.MaxVisible; room > 0; {
		open := 0
		for k := range w.quotas {
			open += bit(lacks(k) > 0)
		}
		if open == 0 {
			break
		}
		each := max(room/open, 1)
		for k := range w.quotas {
			n := min(each, lacks(k), room)
			w.quotas[k].granted, room = w.quotas[k].granted+n, room-n
		}
	}
	return slices.ContainsFunc(w.quotas, func(q quota) bool { return q.granted < q.wanted })
}

// findRivals is findCandidates for a full view. In a crowd most of what is in range has no chance, so for
// the kinds that have used up their share it looks only a little beyond the farthest in view. It reports
// whether that found more of each than fit, in which case nothing beyond could have won.
func (w *Worker) findRivals(v *View, f *frame.Frame) bool {
	const beyond = 1.1
	quotas, most := w.quotas, 0
	clear(quotas)
	w.contestants = w.appendIncumbents(w.contestants[:0], v, f)
	for _, c := range w.contestants {
		q := &quotas[c.kind]
		q.wanted, q.limit, most = q.wanted+1, max(q.limit, c.rank*(beyond/incumbency)), max(most, q.wanted+1)
	}
	for k, kind := range w.rules.Kinds {
		if n := quotas[k].wanted; n == 0 || n < most-1 && n != kind.MaxVisible {
			quotas[k].limit = math.MaxFloat32
		}
	}
	w.candidates = w.candidates[:0]
	x, y := w.viewer.X, w.viewer.Y
	for _, span := range w.spansAround(f) {
		entries, marks := f.Index[span.Start:span.End], w.marks[span.Start:span.End]
		for i := range entries {
			dx, dy := entries[i].Pos.X-x, entries[i].Pos.Y-y
			if (bit(float32(dx*dx+dy*dy) <= quotas[entries[i].Kind].limit)|bit(entries[i].Favoured))&bit(marks[i] != w.epoch) != 0 {
				w.consider(v, f, &entries[i])
			}
		}
	}
	w.candidates = slices.DeleteFunc(w.candidates, func(c ranked) bool { return c.rank > quotas[c.kind].limit })
	for _, c := range w.candidates {
		quotas[c.kind].wanted++
	}
	return w.divide() && !slices.ContainsFunc(quotas, func(q quota) bool { return q.limit < math.MaxFloat32 && q.granted == q.wanted })
}

func (w *Worker) appendIncumbents(list []ranked, v *View, f *frame.Frame) []ranked {
	for i, e := range v.entries {
		if i != 0 && e&tracked != 0 {
			entry := &f.Index[f.Place[e.handle()]]
			list = append(list, ranked{w.rank(v, f, entry) * incumbency, e.handle(), uint16(i), entry.Kind})
		}
	}
	return list
}

// overflows reports whether the candidates and those in view are more than the cap or a kind's budget allows.
func (w *Worker) overflows(v *View, f *frame.Frame) bool {
	if v.others+len(w.candidates) > w.rules.MaxVisible {
		return true
	}
	if !w.hasBudgets || len(w.candidates) == 0 && !v.full {
		return false
	}
	clear(w.quotas)
	for _, c := range w.candidates {
		w.quotas[c.kind].wanted++
	}
	for _, e := range v.entries[1:] {
		w.quotas[f.Kind(e.handle()).Index].wanted += bit(e&tracked != 0)
	}
	return w.divide()
}

// applyCap holds the candidates against those in view, and leaves the winners in w.candidates.
func (w *Worker) applyCap(v *View, f *frame.Frame) {
	w.candidates = w.appendIncumbents(w.candidates, v, f)
	for _, c := range w.selectFairly() {
		if c.slot != 0 {
			w.dismiss(v, int(c.slot), world.OverCap)
		}
	}
}

// selectFairly leaves in w.candidates the nearest of each kind, as many as its share, and all that are
// engaged. It returns the rest.
func (w *Worker) selectFairly() (losers []ranked) {
	clear(w.quotas)
	for _, c := range w.candidates {
		w.quotas[c.kind].wanted++
	}
	if !w.divide() {
		return nil
	}
	total := 0
	for k := range w.quotas {
		w.quotas[k].next, total = total, total+w.quotas[k].wanted
	}
	w.contestants = slices.Grow(w.contestants[:0], total)[:total]
	for _, c := range w.candidates {
		w.contestants[w.quotas[c.kind].next] = c
		w.quotas[c.kind].next++
	}
	w.candidates, losers = w.candidates[:0], w.contestants[:0]
	for _, q := range w.quotas {
		group := w.contestants[q.next-q.wanted : q.next]
		partition(group, q.granted)
		w.candidates = append(w.candidates, group[:q.granted]...)
		for _, c := range group[q.granted:] {
			if c.rank < 0 {
				w.candidates = append(w.candidates, c)
			} else {
				losers = append(losers, c)
			}
		}
	}
	return losers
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
