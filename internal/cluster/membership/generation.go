package membership

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A frame is its sender and receiver, its era, a count of the era's frames between the two, one of
// these types, and a body.
const (
	beatFrame = iota + 1
	originFrame
	joinGrantFrame
	engineFrame
	stampFrame
)

const (
	// maxEarly bounds the eras that frames are kept for before the store has told of them.
	maxEarly = 8
	// maxHeld bounds what one node may send before this one has a mesh to give it to.
	maxHeld = 1 << 30
)

// generationID is a lease as frames name it.
type generationID struct{ generation, token uint64 }

func idOf(lease store.WorldLease) generationID {
	return generationID{lease.Generation, xxhash.Sum64String(lease.Token)}
}

// generation is a node's links for one era. It implements mesh.Link.
type generation struct {
	generationID
	node *Node
	self grid.NodeID
	// bootstrappers and founder are set before the era becomes the node's.
	bootstrappers []grid.NodeID
	bootstrapper  bool

	channels  sync.Map // of space.NodeID to *channel
	joinGrant atomic.Pointer[[]byte]
	broken    atomic.Pointer[error]

	// engine is nil until the era has begun here, and origin is set before it.
	engine atomic.Pointer[engine.Engine]
	origin uint64
	// begun is set once the host has made the mesh. It belongs to Poll.
	begun bool
	// delivering is held to give the mesh a frame, so that ending the era can wait for that.
	delivering sync.RWMutex
	over       bool
}

// channel is the frames between two nodes in one era.
type channel struct {
	out    sync.Mutex
	sent   uint64
	buffer []byte
	// stamp is the last that the other node has been told of.
	stamp store.Stamp

	in        sync.Mutex
	received  uint64
	held      []delivery
	heldBytes int
}

type delivery struct {
	kind byte
	body []byte
}

func (e *generation) channel(id grid.NodeID) *channel {
	found, ok := e.channels.Load(id)
	if !ok {
		found, _ = e.channels.LoadOrStore(id, &channel{})
	}
	c, _ := found.(*channel)
	return c
}

// keptBuffer is the most memory that a channel holds on to.
const keptBuffer = 1 << 20

func (e *generation) send(to grid.NodeID, kind byte, body []byte) {
	c := e.channel(to)
	c.out.Lock()
	defer c.out.Unlock()
	if stamps := e.node.options.Stamps; stamps != nil && kind != beatFrame {
		// It goes first, so that nobody learns that a save is done without learning its stamp.
		if stamp := stamps.Stamp(); stamp != c.stamp {
			c.stamp = stamp
			e.write(c, to, stampFrame, codec.AppendU64(codec.AppendU64(nil, stamp.Writer), stamp.Micros))
		}
	}
	e.write(c, to, kind, body)
}

// write needs the channel's lock.
func (e *generation) write(c *channel, to grid.NodeID, kind byte, body []byte) {
	// A heartbeat is not counted: it may go to a node that does not listen yet.
	if kind != beatFrame {
		c.sent++
	}
	b := codec.AppendU64(codec.AppendU64(codec.AppendU64(codec.AppendU64(c.buffer[:0], e.self), to), e.generation), e.token)
	b = append(append(codec.AppendU64(b, c.sent), kind), body...)
	if e.node.options.Network.Send(uint64(to), b); cap(b) <= keptBuffer {
		c.buffer = b
	}
}

// Send implements mesh.Link.
func (e *generation) Send(to grid.NodeID, frame []byte) { e.send(to, engineFrame, frame) }

// Invite implements mesh.Link.
func (e *generation) Invite(node grid.NodeID, joinGrant []byte) {
	e.send(node, joinGrantFrame, joinGrant)
}

// Enrolled implements mesh.Link.
func (e *generation) Enrolled(node grid.NodeID) bool {
	e.node.mu.Lock()
	defer e.node.mu.Unlock()
	return e.node.peers[node] != nil
}

// Broken implements mesh.Link.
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

// Receive takes a frame from the network, and may keep it. It drops one of an era that has ended,
// and one for an earlier process at this address. One goroutine at a time may call it for each sender.
func (n *Node) Receive(frame []byte) {
	r := codec.NewReader(frame)
	from, to, id, count, kind := grid.NodeID(r.U64()), grid.NodeID(r.U64()), generationID{r.U64(), r.U64()}, r.U64(), r.U8()
	if r.Err() != nil {
		return
	}
	e := n.generationFor(to, id)
	if e == nil {
		n.fenced.Add(1)
		return
	}
	if kind == beatFrame {
		n.hear(from, id, readBeat(&r))
	}
	c := e.channel(from)
	c.in.Lock()
	defer c.in.Unlock()
	if kind != beatFrame {
		c.received++
	}
	switch body := r.Take(r.Len()); {
	case c.received != count:
		e.Broken(from, errors.New("frames were lost"))
	case kind == beatFrame:
	case kind == stampFrame && n.options.Stamps != nil:
		stamp := codec.NewReader(body)
		n.options.Stamps.Expect(store.Stamp{Writer: stamp.U64(), Micros: stamp.U64()})
	case kind == joinGrantFrame:
		e.joinGrant.Store(&body)
		n.options.Wake()
	case c.heldBytes > maxHeld:
		e.Broken(from, errors.New("too much has come before this node was ready"))
	default:
		c.held, c.heldBytes = append(c.held, delivery{kind, body}), c.heldBytes+len(body)
		e.deliver(from, c)
	}
}

// generationFor returns the era that a frame belongs to, or nil if it is to be dropped.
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

// deliver gives the mesh what a channel holds, if there is a mesh. The channel's lock must be held.
func (e *generation) deliver(from grid.NodeID, c *channel) {
	e.delivering.RLock()
	defer e.delivering.RUnlock()
	m := e.engine.Load()
	if m == nil && !e.over {
		return
	}
	for _, d := range c.held {
		switch r := codec.NewReader(d.body); {
		case e.over || e.broken.Load() != nil:
		case d.kind == engineFrame:
			m.Receive(from, d.body)
		case d.kind != originFrame:
			e.Broken(from, errors.New("a frame is of an unknown type"))
		case r.U64() != e.origin:
			e.Broken(from, errors.New("it has loaded another checkpoint than this node"))
		}
	}
	clear(c.held)
	c.held, c.heldBytes = c.held[:0], 0
}

// open gives the era its mesh, and that what has come for it.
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

// close returns once the mesh will be given nothing more.
func (e *generation) close() {
	e.delivering.Lock()
	defer e.delivering.Unlock()
	e.over = true
}
