// Package frame holds a region's entities, owned and ghost alike, and indexes them by cell.
//
// The region's goroutine writes a Frame between the end of simulation and Publish. At all other
// times it is immutable, apart from drafts and entities not yet shown, and any goroutine that
// the region lends it to may read it.
package frame

import (
	"iter"
	"math/bits"

	"github.com/worldmesh/worldmesh/internal/world"
)

// Handle finds an entity in one Frame without a map look-up. It stays the same while the entity
// is there, and names no other until Quarantine ticks after that. Zero is never an entity.
type Handle uint32

// Quarantine is how many ticks a departed entity's handle and tombstone are kept.
const Quarantine = 64

const (
	pageShift = 6
	pageSize  = 1 << pageShift
	// smallPageSize is how many handles of a kind's first page an instance uses, since most have few of each.
	smallPageSize = 16
)

// page holds 64 entities of one kind. Pages never move, so rows stay where they are.
type page struct {
	// What Row reads fills one cache line. The sizes are the kind's, repeated here to be one load nearer.
	rows               []byte
	rowSize, draftSize int
	// extras is nil unless the kind has them.
	extras *[pageSize]*world.Extra
	kind   *world.Kind
	first  Handle

	drafts []byte
	// A bit for each entity: that this region writes; that is also reported to a player; who also may be online.
	owned, possessed, attended uint64
	// active is a part of owned: see active.go.
	active uint64
	// changedAt is the page's part of the record in changes.go.
	changedAt *[pageSize]world.Tick
}

// tombstone is why and when an entity was last missing from the frame.
type tombstone struct {
	reason world.Reason
	tick   world.Tick
}

type departure struct {
	handle Handle
	tick   world.Tick
}

// table stores entities by handle.
type table struct {
	rules      *world.Rules
	pages      []*page
	pagesOf    [][]*page
	free       [][]Handle
	byID       map[world.ID]Handle
	tombstones []tombstone
	// departures are in order of tick.
	departures []departure
	ownedCount int
	// ownedByKind adds up to ownedCount.
	ownedByKind []int
	owners      owners
	// activePages are by kind.
	activePages []pageSet
	// lastChange is the latest changedAt of each page, so that a page without a change is not read.
	lastChange []world.Tick
}

func newTable(rules *world.Rules) table {
	return table{
		rules:       rules,
		pages:       []*page{{}},
		ownedByKind: make([]int, len(rules.Kinds)),
		pagesOf:     make([][]*page, len(rules.Kinds)),
		activePages: make([]pageSet, len(rules.Kinds)),
		lastChange:  make([]world.Tick, 1),
		free:        make([][]Handle, len(rules.Kinds)),
		byID:        map[world.ID]Handle{},
		tombstones:  make([]tombstone, pageSize),
		owners:      owners{online: map[world.ID]struct{}{}, counts: map[world.ID]int{}, aside: map[world.ID][]Handle{}},
	}
}

func (t *table) pageOf(h Handle) (p *page, index int) {
	return t.pages[h>>pageShift], int(h % pageSize)
}

// Lookup returns the handle of an entity that is here or lately was, or else zero.
func (t *table) Lookup(id world.ID) Handle { return t.byID[id] }

// Kind returns an entity's kind.
func (t *table) Kind(h Handle) *world.Kind { return t.pages[h>>pageShift].kind }

// Row returns an entity as it was last published.
func (t *table) Row(h Handle) world.Row {
	p, i := t.pageOf(h)
	var extra *world.Extra
	if p.extras != nil {
		extra = p.extras[i]
	}
	return world.RowAt(p.rows[i*p.rowSize:][:p.rowSize], extra)
}

// SetExtra replaces the Extra of an entity whose kind has one.
func (t *table) SetExtra(h Handle, extra *world.Extra) {
	p, i := t.pageOf(h)
	p.extras[i] = extra
}

// Draft returns the working copy of an owned entity.
func (t *table) Draft(h Handle) world.Draft {
	p, i := t.pageOf(h)
	size := p.draftSize
	return p.drafts[i*size : (i+1)*size]
}

// Owns reports whether this region is the entity's writer.
func (t *table) Owns(h Handle) bool {
	p, i := t.pageOf(h)
	return p.owned>>i&1 != 0
}

// OwnedCount returns how many entities this region writes.
func (t *table) OwnedCount() int { return t.ownedCount }

// OwnedByKind is OwnedCount for each kind. It is the frame's own memory.
func (t *table) OwnedByKind() []int { return t.ownedByKind }

