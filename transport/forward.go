package transport

import "github.com/worldmesh/worldmesh/internal/session"

// maxForwarded is more than a tick's snapshots for a full node.
const maxForwarded = 1 << 15

// forwarded is a snapshot from another node that is numbered and waits to be sent.
type forwarded struct {
	to       *connection
	count    uint32
	datagram []byte
}

var _ session.Forwarder = (*connection)(nil)

// ForwardSnapshot implements session.Forwarder. It numbers the snapshot at once, since the next may
// come from a region of this node, or belong to the next generation.
func (c *connection) ForwardSnapshot(datagram []byte) {
	if c.server.options.Traffic.RelayedSnapshots.Add(1); !c.admitSnapshot(datagram) {
		return
	}
	select {
	case c.server.forwarded <- forwarded{c, c.sent.Load(), datagram}:
	default:
		c.server.options.Traffic.DroppedSnapshots.Add(1)
	}
}

// forward sends other nodes' snapshots until the server closes.
func (s *server) forward() {
	for {
		select {
		case <-s.ctx.Done():
			return
		case next := <-s.forwarded:
			// One that a later snapshot has overtaken no longer has its place in QUIC's queue.
			if int32(next.count-next.to.proven.Load()) > 0 {
				next.to.transmit(next.datagram)
			}
		}
	}
}
