package transport

import (
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/session"
)

// maxForwarded is more than a tick's snapshots for a full node.
const maxForwarded = 1 << 15

// forwarded is a snapshot from another node that is numbered and waits to be sent.
type forwarded struct {
	to       *connection
	count    uint32
	datagram []byte
}

// forwardQueue grows as it is needed, so it costs a lone server nothing. Any goroutine may use it.
type forwardQueue struct {
	wake    chan struct{}
	mu      sync.Mutex
	waiting []forwarded
}

// push reports whether there was room.
func (q *forwardQueue) push(next forwarded) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == maxForwarded {
		return false
	}
	q.waiting = append(q.waiting, next)
	wait.Signal(q.wake)
	return true
}

// swap returns all that waits, and reuses the memory of spare.
func (q *forwardQueue) swap(spare []forwarded) (taken []forwarded) {
	q.mu.Lock()
	defer q.mu.Unlock()
	taken, q.waiting = q.waiting, spare[:0]
	return taken
}

var _ session.Forwarder = (*connection)(nil)

// ForwardSnapshot implements session.Forwarder. It numbers the snapshot at once, since the next may
// come from a region of this node, or belong to the next generation.
func (c *connection) ForwardSnapshot(datagram []byte) {
	if c.server.options.Traffic.RelayedSnapshots.Add(1); !c.admitSnapshot(datagram) {
		return
	}
	if !c.server.forwarded.push(forwarded{c, c.sent.Load(), datagram}) {
		c.server.options.Traffic.DroppedSnapshots.Add(1)
	}
}

// forward sends other nodes' snapshots until the server closes.
func (s *server) forward() {
	for batch := []forwarded(nil); ; clear(batch) {
		if _, err := wait.For(s.ctx, s.forwarded.wake); err != nil {
			return
		}
		batch = s.forwarded.swap(batch)
		for _, next := range batch {
			// One that a later snapshot has overtaken no longer has its place in QUIC's queue.
			if int32(next.count-next.to.proven.Load()) > 0 {
				next.to.transmit(next.datagram)
			}
		}
	}
}