// Own makes this region the writer of an entity whose row is stored.
func (f *Frame) Own(h Handle) {
	t := &f.table
	p, i := t.pageOf(h)
	if p.drafts == nil {
		p.drafts = p.kind.NewDrafts(len(p.rows) / p.rowSize)
	}
	row, draft := t.Row(h), t.Draft(h)
	asleep := row.Head().Sleep.Asleep()
	if *draft.Scratch() = (world.Scratch{Asleep: asleep}); asleep {
		f.setAlarm(h)
	}
	t.setActive(h, true)
	p.kind.Revert(draft, row)
	f.MarkChanged(h)
	p.owned |= 1 << i
	t.addPossession(h, row.Head())
	t.ownedCount++
	t.ownedByKind[p.kind.Index]++
}

// Disown ends this region's right to write an entity.
func (f *Frame) Disown(h Handle) {
	t := &f.table
	p, i := t.pageOf(h)
	f.MarkChanged(h)
	p.owned &^= 1 << i
	t.setActive(h, false)
	t.removePossession(h)
	t.ownedCount--
	t.ownedByKind[p.kind.Index]--
}

// Owned yields the entities of a kind that this region writes, sleepers included, in memory order.
func (t *table) Owned(kind *world.Kind) iter.Seq[Handle] {
	return handles(t.pagesOf[kind.Index], func(p *page) uint64 { return p.owned })
}

// Handles yields all that are set aside for a kind, used or not.
func (t *table) Handles(kind *world.Kind) iter.Seq[Handle] {
	return handles(t.pagesOf[kind.Index], func(*page) uint64 { return 1<<pageSize - 1 })
}

// AllOwned is Owned for every kind.
func (t *table) AllOwned() iter.Seq[Handle] {
	return handles(t.pages, func(p *page) uint64 { return p.owned })
}

func handles(pages []*page, maskOf func(*page) uint64) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for _, p := range pages {
			for mask := maskOf(p); mask != 0; mask &= mask - 1 {
				if !yield(p.first + Handle(bits.TrailingZeros64(mask))) {
					return
				}
			}
		}
	}
}

// allocate returns a handle for an entity that has none.
func (t *table) allocate(id world.ID, kind *world.Kind) Handle {
	free := t.free[kind.Index]
	if len(free) == 0 {
		size := pageSize
		if t.rules.Space.Instance != "" && len(t.pagesOf[kind.Index]) == 0 {
			size = smallPageSize
		}
		p := &page{
			kind: kind, first: Handle(len(t.pages) * pageSize), rows: make([]byte, size*kind.RowSize),
			rowSize: kind.RowSize, draftSize: kind.DraftSize, changedAt: new([pageSize]world.Tick),
		}
		if kind.HasExtra() {
			p.extras = new([pageSize]*world.Extra)
		}
		t.pages, t.lastChange = append(t.pages, p), append(t.lastChange, 0)
		t.pagesOf[kind.Index] = append(t.pagesOf[kind.Index], p)
		t.tombstones = append(t.tombstones, make([]tombstone, pageSize)...)
		for i := Handle(size); i > 0; i-- {
			free = append(free, p.first+i-1)
		}
	}
	h := free[len(free)-1]
	t.free[kind.Index] = free[:len(free)-1]
	t.byID[id] = h
	return h
}

// MarkRemoved records why an entity will be missing from the frame of tick.
func (f *Frame) MarkRemoved(h Handle, reason world.Reason, tick world.Tick) {
	f.tombstones[h] = tombstone{reason, tick}
	if f.departures = append(f.departures, departure{h, tick}); f.Asleep(h) {
		f.sleepers.leaving = append(f.sleepers.leaving, h)
	}
}

// Tombstone returns why an entity is missing from the frame.
func (t *table) Tombstone(h Handle) world.Reason {
	return max(t.tombstones[h].reason, world.OutOfRange)
}

// Removed yields the entities that have lately left the world, not just the halo, and why.
func (t *table) Removed() iter.Seq2[Handle, world.Reason] {
	return func(yield func(Handle, world.Reason) bool) {
		for _, d := range t.departures {
			if stone := t.tombstones[d.handle]; stone.tick == d.tick && stone.reason > world.OutOfRange && !yield(d.handle, stone.reason) {
				return
			}
		}
	}
}

// release frees the handles whose quarantine is over.
func (t *table) release(tick world.Tick) {
	n := 0
	for ; n < len(t.departures) && t.departures[n].tick+Quarantine <= tick; n++ {
		d := t.departures[n]
		if stone := t.tombstones[d.handle]; stone.reason != 0 && stone.tick == d.tick {
			t.tombstones[d.handle] = tombstone{}
			if id := t.Row(d.handle).Head().ID; t.byID[id] == d.handle {
				delete(t.byID, id)
			}
			kind := t.Kind(d.handle)
			if t.free[kind.Index] = append(t.free[kind.Index], d.handle); kind.HasExtra() {
				t.SetExtra(d.handle, nil)
			}
		}
	}
	if n > 0 {
		t.departures = t.departures[:copy(t.departures, t.departures[n:])]
	}
}
