package handoff

import (
	"math/bits"
	"sync/atomic"
)

// Mailbox is a bounded queue that any number of goroutines may push to and one may pop from.
// It uses atomics alone: neither end ever waits for the other.
type Mailbox[T any] struct {
	slots []slot[T]
	shift int
	// The padding keeps producers and the consumer off each other's cache lines.
	_    [64]byte
	tail atomic.Uint64
	_    [56]byte
	head atomic.Uint64
	_    [56]byte
}

// slot takes turns: on lap n of the ring it is free while turn is 2n and full while it is 2n+1.
// Zero is a valid start, so the memory of a large mailbox is not touched until it is used.
type slot[T any] struct {
	turn  atomic.Uint64
	value T
}

// NewMailbox returns a mailbox that holds capacity values, rounded up to a power of two.
func NewMailbox[T any](capacity int) *Mailbox[T] {
	shift := bits.Len(uint(max(capacity, 1) - 1))
	return &Mailbox[T]{slots: make([]slot[T], 1<<shift), shift: shift}
}

// Push adds v, or reports false if the mailbox is full.
func (m *Mailbox[T]) Push(v T) bool {
	for {
		at := m.tail.Load()
		s, free := m.slotAt(at)
		switch turn := s.turn.Load(); {
		case turn < free:
			return false
		case turn == free && m.tail.CompareAndSwap(at, at+1):
			s.value = v
			s.turn.Store(free + 1)
			return true
		}
	}
}

// Pop removes the oldest value, or reports false if there is none. A value whose Push is still
// under way counts as none, and hides those behind it until that Push returns.
func (m *Mailbox[T]) Pop() (v T, ok bool) {
	at := m.head.Load()
	s, free := m.slotAt(at)
	if s.turn.Load() != free+1 {
		return v, false
	}
	v, s.value = s.value, v
	s.turn.Store(free + 2)
	m.head.Store(at + 1)
	return v, true
}

// Len returns about how many values are queued. Any goroutine may call it.
func (m *Mailbox[T]) Len() int {
	head := m.head.Load()
	return min(int(m.tail.Load()-head), len(m.slots))
}

func (m *Mailbox[T]) slotAt(position uint64) (s *slot[T], freeTurn uint64) {
	return &m.slots[position&uint64(len(m.slots)-1)], position >> m.shift * 2
}
