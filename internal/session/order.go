package session

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"unique"

	"github.com/worldmesh/worldmesh/internal/world"
)

// One entity's notices reach a player's gateway by several ways: a tell from the sender's region, a
// multicast from the viewer's, and either of those may change nodes. So the gateway holds a notice
// until nothing that was sent before it can still come. That is when every region has finished the
// tick before, which a world that keeps time has long done, or the notice's own tick if it has an Order.

// reorderBuffer has the notices that have come early. No region gets more than FarTicks ahead of
// another, which bounds it. Any goroutine may use it.
type reorderBuffer struct {
	// finished is stored only once all that it frees has been sent, so that nothing overtakes that.
	finished atomic.Uint64
	mu       sync.Mutex
	held     []heldNotice
	buffer   []byte
}

type heldNotice struct {
	inputQueue *InputQueue
	message    unique.Handle[string]
	tick       world.Tick
	order      uint32
}

func (n *heldNotice) due(finished uint64) bool {
	return uint64(n.tick) <= finished || n.order == 0 && uint64(n.tick) == finished+1
}

// SendNotice implements replication.Listener. Any goroutine may call it.
func (l *InputQueue) SendNotice(message []byte, tick world.Tick, order uint32) {
	if l.proxy != nil {
		l.session.Tell(message, tick, order)
		return
	}
	l.noteNotice()
	if d := l.session.directory.Load(); d == nil || !d.early.hold(heldNotice{inputQueue: l, tick: tick, order: order}, message) {
		l.deliver(notice{message: message, tick: tick, order: order})
	}
}

// hold keeps a copy of a notice, or reports false if it may be sent now.
func (b *reorderBuffer) hold(n heldNotice, message []byte) bool {
	if n.due(b.finished.Load()) {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if n.due(b.finished.Load()) {
		return false
	}
	// A notice to many comes once for each, and one copy serves them all.
	n.message = unique.Make(string(message))
	b.held = append(b.held, n)
	return true
}

// Finished says that every region of the world has finished a tick, and that all which they sent
// here up to then has come. It must be called in order of tick.
func (d *Directory) Finished(tick world.Tick) {
	d.repeats.clear(d.courier)
	d.early.release(tick)
	d.transfersFinished(tick)
}

func (b *reorderBuffer) release(tick world.Tick) {
	b.mu.Lock()
	defer b.mu.Unlock()
	slices.SortStableFunc(b.held, func(m, n heldNotice) int { return cmp.Or(cmp.Compare(m.tick, n.tick), cmp.Compare(m.order, n.order)) })
	sent := 0
	for ; sent < len(b.held) && b.held[sent].due(uint64(tick)); sent++ {
		if n := &b.held[sent]; n.inputQueue.session.inputQueue.Load() == n.inputQueue {
			b.buffer = append(b.buffer[:0], n.message.Value()...)
			n.inputQueue.deliver(notice{message: b.buffer, tick: n.tick, order: n.order})
		}
	}
	b.held = slices.Delete(b.held, 0, sent)
	b.finished.Store(uint64(tick))
}
