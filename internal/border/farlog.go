package border

import (
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
)

// FarLog is the far path: a lock-free ring on which every region publishes one entry a tick, and which
// every region reads delay ticks later. A region cannot start a tick until all have published what
// is due on it, which bounds how far regions drift apart. Any goroutine may use it.
type FarLog struct {
	first, delay world.Tick
	regions      uint64
	slots        []slot
	// earlier are the entries from before first that have yet to arrive, or arrived less than delay ago.
	earlier []*Far
}

// slot holds the entries of one tick. The ring has 3*delay of them: when a region publishes for tick T,
// all have published for T-delay, and so have done reading T-2*delay and what AppendMissed adds to it.
type slot struct {
	published  atomic.Uint64
	farEntries []atomic.Pointer[Far]
}

// NewFarLog returns the far log of a world whose regions start with tick first. earlier are entries
// that were made before that, under another layout or by another process.
func NewFarLog(regions int, first, delay world.Tick, earlier ...*Far) *FarLog {
	b := &FarLog{first: first, delay: delay, regions: uint64(regions), slots: make([]slot, 3*delay), earlier: earlier}
	for i := range b.slots {
		b.slots[i].farEntries = make([]atomic.Pointer[Far], regions)
	}
	return b
}

// Publish publishes what a region has to say about tick, which may be nil. It reports whether that
// was the last entry for the tick, so that the caller can wake those who wait.
func (b *FarLog) Publish(region int, tick world.Tick, far *Far) (complete bool) {
	d, all := b.slot(tick)
	d.farEntries[region].Store(far)
	return d.published.Add(1) == all
}

// Open reports whether every entry that is due on tick is there.
func (b *FarLog) Open(tick world.Tick) bool {
	if tick < b.first+b.delay {
		return true
	}
	d, all := b.slot(tick - b.delay)
	return d.published.Load() >= all
}

// AppendDue appends the entries that are due on tick, for which the log must be Open.
func (b *FarLog) AppendDue(due []*Far, tick world.Tick) []*Far {
	if tick < b.first+b.delay {
		for _, far := range b.earlier {
			if far.Tick+b.delay == tick {
				due = append(due, far)
			}
		}
		return due
	}
	d, _ := b.slot(tick - b.delay)
	for i := range d.farEntries {
		if far := d.farEntries[i].Load(); far != nil {
			due = append(due, far)
		}
	}
	return due
}

// AppendMissed appends the entries that fell due while those that are due on tick were under way.
// The log must be Open for the tick before.
func (b *FarLog) AppendMissed(missed []*Far, tick world.Tick) []*Far {
	for t := max(tick, b.delay) - b.delay + 1; t < tick; t++ {
		missed = b.AppendDue(missed, t)
	}
	return missed
}

// slot returns a tick's place in the ring, and its count of entries once that tick is complete.
func (b *FarLog) slot(tick world.Tick) (d *slot, complete uint64) {
	n, size := uint64(tick-b.first), uint64(len(b.slots))
	return &b.slots[n%size], (n/size + 1) * b.regions
}
