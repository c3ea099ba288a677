package membership

import (
	"errors"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/cluster/stream"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A frame is its sender and receiver, its generation, a count of that generation's frames of its
// class between the two, one of these types, and a body.
//
// Heartbeats are in no order with other frames. A frame of class Ticks may overtake one of class
// Bulk, but never the other way round: the engine takes a migration to mean that it has all the ticks
// before it. So the receiver holds a bulk frame until those have come.
const (
	beatFrame = iota + 1
	originFrame
	joinGrantFrame
	engineFrame
	stampFrame
	// bulkFrame is the count of class Ticks when it was sent, and then a frame for the engine.
	bulkFrame
	// These only repeat their class's count, so that the loss of its last frame is noticed too.
	ticksCountFrame
	bulkCountFrame
)

const (
	// maxHeld bounds what one node may send before this one has an engine to give it to.
	maxHeld = 1 << 30
	// keptBuffer is the most memory that a sender holds on to.
	keptBuffer = 1 << 20
)

// channel is the frames between two nodes in one generation.
type channel struct {
	ticks, bulk sender
	// stamps is the version of those that the other node has been told of, and relayed counts other nodes'. The
	// lock of ticks guards both.
	stamps  uint64
	relayed int

	in       sync.Mutex
	received [stream.Classes]uint64
	// waiting are the bulk frames that have overtaken ticks, and held is what waits for the engine.
	waiting, held []delivery
	heldBytes     int
}

// sender numbers the frames of one class.
type sender struct {
	sync.Mutex
	sent   uint64
	buffer []byte
}

type delivery struct {
	kind byte
	body []byte
	// after is the count of class Ticks that a bulk frame waits for.
	after uint64
}

func classOf(kind byte) stream.Class {
	switch kind {
	case beatFrame:
		return stream.Control
	case bulkFrame, bulkCountFrame:
		return stream.Bulk
	}
	return stream.Ticks
}

func (e *generation) channel(id grid.NodeID) *channel {
	found, ok := e.channels.Load(id)
	if !ok {
		found, _ = e.channels.LoadOrStore(id, &channel{})
	}
	c, _ := found.(*channel)
	return c
}

// beat sends a heartbeat. It waits for no other sender, since one may be copying half a world.
func (e *generation) beat(to grid.NodeID, body []byte) {
	e.write(&sender{}, to, beatFrame, body)
	repeatCount := func(s *sender, kind byte) {
		if s.TryLock() { // or else a frame with the count is about to go
			defer s.Unlock()
			if s.sent > 0 {
				e.write(s, to, kind)
			}
		}
	}
	c := e.channel(to)
	repeatCount(&c.ticks, ticksCountFrame)
	repeatCount(&c.bulk, bulkCountFrame)
}

func (e *generation) send(to grid.NodeID, kind byte, body []byte) {
	c := e.channel(to)
	c.ticks.Lock()
	defer c.ticks.Unlock()
	e.sendStamps(c, to)
	c.ticks.sent++
	e.write(&c.ticks, to, kind, body)
}

func (e *generation) sendBulk(to grid.NodeID, body []byte) {
	c := e.channel(to)
	c.ticks.Lock()
	e.sendStamps(c, to)
	after := codec.AppendU64(nil, c.ticks.sent)
	c.ticks.Unlock()
	c.bulk.Lock()
	defer c.bulk.Unlock()
	c.bulk.sent++
	e.write(&c.bulk, to, bulkFrame, after, body)
}

// write needs the sender's lock.
func (e *generation) write(s *sender, to grid.NodeID, kind byte, body ...[]byte) {
	b := codec.AppendU64(codec.AppendU64(codec.AppendU64(codec.AppendU64(s.buffer[:0], e.self), to), e.generation), e.token)
	b = append(codec.AppendU64(b, s.sent), kind)
	for _, part := range body {
		b = append(b, part...)
	}
	if e.node.options.Network.Send(uint64(to), classOf(kind), b); cap(b) <= keptBuffer {
		s.buffer = b
	}
}

// Receive takes a frame from the network, and may keep it. It drops one of a generation that has
// ended, and one for an earlier process at this address. One goroutine at a time may call it for each
// class of each sender. A heartbeat waits for no other frame, however long the engine takes over that.
func (n *Node) Receive(frame []byte) {
	r := codec.NewReader(frame)
	from, to, id, count, kind := grid.NodeID(r.U64()), grid.NodeID(r.U64()), generationID{r.U64(), r.U64()}, r.U64(), r.U8()
	var after uint64
	if kind == bulkFrame {
		after = r.U64()
	}
	if r.Err() != nil {
		return
	}
	switch e := n.generationFor(to, id); {
	case e == nil:
		n.fenced.Add(1)
	case kind == beatFrame:
		n.hear(from, id, readBeat(&r))
	default:
		e.receive(from, count, delivery{kind, r.Take(r.Len()), after})
	}
}

func (e *generation) receive(from grid.NodeID, count uint64, d delivery) {
	c, options := e.channel(from), &e.node.options
	c.in.Lock()
	defer c.in.Unlock()
	received, onlyCount := &c.received[classOf(d.kind)], d.kind == ticksCountFrame || d.kind == bulkCountFrame
	if !onlyCount {
		*received++
	}
	switch {
	case *received != count:
		e.Broken(from, errors.New("frames were lost"))
		return
	case onlyCount:
		return
	case d.kind == stampFrame && options.Stamps != nil:
		e.takeStamps(from, d.body)
	case d.kind == joinGrantFrame:
		e.joinGrant.Store(new(d.body))
		options.Wake()
	case c.heldBytes > maxHeld:
		e.Broken(from, errors.New("too much has come before this node was ready"))
	case d.kind == bulkFrame:
		c.waiting = append(c.waiting, d)
	default:
		c.hold(d)
	}
	for len(c.waiting) > 0 && c.waiting[0].after <= c.received[stream.Ticks] {
		c.hold(c.waiting[0])
		c.waiting = slices.Delete(c.waiting, 0, 1)
	}
	e.deliver(from, c)
}

func (c *channel) hold(d delivery) { c.held, c.heldBytes = append(c.held, d), c.heldBytes+len(d.body) }

// deliver gives the engine what a channel holds, if there is an engine. The channel's lock must be held.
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
		case d.kind == engineFrame || d.kind == bulkFrame:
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
