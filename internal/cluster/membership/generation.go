package membership

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// maxEarly bounds the generations that frames are kept for before the store has told of them.
const maxEarly = 8

// generationID is a lease as frames name it.
type generationID struct{ generation, token uint64 }

func idOf(lease store.WorldLease) generationID {
	return generationID{lease.Generation, xxhash.Sum64String(lease.Token)}
}

// generation is a node's links for one generation. It implements engine.Link.
type generation struct {
	generationID
	node *Node
	self grid.NodeID
	// bootstrappers and bootstrapper are set before the generation becomes the node's.
	bootstrappers []grid.NodeID
	bootstrapper  bool

	channels  sync.Map // of grid.NodeID to *channel
	joinGrant atomic.Pointer[[]byte]
	broken    atomic.Pointer[error]
	stamps    heardStamps
	// tick is the engine's since the time ticked. The node's lock guards both.
	tick   world.Tick
	ticked time.Time

	// engine is nil until the generation has begun here, and origin is set before it.
	engine atomic.Pointer[engine.Engine]
	origin uint64
	// begun is set once the host has made the engine. It belongs to Poll.
	begun bool
	// failure is since when the generation has had to end, or zero. It belongs to Poll.
	failure time.Time
	// delivering is held to give the engine a frame, so that ending the generation can wait for that.
	delivering sync.RWMutex
	over       bool
}

// Send implements engine.Link.
func (e *generation) Send(to grid.NodeID, frame []byte) {
	if engine.IsBulk(frame) {
		e.sendBulk(to, frame)
	} else {
		e.send(to, engineFrame, frame)
	}
}

// Invite implements engine.Link.
func (e *generation) Invite(node grid.NodeID, joinGrant []byte) {
	e.send(node, joinGrantFrame, joinGrant)
}

// Enrolled implements engine.Link.
func (e *generation) Enrolled(node grid.NodeID) bool {
	e.node.mu.Lock()
	defer e.node.mu.Unlock()
	return e.node.peers[node] != nil
}

// Broken implements engine.Link.
func (e *generation) Broken(from grid.NodeID, cause error) {
	err := fmt.Errorf("the link from node %q has failed: %w", e.node.Name(from), cause)
	if e.broken.CompareAndSwap(nil, &err) {
		e.node.options.Wake()
	}
}

func (e *generation) invited() bool { return e.joinGrant.Load() != nil }

// ticking returns the nodes that the world cannot go on without, as far as this one knows.
func (e *generation) ticking() []grid.NodeID {
	if m := e.engine.Load(); m != nil {
		return m.Needs()
	} else if e.bootstrapper {
		return e.bootstrappers
	}
	return nil
}

// generationFor returns the generation that a frame belongs to, or nil if it is to be dropped.
func (n *Node) generationFor(to grid.NodeID, id generationID) *generation {
	if e := n.generation.Load(); e != nil && e.generationID == id && e.self == to {
		return e
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	e := n.generation.Load()
	switch {
	case to != n.self.ID || e != nil && id.generation < e.generation:
		return nil
	case e != nil && e.generationID == id:
		return e
	case n.early[id] == nil && len(n.early) < maxEarly:
		n.early[id] = &generation{generationID: id, node: n, self: to}
	}
	return n.early[id]
}

// open gives the generation its engine, and delivers the frames that have waited for it.
func (e *generation) open(m *engine.Engine) {
	e.engine.Store(m)
	var senders []grid.NodeID
	e.channels.Range(func(key, _ any) bool {
		id, _ := key.(grid.NodeID)
		senders = append(senders, id)
		return true
	})
	slices.Sort(senders)
	for _, from := range senders {
		c := e.channel(from)
		c.in.Lock()
		e.deliver(from, c)
		c.in.Unlock()
	}
}

// close returns once the engine will be given nothing more.
func (e *generation) close() {
	e.delivering.Lock()
	defer e.delivering.Unlock()
	e.over = true
}
