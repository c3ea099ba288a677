package replication

import (
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/prefetch"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// This file chooses what a view has when more is in range than it may hold. The order of a crowd depends on the
// layout and on who else has used it, so neither who wins nor the slot that they get may follow from that order.

// rival is added to the place of a contestant that is not in view. The number of one that is in view is its slot,
// so that it wins a tie.
const rival = 1 << 31

func (w *Worker) reselectTicks() int { return max(int(world.ReselectEvery/w.rules.Period), 1) }

func (w *Worker) rank(v *View, f *frame.Frame, entry *frame.IndexEntry) float32 {
	if entry.Favoured && f.Row(entry.Handle).Head().Focus == v.avatar {
		return engaged
	}
	return w.squaredDistance(entry)
}

func (w *Worker) squaredDistance(entry *frame.IndexEntry) float32 {
	dx, dy, dz := entry.Pos.X-w.viewer.X, entry.Pos.Y-w.viewer.Y, entry.Pos.Z-w.viewer.Z
	return float32(dx*dx + dy*dy + dz*dz)
}

// overBudget reports whether what is entering and what is in view are more of some kind than its budget allows.
func (w *Worker) overBudget(v *View, f *frame.Frame) bool {
	if !w.hasBudgets || len(w.entering) == 0 {
		return false
	}
	w.resetQuotas()
	for _, h := range w.entering {
		w.quotas[f.Kind(h).Index].wanted++
	}
	for _, e := range v.entries[1:] {
		w.quotas[f.Kind(e.handle()).Index].wanted += bit(e&tracked != 0)
	}
	return w.divide()
}

// reselect holds what is in range against what is in view. It dismisses the losers, and leaves the winners that
// are new in w.entering, the nearest of each kind first.
func (w *Worker) reselect(v *View, f *frame.Frame) {
	w.resetQuotas()
	w.markLeaving(v, f)
	low, high := w.cellsInRange()
	w.crowd.cover(f, low, high, w.rules.Grid.CellOf(w.viewer))
	for _, it := range w.crowd.favouring(v.avatar) {
		if w.marks[it.place] != w.epoch {
			w.enterRival(v, f, it.place)
		}
	}
	w.enterIncumbents(v, f)
	v.full = w.findRivals(v, f)

	w.entering, w.evicted = w.entering[:0], zeroed(w.evicted, (len(v.entries)+63)/64)
	for k := range w.quotas {
		winners, losers := w.quotas[k].split()
		w.breakTie(f, winners, losers)
		for _, c := range losers {
			if n := c.number(); n < rival {
				w.evicted[n/64] |= 1 << (n % 64)
				prefetch.Value(&v.slots[n], 1)
			}
		}
		w.listEntering(f, winners)
	}
	w.evict(v)
}

// enterIncumbents enters those in view, and guesses from them how far to look for each kind's rivals.
func (w *Worker) enterIncumbents(v *View, f *frame.Frame) {
	for i, e := range v.entries {
		if i == 0 || e&tracked == 0 {
			prefetch.Value(&v.slots[i], 1) // a winner may get it
			continue
		}
		entry := &f.Index[f.Spots[e.handle()].Place]
		q, rank := &w.quotas[entry.Kind], w.squaredDistance(entry)*incumbency
		if q.limit += rank; entry.Favoured && w.rank(v, f, entry) == engaged {
			rank = engaged
		}
		q.contestants = append(q.contestants, newContestant(rank, uint32(i)))
	}
	for k := range w.quotas {
		// Those in view fill a disc, so that the last ranks at twice their mean.
		const beyond = 2.3
		switch q, kind, count := &w.quotas[k], w.rules.Kinds[k], w.crowd.kinds[k].count; {
		case count <= w.rules.MaxVisible:
			q.limit = math.MaxFloat32
		case len(q.contestants) > 0:
			q.limit = max(beyond*q.limit/float32(len(q.contestants)), 1)
		default:
			q.limit = max(float32(kind.ViewDistance*kind.ViewDistance)*float32(w.rules.MaxVisible)/float32(count), 1)
		}
	}
}

// findRivals enters what is not in view, and divides the view among the kinds. It looks farther for each kind until
// that has more than it is granted, since then nothing beyond could win. It reports whether any kind has.
func (w *Worker) findRivals(v *View, f *frame.Frame) (short bool) {
	for again := true; again; {
		for k := range w.quotas {
			if q := &w.quotas[k]; !q.searched {
				w.search(v, f, k)
				q.searched, q.wanted = true, q.countUpTo(q.limit)
			}
		}
		short, again = w.divide(), false
		for k := range w.quotas {
			if q := &w.quotas[k]; q.granted == q.wanted && q.limit < math.MaxFloat32 {
				q.limit, q.searched, again = 2*q.limit, false, true
			}
		}
	}
	return short
}

// search enters the rivals of a kind up to its limit, or all of them if that is beyond its range.
func (w *Worker) search(v *View, f *frame.Frame, kind int) {
	q := &w.quotas[kind]
	radius := math.Sqrt(float64(q.limit))
	if farthest := w.rules.Kinds[kind].ViewDistance; radius >= farthest {
		radius, q.limit = farthest, math.MaxFloat32
	}
	w.found = w.crowd.appendUnmarked(w.found[:0], kind, w.viewer, radius, w.marks, w.epoch)
	for _, place := range w.found {
		w.enterRival(v, f, place)
	}
}

func (w *Worker) enterRival(v *View, f *frame.Frame, place int32) {
	if entry := &f.Index[place]; w.mayEnter(v, f, entry) {
		q := &w.quotas[entry.Kind]
		q.contestants = append(q.contestants, newContestant(w.rank(v, f, entry), rival+uint32(place)))
	}
	w.marks[place] = w.epoch
}

func idOfRival(f *frame.Frame, c contestant) world.ID {
	return f.Row(f.Index[c.number()-rival].Handle).Head().ID
}

// breakTie lets the lowest ids win among rivals that rank as the last winner does.
func (w *Worker) breakTie(f *frame.Frame, winners, losers []contestant) {
	if len(winners) == 0 || len(losers) == 0 {
		return
	}
	last := slices.Max(winners)
	if last.number() < rival || slices.Min(losers).level() != last.level() {
		return
	}
	all, first := winners[:len(winners)+len(losers)], last>>32<<32|rival
	start := gather(all, first)
	tied := all[start : start+gather(all[start:], first+rival)]
	w.ids = w.ids[:0]
	for _, c := range tied {
		w.ids = append(w.ids, idOfRival(f, c))
	}
	partition(w.ids, len(winners)-start)
	highest, n := slices.Max(w.ids[:len(winners)-start]), 0
	for i, c := range tied {
		if idOfRival(f, c) <= highest {
			tied[i], tied[n] = tied[n], c
			n++
		}
	}
}

// listEntering adds the winners that are not in view to w.entering. It overwrites its argument.
func (w *Worker) listEntering(f *frame.Frame, winners []contestant) {
	n := 0
	for _, c := range winners {
		winners[n] = c
		n += bit(c.number() >= rival)
	}
	winners = winners[:n]
	slices.Sort(winners)
	for len(winners) > 0 {
		first := len(w.entering)
		for level := winners[0].level(); len(winners) > 0 && winners[0].level() == level; winners = winners[1:] {
			w.entering = append(w.entering, f.Index[winners[0].number()-rival].Handle)
		}
		if tied := w.entering[first:]; len(tied) > 1 {
			sortByID(f, tied)
		}
	}
}

// evict is dismiss for all of w.evicted at once, which spares a search of w.dirty for each.
func (w *Worker) evict(v *View) {
	w.dirty = slices.DeleteFunc(w.dirty, func(i uint16) bool { return w.evicted[i/64]>>(i%64)&1 != 0 })
	w.suspects = w.suspects[:0]
	for n, mask := range w.evicted {
		w.suspects = appendBits(w.suspects, 64*n, mask)
	}
	for _, i := range w.suspects {
		if w.remove(v, int(i), world.OverCap); !v.entries[i].free() {
			w.dirty = append(w.dirty, i)
		}
	}
}
