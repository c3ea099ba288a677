package membership

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Self returns this node as the member list has it, or would.
func (n *Node) Self() Member {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.self
}

// Members returns the member list as this node last read it, or nothing if it is not on that. The caller must not change it.
func (n *Node) Members() []Member {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.list == nil {
		return nil
	}
	return n.list.Members
}

// MembersOf returns those of a stored list.
func MembersOf(record store.Membership) []Member { return listOf(record).Members }

// ReceiverOf returns the member that a frame is for.
func ReceiverOf(frame []byte) grid.NodeID {
	r := codec.NewReader(frame)
	r.U64()
	return grid.NodeID(r.U64())
}

// AwaitsSlow reports that a member is silent while its process exists, and has not yet been so for too long.
func (n *Node) AwaitsSlow() bool {
	return len(n.others(func(_ grid.NodeID, p *peer, now time.Time) bool { return p.exists && !n.overdue(p, now, 0) })) > 0
}
