package frame

import (
	"iter"
	"math/bits"

	"github.com/worldmesh/worldmesh/internal/world"
)

// An owned entity is active if the region has work for it on this tick: it is awake, has been woken, or has
// fallen asleep so lately that it still remembers moves. A tick visits no page without an active entity.

// pageSet has a bit for each page.
type pageSet []uint64

func (s *pageSet) set(p *page, member bool) {
	word, bit := int(p.first>>pageShift/64), uint64(1)<<(p.first>>pageShift%64)
	for len(*s) <= word {
		*s = append(*s, 0)
	}
	if (*s)[word] &^= bit; member {
		(*s)[word] |= bit
	}
}

// handlesIn is handles for the pages of a set.
func (t *table) handlesIn(set pageSet, maskOf func(*page) uint64) iter.Seq[Handle] {
	return func(yield func(Handle) bool) {
		for word, members := range set {
			for ; members != 0; members &= members - 1 {
				p := t.pages[word*64+bits.TrailingZeros64(members)]
				for mask := maskOf(p); mask != 0; mask &= mask - 1 {
					if !yield(p.first + Handle(bits.TrailingZeros64(mask))) {
						return
					}
				}
			}
		}
	}
}

// Active yields the owned entities of a kind that the tick has work for, in memory order. The loop may
// disown the entity that it is at, or put it to sleep. Only the region's goroutine may call it.
func (t *table) Active(kind *world.Kind) iter.Seq[Handle] {
	return t.handlesIn(t.activePages[kind.Index], func(p *page) uint64 { return p.active })
}

func (t *table) setActive(h Handle, active bool) {
	p, i := t.pageOf(h)
	if p.active &^= 1 << i; active {
		p.active |= 1 << i
	}
	t.activePages[p.kind.Index].set(p, p.active != 0)
}

// Wake lets an owned entity's code run on this tick. Its row stays asleep until it is committed.
func (f *Frame) Wake(h Handle) {
	p, i := f.pageOf(h)
	if scratch := f.Draft(h).Scratch(); p.active>>i&1 == 0 || scratch.Asleep {
		f.setActive(h, true)
		scratch.Asleep, f.woken = false, append(f.woken, h)
	}
}

// Woken returns the sleepers that the frame's tick has woken: those for which WakeDue found a cause, and the
// others. They are the frame's own memory.
func (f *Frame) Woken() (due, others []Handle) { return f.woken[:f.wokenDue], f.woken[f.wokenDue:] }

// Sleep is for an owned entity whose row has just been committed asleep.
func (f *Frame) Sleep(h Handle, changed bool) {
	if changed {
		f.setAlarm(h)
	}
	if f.Kind(h).RemembersMoves(f.Row(h)) {
		f.Draft(h).Scratch().Asleep = true
	} else {
		f.setActive(h, false)
	}
}
