package frame

import (
	"cmp"
	"iter"
	"math"
	"slices"
	"unsafe"

	"github.com/worldmesh/worldmesh/internal/base/prefetch"
	"github.com/worldmesh/worldmesh/internal/base/rangefilter"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region/geom"
)

// Frame is what a region knows of the world at the end of a tick.
type Frame struct {
	table
	Tick world.Tick
	// Index has first the sleepers, in an order that depends on the layout and with gaps between cells, and then
	// Awake. Index[0] stands for whatever is missing. Like a gap, it has no Handle and is infinitely far away.
	Index []IndexEntry
	// X and Y are the index entries' positions again, rounded and padded for package rangefilter.
	X, Y []float32
	// Place is each handle's index in Index, or zero.
	Place []int32
	// Spots repeats by handle what the review of a view reads of Place and Index.
	Spots []rangefilter.Spot
	// Cells are those that hold an entity of Awake, in order.
	Cells []Cell
	// Notices are this tick's multicasts, in order of source.
	Notices []world.Notice
	// HasNotices tells by handle whether an entity has any Notices.
	HasNotices []bool
	// Newcomers are the sources of Notices that have lately arrived, whether or not they are in the
	// frame. Each stands where it began the tick.
	Newcomers []world.Row
	// Globals has the value of each of Rules.Globals. It and Clock are the same in every region.
	Globals []*world.Blob
	Clock   world.Clock

	// sure has each kind's Spot.Sure.
	sure         []uint16
	staged       []staged
	order, spare []placed
	movers       []placed
	noisy        []Handle
	sightings    *sightings
	hash         runningHash
	buildings    buildings
	sleepers     sleepers
	alarms       alarms
	woken        []Handle
	wokenDue     int
}

// IndexEntry is the part of an entity that a scan reads, packed into half a cache line.
type IndexEntry struct {
	Pos    geom.Vec3
	Handle Handle
	// Changed is the low bits of the last tick on which there was something to tell clients.
	Changed uint16
	Kind    uint8
	// Favoured is set if some viewer sees the entity whatever the view cap.
	Favoured bool
}

// Age returns how many ticks before now the entity last changed. After MaxAge it starts again from zero, so it
// is never too high.
func (e *IndexEntry) Age(now world.Tick) uint16 { return uint16(now) - e.Changed }

// MaxAge is the highest Age.
const MaxAge = math.MaxUint16

// Cell is a cell that is not empty.
type Cell struct {
	Key grid.Key
	Span
}

// Span is the part of Frame.Index from Start up to End.
type Span struct{ Start, End int32 }

// staged is an entity's entry in the coming frame.
type staged struct {
	entry IndexEntry
	key   grid.Key
	tick  world.Tick
}

type placed struct {
	key    grid.Key
	id     world.ID
	handle Handle
}

func (a placed) compare(b placed) int {
	return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.id, b.id))
}

var nowhere = IndexEntry{Pos: geom.Vec3{X: math.Inf(1)}}

// asleepKey is the staged key of a sleeper, and that of no cell.
const asleepKey = ^grid.Key(0)

// New returns the empty frame of tick.
func New(rules *world.Rules, tick world.Tick) *Frame {
	f := &Frame{table: newTable(rules), Tick: tick, Index: []IndexEntry{nowhere}, X: make([]float32, 1), Y: make([]float32, 1)}
	f.sleepers.end = 1
	for _, kind := range rules.Kinds {
		f.sure = append(f.sure, sureDistance(rules, kind))
	}
	f.grow()
	return f
}

// Rules returns the rules of the frame's world.
func (f *Frame) Rules() *world.Rules { return f.rules }

// Find returns the handle of an entity that is in the frame, or else zero.
func (f *Frame) Find(id world.ID) Handle {
	if h := f.byID[id]; f.Place[h] != 0 {
		return h
	}
	return 0
}

// Store copies a row into the table and returns its handle. h is what Lookup gave for it. The row's
// Extra may be a patch, which applies to the entity's in the last frame. For one that was not there or
// has another owner, and so other components in its ghosts, it applies to an empty Extra.
func (f *Frame) Store(h Handle, row world.Row) Handle {
	kind := f.rules.KindOf(row)
	if h == 0 || f.Kind(h) != kind {
		h = f.allocate(row.Head().ID, kind)
		f.grow()
	}
	stored := f.Row(h)
	f.tombstones[h] = tombstone{}
	fresh := f.Place[h] == 0
	if !fresh && stored.Head().Owner != row.Head().Owner {
		fresh = true
		f.noteNewOwner(h)
	}
	copy(stored.Bytes(), row.Bytes())
	switch {
	case !kind.HasExtra():
	case fresh:
		f.SetExtra(h, kind.Merge(nil, row.Extra))
	case row.Extra != nil:
		f.SetExtra(h, kind.Merge(stored.Extra, row.Extra))
	}
	return h
}

func (f *Frame) grow() {
	if missing := len(f.pages)*pageSize - len(f.Place); missing > 0 {
		f.Place = append(f.Place, make([]int32, missing)...)
		f.Spots = append(f.Spots, make([]rangefilter.Spot, missing)...)
		f.HasNotices = append(f.HasNotices, make([]bool, missing)...)
		f.staged = append(f.staged, make([]staged, missing)...)
	}
}

