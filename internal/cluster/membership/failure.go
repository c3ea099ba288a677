package membership

import (
	"context"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A member whose heartbeats have stopped is given up after a time that depends on what its kernel says:
//
//	its process has ended    once one heartbeat is missing
//	nothing                  the timeout: the machine or the network has gone
//	its process exists       several timeouts: it is slow or paused
//
// Wrong evidence costs a recovery or a longer pause. It is never unsafe, since the next generation
// fences the member that was removed, dead or not.

const (
	slowTimeouts = 5
	// maxPatience is below the longest pause that a link outlasts.
	maxPatience = 50 * time.Second
)

// Patience returns how long a member may be silent while its process is known to exist.
func Patience(timeout time.Duration) time.Duration { return min(slowTimeouts*timeout, maxPatience) }

// grace is a little longer than the time between two heartbeats.
func (n *Node) grace() time.Duration { return 3 * n.Interval() / 2 }

// silence returns for how long a peer has not been heard. It needs the lock, as do the next four.
func (n *Node) silence(p *peer, now time.Time) time.Duration { return now.Sub(p.heard) - n.missed(now) }

// inquire asks after the process of a peer that has been silent for a while.
func (n *Node) inquire(id grid.NodeID, p *peer, now time.Time) {
	silence := n.silence(p, now)
	p.exists = silence > n.options.Timeout/4 && n.options.Network.Exists(uint64(id))
	slow := p.exists && silence > n.options.Timeout
	if slow && !p.slow {
		n.options.Log.Warn("a node is silent, but its process still exists, so it is waited for", "node", n.names[id], "at_most", Patience(n.options.Timeout))
	}
	p.slow = slow
}

// overdue reports that a peer has been silent for longer than it may be, and extra more.
func (n *Node) overdue(p *peer, now time.Time, extra time.Duration) bool {
	limit := n.options.Timeout
	if p.exists {
		limit = Patience(limit)
	}
	return n.silence(p, now) > limit+extra
}

// ended is the Network's Ended, unless the peer has been heard so long after that it cannot be true.
func (n *Node) ended(id grid.NodeID, p *peer, now time.Time) (ago time.Duration, ended bool) {
	ago, ended = n.options.Network.Ended(uint64(id))
	return ago, ended && p.last.Before(now.Add(n.options.Timeout/2-ago))
}

func (n *Node) dead(id grid.NodeID, p *peer, now time.Time) bool {
	ago, ended := n.ended(id, p, now)
	return ended && min(ago, n.silence(p, now)) > n.grace()
}

// others returns the other members of which something holds, in the member list's order.
func (n *Node) others(holds func(grid.NodeID, *peer, time.Time) bool) (ids []grid.NodeID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	now := n.options.Now()
	for i := 0; n.list != nil && i < len(n.list.Members); i++ {
		if id := n.list.Members[i].ID; id != n.self.ID && holds(id, n.peers[id], now) {
			ids = append(ids, id)
		}
	}
	return ids
}

// silent returns the members that are overdue by that much.
func (n *Node) silent(extra time.Duration) []grid.NodeID {
	return n.others(func(_ grid.NodeID, p *peer, now time.Time) bool { return n.overdue(p, now, extra) })
}

// inDoubt reports that one of the survivors may have failed too. The world cannot tick without it either
// way, so waiting to know costs nothing, and nodes that fail together cause one recovery.
func (n *Node) inDoubt(survivors []grid.NodeID, failure time.Time) bool {
	return len(n.others(func(id grid.NodeID, p *peer, now time.Time) bool {
		_, ended := n.ended(id, p, now)
		return slices.Contains(survivors, id) && (ended || p.last.Before(failure.Add(-n.grace())))
	})) > 0
}

// judge removes the members that have failed. If the world needs one of them, or a link has
// failed, that takes a new generation. It reports whether it has tried to change the member list.
func (n *Node) judge(ctx context.Context, record store.Membership, e *generation) (changed bool, err error) {
	ticking := e.ticking()
	if !slices.Contains(ticking, n.self.ID) {
		return false, nil // it has left the layout, and the world is no longer its concern
	}
	dead := n.others(n.dead)
	silent := slices.DeleteFunc(n.silent(0), func(id grid.NodeID) bool { return slices.Contains(dead, id) })
	failed, broken := slices.Concat(dead, silent), e.broken.Load()
	survivors := slices.DeleteFunc(slices.Clone(ticking), func(id grid.NodeID) bool {
		return slices.Contains(failed, id) || !n.list.has(id)
	})
	recovering := broken != nil || len(survivors) < len(ticking)
	if !recovering {
		e.failure = time.Time{}
	} else if e.failure.IsZero() {
		e.failure = n.options.Now()
	}
	// A node that has lost most of the others is likely the one at fault, so it lets them act first.
	outvoted := 2*len(survivors) < len(ticking) && len(silent) > 0 && len(n.silent(n.options.Timeout/2)) == 0
	if outvoted || recovering && n.inDoubt(survivors, e.failure) || !recovering && len(failed) == 0 {
		return false, nil
	}

	for _, id := range dead {
		n.options.Log.Warn("a node's process has ended, and the node is removed", "node", n.Name(id))
	}
	for _, id := range silent {
		n.options.Log.Warn("a node has fallen silent, and is removed", "node", n.Name(id), "timeout", n.options.Timeout)
	}
	switch {
	case broken != nil:
		n.options.Log.Error("the world recovers", "error", *broken)
	case recovering:
		n.options.Log.Error("the world recovers, since a node has failed", "nodes_left", len(survivors))
	default:
		return true, n.swap(ctx, record, n.list.with(n.list.without(failed...)))
	}
	return true, n.swap(ctx, record, n.nextGeneration(record, n.list.without(failed...), survivors))
}
