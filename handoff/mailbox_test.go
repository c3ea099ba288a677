package handoff_test

import (
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/worldmesh/worldmesh/handoff"
)

func TestMailboxHoldsItsCapacityOnEveryLap(t *testing.T) {
	for asked, holds := range map[int]int{0: 1, 1: 1, 2: 2, 5: 8, 64: 64} {
		m := handoff.NewMailbox[int](asked)
		for lap := range 3 {
			for n := range holds {
				if !m.Push(lap + n) {
					t.Fatalf("a mailbox for %d was full at %d", asked, n)
				}
			}
			if m.Push(-1) || m.Len() != holds {
				t.Fatalf("a mailbox for %d holds %d, want %d", asked, m.Len(), holds)
			}
			for n := range holds {
				if v, ok := m.Pop(); !ok || v != lap+n {
					t.Fatalf("popped %d, %t, want %d", v, ok, lap+n)
				}
			}
			if v, ok := m.Pop(); ok || m.Len() != 0 {
				t.Fatalf("an empty mailbox gave %d", v)
			}
		}
	}
}

// The values point at plain memory, so the race detector also checks that a push publishes it.
func TestMailboxLosesNothingAndKeepsEachProducersOrder(t *testing.T) {
	type item struct{ producer, n int }
	const producers, each = 16, 4000
	for _, capacity := range []int{1, 8, 1024} {
		m := handoff.NewMailbox[*item](capacity)
		var group sync.WaitGroup
		for producer := range producers {
			group.Go(func() {
				for n := range each {
					for v := (&item{producer, n}); !m.Push(v); {
						runtime.Gosched()
					}
				}
			})
		}
		for m.Len() < capacity { // so that producers are sure to meet a full mailbox
			runtime.Gosched()
		}
		var next [producers]int
		for received := 0; received < producers*each; {
			v, ok := m.Pop()
			if !ok {
				runtime.Gosched()
				continue
			}
			if v.n != next[v.producer] {
				t.Fatalf("capacity %d: got %+v, want number %d", capacity, *v, next[v.producer])
			}
			next[v.producer]++
			received++
		}
		group.Wait()
		if v, ok := m.Pop(); ok {
			t.Fatalf("capacity %d: %+v came twice", capacity, *v)
		}
	}
}

// channel is a buffered channel used as a mailbox is: neither end blocks.
type channel chan int

func (c channel) Push(v int) bool {
	select {
	case c <- v:
		return true
	default:
		return false
	}
}

func (c channel) Pop() (v int, ok bool) {
	select {
	case v = <-c:
		return v, true
	default:
		return 0, false
	}
}

type queue interface {
	Push(v int) bool
	Pop() (int, bool)
}

func BenchmarkQueue(b *testing.B) {
	const capacity = 1 << 16
	for _, producers := range []int{1, 8} {
		b.Run(fmt.Sprintf("producers=%d/mailbox", producers), func(b *testing.B) { pump(b, handoff.NewMailbox[int](capacity), producers) })
		b.Run(fmt.Sprintf("producers=%d/channel", producers), func(b *testing.B) { pump(b, make(channel, capacity), producers) })
	}
}

func pump(b *testing.B, q queue, producers int) {
	var group sync.WaitGroup
	b.ResetTimer()
	for producer := range producers {
		group.Go(func() {
			for n := producer; n < b.N; n += producers {
				for !q.Push(n) {
					runtime.Gosched()
				}
			}
		})
	}
	for received := 0; received < b.N; {
		if _, ok := q.Pop(); ok {
			received++
		} else {
			runtime.Gosched()
		}
	}
	group.Wait()
}
