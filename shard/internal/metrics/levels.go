package metrics

import (
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
)

// maxRegions is the most that a layout can have.
const maxRegions = 4096

// levels keeps what each region of a space last reported, and adds it up when it is scraped. So the number of
// series does not depend on the layout.
type levels struct {
	space   string
	regions []level
	// used is how much of regions the layout has.
	used, newest atomic.Int64
	kinds        int
}

// level fills one cache line, which only its region writes.
type level struct {
	tick, players, ghosts, asleep, queueDepth atomic.Int64
	// entities is by kind. It is made at the region's first report.
	entities atomic.Pointer[[]atomic.Int64]
	_        [16]byte
}

func (l *levels) record(r *engine.Report) {
	slot := r.Index
	region := &l.regions[slot]
	region.recordEntities(r.KindEntities, l.kinds)
	region.players.Store(int64(r.Players))
	region.ghosts.Store(int64(r.Ghosts))
	region.asleep.Store(int64(r.Asleep))
	region.queueDepth.Store(int64(r.QueueDepth))
	region.tick.Store(int64(r.Tick))
	raise(&l.used, int64(slot)+1)
	raise(&l.newest, int64(r.Tick))
}

func (v *level) recordEntities(byKind []int, kinds int) {
	if v.entities.Load() == nil {
		v.entities.CompareAndSwap(nil, new(make([]atomic.Int64, kinds)))
	}
	gauges := *v.entities.Load()
	for kind := range gauges {
		var n int64
		if kind < len(byKind) {
			n = int64(byKind[kind])
		}
		if gauges[kind].Load() != n { // which costs far less than a store
			gauges[kind].Store(n)
		}
	}
}

// resize forgets the regions beyond a new layout's, and counts its new ones as empty until they report.
func (l *levels) resize(regions int) {
	for i := l.used.Load(); i < int64(regions); i++ {
		l.record(&engine.Report{Index: int(i), Tick: world.Tick(l.newest.Load())})
	}
	l.used.Store(int64(regions))
}

// restart forgets a generation, whose ticks may be ahead of the next one's.
func (l *levels) restart(regions int, tick world.Tick) {
	l.used.Store(0)
	l.newest.Store(int64(tick))
	l.resize(regions)
}

func raise(mark *atomic.Int64, to int64) {
	for old := mark.Load(); old < to && !mark.CompareAndSwap(old, to); {
		old = mark.Load()
	}
}

func (l *levels) init(space string, regions, kinds int) {
	l.space, l.regions, l.kinds = space, make([]level, regions), kinds
}

func (l *levels) sum(farTicks world.Tick, of func(*level) int64) (total int64) {
	// A region that is farther behind than regions can drift is no longer in the layout.
	oldest := max(l.newest.Load()-2*int64(farTicks), 1)
	for i := range l.used.Load() {
		if region := &l.regions[i]; region.tick.Load() >= oldest {
			total += of(region)
		}
	}
	return total
}

func (v *level) allEntities() (total int64) {
	byKind := *v.entities.Load()
	for kind := range byKind {
		total += byKind[kind].Load()
	}
	return total
}
