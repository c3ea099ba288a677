package handoff

import (
	"slices"
	"sync/atomic"
)

// FarLog carries what may concern any region, such as a teleport. It is a lock-free ring to which
// every region publishes one entry a tick, and which every region reads delay ticks later. A region
// cannot start a tick until all have published what is due on it, which bounds how far regions
// drift apart. Any goroutine may use it. All regions read an entry, so none may write to it.
type FarLog[Entry any] struct {
	first, delay Tick
	regions      uint64
	slots        []farSlot[Entry]
	// earlier has the entries of the ticks before first, by the tick on which they are due.
	earlier map[Tick][]*Entry
}

// farSlot holds the entries of one tick. The ring has 3*delay slots: when a region publishes for tick
// T, all have published for T-delay, and so have read T-2*delay and what AppendMissed adds to it.
type farSlot[Entry any] struct {
	published atomic.Uint64
	// entries are by region. Counting them as published hands them to the readers.
	entries [][]*Entry
}

// NewFarLog returns the log of a world whose regions start with tick first. delay is at least one.
func NewFarLog[Entry any](regions int, first, delay Tick) *FarLog[Entry] {
	l := &FarLog[Entry]{
		first: first, delay: delay, regions: uint64(regions), slots: make([]farSlot[Entry], 3*delay), earlier: map[Tick][]*Entry{},
	}
	for i := range l.slots {
		l.slots[i].entries = make([][]*Entry, regions)
	}
	return l
}

// Restore adds an entry that was published for a tick before the first, under another layout or by
// another process. Call it before other goroutines use the log.
func (l *FarLog[Entry]) Restore(tick Tick, entry *Entry) {
	l.earlier[tick+l.delay] = append(l.earlier[tick+l.delay], entry)
}

// Publish stores a region's entry for tick, which may be nil. In a cluster, one more region stands for the other
// nodes, and has many. It reports whether that was the last region, so that the caller can wake those that wait.
func (l *FarLog[Entry]) Publish(region int, tick Tick, entries ...*Entry) (complete bool) {
	s, all := l.slot(tick)
	clear(s.entries[region])
	s.entries[region] = slices.DeleteFunc(append(s.entries[region][:0], entries...), func(e *Entry) bool { return e == nil })
	return s.published.Add(1) == all
}

// Open reports whether every entry that is due on tick has been published.
func (l *FarLog[Entry]) Open(tick Tick) bool {
	if tick < l.first+l.delay {
		return true
	}
	s, all := l.slot(tick - l.delay)
	return s.published.Load() >= all
}

// AppendDue appends the entries that are due on tick, for which the log must be Open.
func (l *FarLog[Entry]) AppendDue(due []*Entry, tick Tick) []*Entry {
	if tick < l.first+l.delay {
		return append(due, l.earlier[tick]...)
	}
	s, _ := l.slot(tick - l.delay)
	for _, entries := range s.entries {
		due = append(due, entries...)
	}
	return due
}

// AppendMissed appends the entries that fell due while those that are due on tick were in transit.
// The log must be Open for the tick before.
func (l *FarLog[Entry]) AppendMissed(missed []*Entry, tick Tick) []*Entry {
	for t := max(tick, l.delay) - l.delay + 1; t < tick; t++ {
		missed = l.AppendDue(missed, t)
	}
	return missed
}

// slot returns a tick's place in the ring, and its count of entries once that tick is complete.
func (l *FarLog[Entry]) slot(tick Tick) (s *farSlot[Entry], complete uint64) {
	n, size := uint64(tick-l.first), uint64(len(l.slots))
	return &l.slots[n%size], (n/size + 1) * l.regions
}
