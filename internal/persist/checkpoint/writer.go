package checkpoint

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// Writer stores one node's share of each checkpoint of one generation. Its first part has all the
// node's entities, and each later one those that have changed since the last that was stored. So a
// capture may be dropped, and a write may fail, and the next one makes up for it.
//
// Any goroutine may use it, but only one at a time may call Write, and one Compact.
type Writer struct {
	rules *world.Rules
	store store.Checkpoints
	node  uint64

	mu sync.Mutex
	// last is the newest checkpoint that has been written, and parts are what makes it up.
	last   Mark
	parts  []Part
	serial uint64
	// compacting names the part that Compact is writing.
	compacting string
	entities   int
	// storedUntil has, for each region, the first tick that the parts lack.
	storedUntil map[*frame.Frame]world.Tick
	// spoilt is set if the parts cannot be relied on.
	spoilt bool
	// stopping is set once compacting is no longer worth the wait.
	stopping atomic.Bool

	// These belong to Write. ids has the entity that the parts have for each handle, and extras the
	// components that they have for each entity.
	ids    map[*frame.Frame][]world.ID
	extras map[world.ID]*world.Extra
}

// NewWriter returns one that has stored nothing.
func NewWriter(rules *world.Rules, to store.Checkpoints, lease store.WorldLease, node uint64) *Writer {
	return &Writer{rules: rules, store: to, node: node, last: Mark{Lease: lease}, extras: map[world.ID]*world.Extra{}}
}

// Changes is what a Writer lacks of one region. It shares no memory that the region writes.
type Changes struct {
	// Rest is the region's checkpoint without its rows.
	Rest *Checkpoint

	// frame only tells regions apart.
	frame *frame.Frame
	since world.Tick
	owned int
	// rows has the entity under each of the handles, or the zero Row.
	handles []frame.Handle
	rows    []world.Row
}

// Capture copies what has changed in a region, between its ticks. name returns the player of an avatar.
func (w *Writer) Capture(region tickio.Region, name func(world.ID) string) *Changes {
	f := region.Frame()
	c := &Changes{Rest: describeRegion(region, tickio.CaptureBacklog(region), name), frame: f, owned: f.OwnedCount()}
	w.mu.Lock()
	if !w.spoilt {
		c.since = w.storedUntil[f]
	}
	w.mu.Unlock()
	c.handles = slices.Collect(f.ChangedFrom(c.since))
	size := 0
	for _, h := range c.handles {
		if f.Owns(h) {
			size += f.Kind(h).RowSize
		}
	}
	copies := make([]byte, 0, size)
	c.rows = make([]world.Row, len(c.handles))
	for i, h := range c.handles {
		if f.Owns(h) {
			row, start := f.Row(h), len(copies)
			copies = append(copies, row.Bytes()...)
			c.rows[i] = world.RowAt(slices.Clip(copies[start:]), row.Extra)
		}
	}
	return c
}

// Rest returns the checkpoint of those regions without its rows.
func Rest(regions []*Changes) *Checkpoint {
	parts := make([]*Checkpoint, len(regions))
	for i, c := range regions {
		parts[i] = c.Rest
	}
	return Merge(parts)
}

// Spoil makes the writer store every entity again, since a part is damaged or gone.
func (w *Writer) Spoil() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.spoilt = true
}

// Share is one node's entry in a manifest. It is a plain value.
type Share struct {
	Tick  world.Tick
	Parts []Part
	// Compacting names a part that is not finished, and must not be deleted.
	Compacting string
}

// ErrOutdated refuses changes that were captured before those which have been written.
var ErrOutdated = errors.New("a later checkpoint has been written")

// change is an entity and its row, which is nil if it has left the node.
type change struct {
	id  world.ID
	row *world.Row
}

