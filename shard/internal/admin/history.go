package admin

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
)

// history remembers the last handoffs. A follower is only a position in it, so a slow one costs
// nothing, and finds out for itself what it has missed.
type history struct {
	mailbox  *handoff.Mailbox[handoff.Record]
	untraced atomic.Uint64

	// mu guards the rest, and makes its holder the mailbox's one consumer. No region takes it.
	mu sync.Mutex
	// ring holds handoff number n at n % size. There have been total.
	ring        []adminapi.Handoff
	size, total uint64
	// grown is closed, and replaced, when total rises.
	grown chan struct{}
	// playerName is asked as handoffs come in, since a player may be gone when they are read.
	playerName func(world.ID) string
	batch      []handoff.Record
}

func (h *history) init(queue int, size uint64) {
	h.mailbox, h.size, h.grown = handoff.NewMailbox[handoff.Record](queue), size, make(chan struct{})
	h.playerName = func(world.ID) string { return "" }
}

func (h *history) nameWith(playerName func(world.ID) string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.playerName = playerName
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
		h.ring[h.total%h.size] = adminapi.Handoff{Record: record, Player: h.playerName(record.Entity), Time: now}
		h.total++
	}
	close(h.grown)
	h.grown = make(chan struct{})
}

func (h *history) oldest() uint64 { return h.total - uint64(len(h.ring)) }

// filter reports whether a handoff is wanted.
type filter func(*adminapi.Handoff) bool

// cursor is how far a follower has read.
type cursor struct{ next, untraced uint64 }

// recent returns the last handoffs that are wanted, oldest first, and the position after them.
func (h *history) recent(wanted filter, limit int) ([]adminapi.Handoff, cursor) {
	h.drain()
	h.mu.Lock()
	defer h.mu.Unlock()
	found := []adminapi.Handoff{}
	for n := h.total; n > h.oldest() && len(found) < limit; n-- {
		if record := &h.ring[(n-1)%h.size]; wanted(record) {
			found = append(found, *record)
		}
	}
	slices.Reverse(found)
	return found, cursor{h.total, h.untraced.Load()}
}

// since returns the wanted handoffs from start on. If some of that time has been forgotten, it
// also returns a later start.
func (h *history) since(wanted filter, start time.Time) ([]adminapi.Handoff, time.Time) {
	h.drain()
	h.mu.Lock()
	defer h.mu.Unlock()
	if n := h.oldest(); n > 0 && h.ring[n%h.size].Time.After(start) {
		start = h.ring[n%h.size].Time
	}
	var found []adminapi.Handoff
	for n := h.oldest(); n < h.total; n++ {
		if record := &h.ring[n%h.size]; !record.Time.Before(start) && wanted(record) {
			found = append(found, *record)
		}
	}
	return found, start
}

// readBatch bounds what a follower holds while it is blocked in a write.
const readBatch = 256

// read advances a cursor. If it returns no events, more is closed when there may be some.
func (h *history) read(wanted filter, at *cursor) (events []adminapi.Event, more <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	now := cursor{max(at.next, h.oldest()), h.untraced.Load()}
	if missed := now.next - at.next + now.untraced - at.untraced; missed > 0 {
		events = append(events, adminapi.Event{Missed: missed})
	}
	for *at = now; at.next < h.total && len(events) < readBatch; at.next++ {
		if record := &h.ring[at.next%h.size]; wanted(record) {
			events = append(events, adminapi.Event{Handoff: new(*record)})
		}
	}
	return events, h.grown
}
