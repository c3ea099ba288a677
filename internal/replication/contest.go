package replication

import (
	"math"
	"slices"
)

const (
	// incumbency counts an entity that is in view as a fifth nearer than it is, so that two at the
	// cap's edge do not keep changing places. It applies to squared distances.
	incumbency = 0.8 * 0.8
	// engaged ranks before every distance.
	engaged = -1
)

// ranked is an item in an order that the lowest rank leads.
type ranked struct {
	rank float32
	// item is a number among reports.
	item uint32
	// slot is zero if it is not in view.
	slot uint16
	kind uint8
}

// contestant is a rank above a number that names the entity, so that the lowest wins and none are equal.
type contestant uint64

func newContestant(rank float32, number uint32) contestant {
	if rank == engaged {
		return contestant(number)
	}
	return contestant(math.Float32bits(rank)+1)<<32 | contestant(number)
}

func (c contestant) number() uint32 { return uint32(c) }

// level orders contestants as their ranks do. It is zero for one that is engaged.
func (c contestant) level() uint32 { return uint32(c >> 32) }

// quota is one kind's part in a contest for the places of a view.
type quota struct {
	contestants     []contestant
	wanted, granted int
	// limit is the rank up to which findRivals has found all of the kind, once searched is set.
	limit    float32
	searched bool
}

func (w *Worker) resetQuotas() {
	for k := range w.quotas {
		w.quotas[k] = quota{contestants: w.quotas[k].contestants[:0]}
	}
}

// countUpTo returns how many contestants have at most that rank.
func (q *quota) countUpTo(rank float32) (n int) {
	last := newContestant(rank, math.MaxUint32)
	for _, c := range q.contestants {
		n += bit(c <= last)
	}
	return n
}

// split returns the nearest, as many as are granted, with all that are engaged; and the rest.
func (q *quota) split() (winners, losers []contestant) {
	n := max(q.granted, q.countUpTo(engaged))
	partition(q.contestants, n)
	return q.contestants[:n], q.contestants[n:]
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
	for k := range w.quotas {
		w.quotas[k].granted = 0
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

// selectFairly leaves in w.candidates the nearest of each kind, as many as its share, and calls lose for the rest.
func (w *Worker) selectFairly(lose func(ranked)) {
	w.resetQuotas()
	for n, c := range w.candidates {
		q := &w.quotas[c.kind]
		q.contestants, q.wanted = append(q.contestants, newContestant(c.rank, uint32(n))), q.wanted+1
	}
	if !w.divide() {
		return
	}
	const lost = math.MaxUint32
	for k := range w.quotas {
		_, losers := w.quotas[k].split()
		for _, c := range losers {
			lose(w.candidates[c.number()])
			w.candidates[c.number()].item = lost
		}
	}
	w.candidates = slices.DeleteFunc(w.candidates, func(c ranked) bool { return c.item == lost })
}

// partition reorders a list without repeats so that its first n are the lowest, in linear time.
func partition[T ~uint64](list []T, n int) {
	for n > 0 && n < len(list) {
		a, b, c := list[0], list[len(list)/2], list[len(list)-1]
		// With two left the pivot must be the higher, or none would be below it.
		if len(list) == 2 {
			list[0], list[1] = min(a, b), max(a, b)
			return
		}
		if below := gather(list, max(min(a, b), min(max(a, b), c))); n <= below {
			list = list[:below]
		} else {
			list, n = list[below:], n-below
		}
	}
}

// gather moves to the front those that are below pivot, and counts them.
// It always swaps, since a branch here would be mispredicted half of the time.
func gather[T ~uint64](list []T, pivot T) (n int) {
	for i, c := range list {
		list[i], list[n] = list[n], c
		n += bit(c < pivot)
	}
	return n
}
