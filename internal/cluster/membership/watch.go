package membership

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// While all is well, a node exchanges heartbeats only with the members before and after it in the list, and takes the
// rest to be alive. A member that fails has a neighbour that misses it, and so does each side of a partition.
//
// A node that finds anything amiss raises the alarm: it sends heartbeats to all, which answer with theirs, and it counts
// every member's silence. A link that fails between two other nodes stops the world, which raises the alarm too.
// If only instances use that link, the heartbeats that each member gets in its turn are missed instead.

// alarmIntervals is how many heartbeats may be missing before the alarm, and for how long one is answered.
const alarmIntervals = 3

// watch is that state. The node's lock guards it.
type watch struct {
	// quiet is set while this node has raised no alarm, and alarmed is when it last heard one.
	quiet   bool
	alarmed time.Time
	// turn picks one more member for each heartbeat, so that a frame which was lost on an idle link is noticed.
	turn int
}

// beside reports whether the member with that index is next to this node in the list. It needs the lock, as does all in this file.
func (n *Node) beside(i int) bool {
	members := n.list.Members
	return members[(i+1)%len(members)].ID == n.self.ID || members[(i+len(members)-1)%len(members)].ID == n.self.ID
}

// review raises or ends the alarm.
func (n *Node) review(e *generation, now time.Time) {
	twoTurns := 2 * time.Duration(len(n.list.Members)) * n.Interval()
	for i := 0; n.watch.quiet && i < len(n.list.Members); i++ {
		if p := n.peers[n.list.Members[i].ID]; p != nil && p.met && !n.beside(i) && now.Sub(p.last) < twoTurns {
			p.heard = now
		}
	}
	n.watch.quiet, n.watch.turn = n.allIsWell(e, now), n.watch.turn+1
}

func (n *Node) allIsWell(e *generation, now time.Time) bool {
	m := e.engine.Load()
	if m == nil || e.broken.Load() != nil {
		return false
	}
	if tick := m.Tick(); tick != e.tick {
		e.tick, e.ticked = tick, now
	}
	ticking := m.Layout().Members()
	if now.Sub(e.ticked) > n.options.Timeout/2 || len(ticking) != len(n.list.Members) || !slices.Contains(ticking, n.self.ID) {
		return false
	}
	return !slices.ContainsFunc(ticking, func(id grid.NodeID) bool {
		if id == n.self.ID {
			return false
		}
		p := n.peers[id]
		if p == nil || !p.met || n.silence(p, now) > alarmIntervals*n.Interval() {
			return true
		}
		_, ended := n.ended(id, p, now)
		return ended
	})
}

// beatsTo reports whether the member with that index gets this heartbeat.
func (n *Node) beatsTo(i int, now time.Time) bool {
	members := n.list.Members
	p := n.peers[members[i].ID]
	return p != nil && (!n.watch.quiet || n.beside(i) || i == n.watch.turn%len(members) || p.alarm && now.Sub(p.last) < alarmIntervals*n.Interval())
}

// pollers is how many nodes read the member list in an interval, while all is well.
const pollers = 8

// mayIdle reports that Poll need not read the member list yet. The list grows with the nodes, so the store would otherwise
// send their square. Whoever changes it, or has a reason to, raises the alarm.
func (n *Node) mayIdle(now time.Time) bool {
	return n.list != nil && n.watch.quiet && now.Sub(n.watch.alarmed) > n.options.Timeout &&
		now.Sub(n.polled) < time.Duration((len(n.list.Members)-1)/pollers)*n.Interval()
}
