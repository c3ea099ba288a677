package membership

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// peer is what a node has heard from another member.
type peer struct {
	// heard is the time of its last heartbeat, or at first when it was put in the member list.
	// It is moved on by the time that this node has missed.
	heard time.Time
	beat
	// met is set once there has been a heartbeat.
	met bool
	// last is when its last heartbeat came, in whichever generation. Nothing else moves it.
	last time.Time
	// exists is set while it is silent and its kernel answers for its process, and slow once that has outlasted the timeout.
	exists, slow bool
}

// beat is what a heartbeat says.
type beat struct {
	// version is that of the sender's member list, and hearsAll whether it hears everyone on it.
	version  uint64
	hearsAll bool
	// inside is set from the start of its part in a generation, and stays so after it has left the layout.
	inside bool
	// going is set if the sender ticks in a world that has lost no node.
	going bool
	// withdrawn is set if the sender does not want to be invited.
	withdrawn bool
	// alarm asks for heartbeats in return.
	alarm bool
	// address is the sender's, until it is inside.
	address string
}

func (b beat) append(data []byte) []byte {
	data = codec.AppendBool(codec.AppendBool(codec.AppendU64(data, b.version), b.hearsAll), b.inside)
	return codec.AppendBytes(codec.AppendBool(codec.AppendBool(codec.AppendBool(data, b.going), b.withdrawn), b.alarm), b.address)
}

func readBeat(r *codec.Reader) beat {
	return beat{r.U64(), r.Bool(), r.Bool(), r.Bool(), r.Bool(), r.Bool(), string(r.Bytes())}
}

// Beat tells other members that this node is alive, whatever its regions and the store are doing.
func (n *Node) Beat() {
	n.mu.Lock()
	defer n.mu.Unlock()
	now, e := n.options.Now(), n.generation.Load()
	for _, p := range n.peers {
		p.heard = p.heard.Add(min(n.missed(now), now.Sub(p.heard)))
	}
	if n.beaten = now; e != nil && n.list != nil {
		n.review(e, now)
	}
	for i := 0; n.list != nil && i < len(n.list.Members); i++ {
		if id := n.list.Members[i].ID; id != n.self.ID {
			n.inquire(id, n.peers[id], now)
		}
	}
	n.dropCallers(now)
	// A node that cannot begin its generation holds up the others, so it lets them remove it.
	if e == nil || !n.stuck.IsZero() && now.Sub(n.stuck) > n.options.Timeout {
		return
	}
	b := beat{version: n.list.Version, hearsAll: n.hearsAll(now), inside: e.bootstrapper || e.invited(), going: n.going(e, now)}
	b.withdrawn, b.alarm = n.withdrawn.Load(), !n.watch.quiet
	if !b.inside {
		b.address = n.self.Peer
	}
	body := b.append(nil)
	for _, c := range n.callers {
		e.beat(c.id, body)
	}
	for i, member := range n.list.Members {
		if n.beatsTo(i, now) {
			e.beat(member.ID, body)
		}
	}
}

// going needs the lock.
func (n *Node) going(e *generation, now time.Time) bool {
	ticking := e.ticking()
	return e.broken.Load() == nil && slices.Contains(ticking, e.self) && !slices.ContainsFunc(ticking, func(id grid.NodeID) bool {
		return id != e.self && (n.peers[id] == nil || n.overdue(n.peers[id], now, 0))
	})
}

// missed returns the time for which this node's own heartbeat is overdue. It was paused or short of CPU then,
// and other nodes' heartbeats were waiting to be read, so that time is no part of their silence.
func (n *Node) missed(now time.Time) time.Duration { return max(now.Sub(n.beaten)-2*n.Interval(), 0) }

// hear notes a heartbeat. One of an earlier generation does not count: its sender is of no use in this one.
func (n *Node) hear(from grid.NodeID, in generationID, b beat) {
	n.mu.Lock()
	defer n.mu.Unlock()
	e := n.generation.Load()
	if e == nil || in.generation < e.generation {
		return
	}
	if p := n.peers[from]; p != nil {
		p.heard, p.met, p.beat = n.options.Now(), true, b
		if p.last = p.heard; in != e.generationID {
			p.beat = beat{inside: true, going: b.going, alarm: b.alarm}
		}
	} else {
		n.noteCaller(from, b.address)
	}
	news := in != e.generationID || b.version > n.list.Version
	if news || b.alarm {
		n.watch.alarmed = n.options.Now()
	}
	if news {
		n.options.Wake()
	}
}

// audible reports that a peer's heartbeats are coming. The lock must be held.
func (n *Node) audible(p *peer, now time.Time) bool {
	return p.met && now.Sub(p.heard) < n.options.Timeout/2
}

func (n *Node) hearsAll(now time.Time) bool {
	for _, p := range n.peers {
		if !n.audible(p, now) {
			return false
		}
	}
	return true
}

// Candidates returns the members that wait to be invited. It returns none unless every member
// hears every other, since one that cannot would stop the world.
func (n *Node) Candidates() (ids []grid.NodeID) {
	n.mu.Lock()
	defer n.mu.Unlock()
	e := n.generation.Load()
	if e == nil || !n.hearsAll(n.options.Now()) {
		return nil
	}
	ticking := e.ticking()
	for _, member := range n.list.Members {
		switch p := n.peers[member.ID]; {
		case p == nil:
		case p.version != n.list.Version || !p.hearsAll:
			return nil
		case !p.inside && !p.withdrawn && !slices.Contains(ticking, member.ID):
			ids = append(ids, member.ID)
		}
	}
	return ids
}

// Withdraw asks, from the next heartbeat on, never to be invited.
func (n *Node) Withdraw() { n.withdrawn.Store(true) }

// Stranded reports that this node has lost both the store and half of the cluster or more, for so
// long that the others must have gone on without it, if they can.
func (n *Node) Stranded() bool {
	e, limit := n.generation.Load(), 3*n.options.Timeout/2
	if e == nil {
		return false
	}
	ticking := e.ticking()
	lost := slices.DeleteFunc(n.silent(n.options.Timeout/2), func(id grid.NodeID) bool { return !slices.Contains(ticking, id) })
	n.mu.Lock()
	defer n.mu.Unlock()
	return 2*len(lost) >= len(ticking) && len(lost) > 0 && n.options.Now().Sub(n.polled) > limit
}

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
