package membership

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A node that has lost the store cannot learn of a new member, which finds the lease run out and
// would start a second world. So it answers the heartbeats of strangers for as long as they call.

// maxCallers bounds the strangers that are answered at a time.
const maxCallers = 256

// caller is a process that sends heartbeats and is not in this node's member list.
type caller struct {
	id      grid.NodeID
	address string
	heard   time.Time
}

// noteCaller needs the lock.
func (n *Node) noteCaller(id grid.NodeID, address string) {
	now := n.options.Now()
	if address == "" || now.Sub(n.polled) < n.options.Timeout/2 {
		return
	}
	if i := slices.IndexFunc(n.callers, func(c caller) bool { return c.id == id }); i >= 0 {
		n.callers[i].heard = now
	} else if len(n.callers) < maxCallers {
		n.callers = append(n.callers, caller{id, address, now})
		n.options.Network.Open(uint64(id), address)
	}
}

// dropCallers forgets those that have become members or have fallen silent. The lock must be held.
func (n *Node) dropCallers(now time.Time) {
	n.callers = slices.DeleteFunc(n.callers, func(c caller) bool {
		member, silent := n.peers[c.id] != nil, now.Sub(c.heard) > n.options.Timeout
		if silent && !member {
			n.options.Network.Drop(uint64(c.id))
		}
		return member || silent
	})
}
