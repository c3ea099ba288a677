package admin

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/unicode/norm"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// history remembers the last handoffs into this node. A follower is only a position in it, so a slow
// one costs nothing, and finds out for itself what it has missed.
type history struct {
	// id tells it from the node's history before a restart or a recovery.
	id       uint64
	mailbox  *handoff.Mailbox[handoff.Record]
	untraced atomic.Uint64

	// mu guards the rest, and makes its holder the mailbox's one consumer. No region takes it.
	mu sync.Mutex
	// ring holds handoff number n at n % size. There have been total.
	ring        []adminapi.Handoff
	size, total uint64
	// label adds names as handoffs come in, since a player or a node may be gone when they are read.
	label func(*adminapi.Handoff)
	batch []handoff.Record
}

func (h *history) init(queue int, size uint64) {
	h.id = rand.Uint64()
	h.mailbox, h.size, h.label = handoff.NewMailbox[handoff.Record](queue), size, func(*adminapi.Handoff) {}
}

func (h *history) labelWith(label func(*adminapi.Handoff)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.label = label
}

func (h *history) push(record handoff.Record) bool {
	ok := h.mailbox.Push(record)
	if !ok {
		h.untraced.Add(1)
	}
	return ok
}

func (h *history) drain() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.batch = h.batch[:0]
	for range h.mailbox.Len() {
		if record, ok := h.mailbox.Pop(); ok {
			h.batch = append(h.batch, record)
		}
	}
	if len(h.batch) == 0 {
		return
	}
	slices.SortStableFunc(h.batch, func(a, b handoff.Record) int { return cmp.Compare(a.Tick, b.Tick) })
	now := time.Now()
	for _, record := range h.batch {
		if h.total < h.size {
			h.ring = append(h.ring, adminapi.Handoff{})
		}
		h.ring[h.total%h.size] = adminapi.Handoff{Record: record, Time: now}
		h.label(&h.ring[h.total%h.size])
		h.total++
	}
}

func (h *history) oldest() uint64 { return h.total - uint64(len(h.ring)) }

// filter selects handoffs. The zero value selects all. It has no pointers, since gob takes one to
// zero for nil, and zero is a region.
type filter struct {
	Entities []world.ID
	// Player, in Unicode NFC, adds to Entities a player whose id is not known yet.
	Player  string
	Regions []grid.RegionID
	// Until, unless it is zero, is the last tick.
	Until world.Tick
}

func (f *filter) wants(h *adminapi.Handoff) bool {
	return (len(f.Entities) == 0 && f.Player == "" || slices.Contains(f.Entities, h.Entity) || f.Player != "" && norm.NFC.String(h.Player) == f.Player) &&
		(len(f.Regions) == 0 || slices.Contains(f.Regions, h.From) || slices.Contains(f.Regions, h.To)) &&
		(f.Until == 0 || h.Tick <= f.Until)
}

// cursor is how far a follower has read.
type cursor struct{ History, Next, Untraced uint64 }

// excerpt is a part of one node's history, oldest first.
type excerpt struct {
	Handoffs []adminapi.Handoff
	End      cursor
	// Missed is how many went by before Handoffs, and More is set if there are some after them.
	Missed uint64
	More   bool
	// Span is how far back from Now, on its node's clock, it is complete. Age is that of the history.
	Now       time.Time
	Span, Age time.Duration
	// Through is a tick up to which the node has no further handoffs to tell.
	Through world.Tick
}

// recent returns the last handoffs that are wanted.
func (h *history) recent(f filter, limit int) excerpt {
	h.drain()
	h.mu.Lock()
	defer h.mu.Unlock()
	e := excerpt{End: cursor{h.id, h.total, h.untraced.Load()}}
	for n := h.total; n > h.oldest() && len(e.Handoffs) < limit; n-- {
		if record := &h.ring[(n-1)%h.size]; f.wants(record) {
			e.Handoffs = append(e.Handoffs, *record)
		}
	}
	slices.Reverse(e.Handoffs)
	return e
}

// within returns the wanted handoffs of the last while, or of as much of it as is remembered.
func (h *history) within(f filter, span time.Duration) excerpt {
	h.drain()
	h.mu.Lock()
	defer h.mu.Unlock()
	now := time.Now()
	e := excerpt{End: cursor{h.id, h.total, h.untraced.Load()}, Now: now, Span: span}
	if n := h.oldest(); n > 0 {
		e.Span = min(span, now.Sub(h.ring[n%h.size].Time))
	}
	for n := h.oldest(); n < h.total; n++ {
		if record := &h.ring[n%h.size]; now.Sub(record.Time) <= e.Span && f.wants(record) {
			e.Handoffs = append(e.Handoffs, *record)
		}
	}
	return e
}

const endOfTime = world.Tick(math.MaxUint64)

// readBatch bounds what a follower holds of one node while it is blocked in a write.
const readBatch = 1024

// after returns the wanted handoffs that follow a cursor, and those before it that are later than a tick.
func (h *history) after(f filter, at cursor, sent world.Tick) excerpt {
	h.drain()
	h.mu.Lock()
	defer h.mu.Unlock()
	if at.History != h.id || at.Next > h.total || at.Untraced > h.untraced.Load() {
		at = cursor{}
	}
	e := excerpt{End: cursor{h.id, max(at.Next, h.oldest()), h.untraced.Load()}}
	for n := h.oldest(); sent != endOfTime && n < at.Next; n++ {
		if record := &h.ring[n%h.size]; record.Tick > sent && f.wants(record) {
			e.Handoffs = append(e.Handoffs, *record)
		}
	}
	e.Missed = e.End.Next - at.Next + e.End.Untraced - at.Untraced
	for ; e.End.Next < h.total && len(e.Handoffs) < readBatch; e.End.Next++ {
		if record := &h.ring[e.End.Next%h.size]; f.wants(record) {
			e.Handoffs = append(e.Handoffs, *record)
		}
	}
	e.More = e.End.Next < h.total
	return e
}