// Show puts an entity into the next frame, as its row now is. It must be called once on every
// tick for each entity that is to stay, but for a sleeper that has not changed: that stays until MarkRemoved.
func (f *Frame) Show(h Handle, row world.Row) {
	head, s, tick := row.Head(), &f.staged[h], f.Tick+1
	key := f.rules.Grid.CellOf(head.Pos).Key()
	if s.key == asleepKey {
		f.sleepers.leaving = append(f.sleepers.leaving, h)
	}
	if head.Sleep.Asleep() {
		key, f.sleepers.coming = asleepKey, append(f.sleepers.coming, placed{key, head.ID, h})
	} else if key != s.key || f.Place[h] == 0 {
		f.movers = append(f.movers, placed{key, head.ID, h})
	}
	s.key, s.tick = key, tick
	s.entry = IndexEntry{
		Pos:      head.Pos,
		Handle:   h,
		Changed:  uint16(row.Meta().Changed()),
		Kind:     head.Kind,
		Favoured: head.Focus != 0 || head.Owner != 0 && !head.IsAvatar(),
	}
}

// Staged reports whether an entity has been shown for the next frame.
func (f *Frame) Staged(h Handle) bool { return f.staged[h].tick > f.Tick }

// Stays reports whether an entity will be in the next frame, as far as is known by now.
func (f *Frame) Stays(h Handle) bool {
	return f.Staged(h) || f.Asleep(h) && f.tombstones[h].reason == 0
}

// All yields the index entries of all entities, sleepers included.
func (f *Frame) All() iter.Seq[*IndexEntry] {
	return func(yield func(*IndexEntry) bool) {
		for i := range f.Index {
			if f.Index[i].Handle != 0 && !yield(&f.Index[i]) {
				return
			}
		}
	}
}

// Publish makes the next frame out of what was shown, and keeps notices until the one after.
// Few entities change cells on a tick, so it sorts only those and merges them with the rest.
func (f *Frame) Publish(notices []world.Notice) {
	f.Tick++
	slices.SortFunc(f.movers, placed.compare)
	f.publishSleepers()
	old, movers, first := f.order, f.movers, f.sleepers.end
	f.order, f.Index, f.Cells = f.spare, f.Index[:first], f.Cells[:0]
	room := len(old) + len(movers) + rangefilter.Padding
	f.X, f.Y = slices.Grow(f.X[:first], room), slices.Grow(f.Y[:first], room)
	for i, p := range old {
		if next := i + 16; next < len(old) { // the order of cells jumps all over what is kept by handle
			prefetch.Value(&f.staged[old[next].handle], int(unsafe.Sizeof(staged{})))
		}
		if s := &f.staged[p.handle]; s.tick != f.Tick {
			f.drop(p.handle)
		} else if s.key == p.key {
			for ; len(movers) > 0 && movers[0].key <= p.key && movers[0].compare(p) < 0; movers = movers[1:] {
				f.add(movers[0])
			}
			f.add(p)
		}
	}
	for _, p := range movers {
		f.add(p)
	}
	f.spare, f.movers = world.Emptied(old), world.Emptied(f.movers)
	if f.rules.Terrain != nil {
		f.placeBuildings()
	}
	f.sleepers.leaving, f.sleepers.coming = world.Emptied(f.sleepers.leaving), world.Emptied(f.sleepers.coming)
	f.release(f.Tick)
	f.setNotices(notices)
}

func (f *Frame) add(p placed) {
	place := int32(len(f.Index))
	if n := len(f.Cells); n == 0 || f.Cells[n-1].Key != p.key {
		f.Cells = append(f.Cells, Cell{Key: p.key, Span: Span{Start: place}})
	}
	f.Cells[len(f.Cells)-1].End = place + 1
	entry := &f.staged[p.handle].entry
	f.setPlace(entry, place)
	f.Index, f.X, f.Y = append(f.Index, *entry), append(f.X, float32(entry.Pos.X)), append(f.Y, float32(entry.Pos.Y))
	f.order = append(f.order, p)
}

// drop removes an entity that was not shown. Unless it was marked as removed, it has left the halo.
func (f *Frame) drop(h Handle) {
	f.clearPlace(h)
	if f.tombstones[h].reason == 0 {
		f.MarkRemoved(h, world.OutOfRange, f.Tick)
	}
}

func (f *Frame) setNotices(notices []world.Notice) {
	for _, h := range f.noisy {
		f.HasNotices[h] = false
	}
	f.Notices, f.noisy = notices, f.noisy[:0]
	slices.SortStableFunc(notices, func(a, b world.Notice) int { return cmp.Compare(a.Source, b.Source) })
	for i := range notices {
		if h := f.byID[notices[i].Source]; h != 0 {
			f.HasNotices[h] = true
			f.noisy = append(f.noisy, h)
		}
	}
}

// NoticesOf returns one entity's multicasts of this tick, in the order in which it sent them.
func (f *Frame) NoticesOf(id world.ID) []world.Notice {
	start, _ := slices.BinarySearchFunc(f.Notices, id, func(n world.Notice, id world.ID) int { return cmp.Compare(n.Source, id) })
	end := start
	for end < len(f.Notices) && f.Notices[end].Source == id {
		end++
	}
	return f.Notices[start:end]
}