// Write stores the changes of all the node's regions, which are of one tick, and reads them back. rest
// is from Rest.
func (w *Writer) Write(ctx context.Context, regions []*Changes, rest *Checkpoint) (Share, error) {
	e := encoder{w.rules, rest.State.Tick}
	name, err := w.begin(regions, e.tick)
	if err != nil {
		return Share{}, err
	}
	encoded, err := Encode(w.rules, rest)
	if err != nil {
		return Share{}, err
	}
	changes := w.changesOf(regions)
	part, err := writePart(ctx, w.store, name, encoded, func(part *partWriter) (err error) {
		var record, scratch []byte
		for i := 0; i < len(changes) && err == nil; i++ {
			if c := changes[i]; c.row == nil {
				record = codec.AppendU64(record[:0], c.id)
			} else {
				record = e.record(record[:0], *c.row, w.extras[c.id], &scratch)
			}
			err = part.add(record)
		}
		return err
	})
	if err != nil {
		return Share{}, err
	}
	return w.finish(regions, changes, part, e.tick), nil
}

// begin returns the name of the next part.
func (w *Writer) begin(regions []*Changes, tick world.Tick) (string, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if tick < w.last.Tick || slices.ContainsFunc(regions, func(c *Changes) bool { return c.since > w.storedUntil[c.frame] }) {
		return "", ErrOutdated
	}
	if !slices.ContainsFunc(regions, func(c *Changes) bool { return c.since > 0 }) && w.spoilt {
		w.spoilt, w.parts, w.storedUntil, w.ids, w.extras, w.entities = false, nil, nil, nil, map[world.ID]*world.Extra{}, 0
	}
	w.serial++
	return partName(Mark{w.last.Lease, tick}, w.node, w.serial), nil
}

// changesOf returns one for each entity, in order of id.
func (w *Writer) changesOf(regions []*Changes) (changes []change) {
	for f, ids := range w.ids {
		if slices.ContainsFunc(regions, func(c *Changes) bool { return c.frame == f }) {
			continue
		}
		for _, id := range ids { // a new layout has replaced this region
			if id != 0 {
				changes = append(changes, change{id: id})
			}
		}
	}
	for _, c := range regions {
		ids := w.ids[c.frame]
		for i, h := range c.handles {
			now := idOf(c.rows[i])
			if now != 0 {
				changes = append(changes, change{now, &c.rows[i]})
			}
			if int(h) < len(ids) && ids[h] != 0 && ids[h] != now {
				changes = append(changes, change{id: ids[h]})
			}
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Compare(a.id, b.id) })
	// One that has left a region for another of this node has two.
	kept := changes[:0]
	for _, c := range changes {
		if last := len(kept) - 1; last >= 0 && kept[last].id == c.id {
			kept[last].row = cmp.Or(kept[last].row, c.row)
		} else {
			kept = append(kept, c)
		}
	}
	return kept
}

func idOf(row world.Row) world.ID {
	if row.IsZero() {
		return 0
	}
	return row.Head().ID
}

// finish notes what the parts now hold.
func (w *Writer) finish(regions []*Changes, changes []change, part Part, tick world.Tick) Share {
	for _, c := range changes {
		if c.row == nil {
			delete(w.extras, c.id)
		} else if len(w.rules.KindOf(*c.row).Declared) > 0 {
			w.extras[c.id] = c.row.Extra
		}
	}
	all, until, entities := map[*frame.Frame][]world.ID{}, map[*frame.Frame]world.Tick{}, 0
	for _, c := range regions {
		ids := w.ids[c.frame]
		for i, h := range c.handles {
			if missing := int(h) + 1 - len(ids); missing > 0 {
				ids = append(ids, make([]world.ID, missing)...)
			}
			ids[h] = idOf(c.rows[i])
		}
		all[c.frame], until[c.frame], entities = ids, tick+1, entities+c.owned
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.ids, w.storedUntil, w.entities, w.last.Tick = all, until, entities, tick
	share := Share{Tick: tick, Parts: append(slices.Clone(w.parts), part), Compacting: w.compacting}
	if part.Records > 0 {
		w.parts = append(w.parts, part)
	}
	return share
}
