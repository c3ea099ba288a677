package frame

import (
	"iter"

	"github.com/worldmesh/worldmesh/internal/world"
)

// This file is the one record of which entities have changed. Whatever must cost nothing for an entity
// that stays as it is, as the hash does, remembers a tick and asks for what has changed since.

// MarkChanged notes that an owned entity differs in the next frame in anything that Kind.Hash covers.
func (f *Frame) MarkChanged(h Handle) {
	p, i := f.pageOf(h)
	f.lastChange[h>>pageShift], p.changedAt[i] = f.Tick+1, f.Tick+1
}

// ChangedFrom yields the entities that have changed on tick or later, and the handles that the region has
// come to own or ceased to own then. For tick zero it yields every handle, used or not.
func (f *Frame) ChangedFrom(tick world.Tick) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for n, last := range f.lastChange[1:] {
			if last < tick {
				continue
			}
			p := f.pages[n+1]
			for i, at := range p.changedAt {
				if at >= tick && !yield(p.first+Handle(i)) {
					return
				}
			}
		}
	}
}

type runningHash struct {
	// sum is that of byHandle, which holds for every entity that has not changed on stale or later.
	sum      uint64
	byHandle []uint64
	stale    world.Tick
	scratch  []byte
}

// Hash returns the sum of the hashes of the owned entities. It hashes only those that have changed since
// its last call. Only the region's goroutine may call it, and between ticks.
func (f *Frame) Hash() uint64 {
	r := &f.hash
	r.byHandle = append(r.byHandle, make([]uint64, len(f.Place)-len(r.byHandle))...)
	for h := range f.ChangedFrom(r.stale) {
		r.sum, r.byHandle[h] = r.sum-r.byHandle[h], 0
		if f.Owns(h) {
			r.byHandle[h] = f.Kind(h).Hash(f.Row(h), &r.scratch)
			r.sum += r.byHandle[h]
		}
	}
	r.stale = f.Tick + 1
	return r.sum
}
