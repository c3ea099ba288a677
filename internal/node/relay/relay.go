// Package relay makes pipes between processes out of frames that may be lost. A pipe delivers its messages in
// order and without a gap, or else it breaks at both ends.
package relay

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Peers carries frames between processes. Any goroutine may use it.
type Peers interface {
	Self() grid.NodeID
	Members() []grid.NodeID
	Handle(topic string, receive func(from grid.NodeID, body []byte))
	Send(to grid.NodeID, topic string, body []byte)
}

// Handler is what one end of a pipe does.
type Handler interface {
	// Receive is called on a link's goroutine, for one message at a time. It must not block or keep the body.
	// An error breaks the pipe.
	Receive(kind byte, body []byte) error
	// Broken is called on the loop, unless this end has been closed first. dead is set if the other
	// process has left the cluster.
	Broken(dead bool)
}

// The kinds of message that a pipe uses itself. Its users have those from FirstKind on.
const (
	pingKind = iota
	closeKind
	FirstKind
)

const (
	topic = "relay"
	// checkEvery is how often a pipe that has sent nothing sends a ping, which shows a loss before it.
	checkEvery = 250 * time.Millisecond
	// silentChecks is how long a pipe may hear nothing from a process that is still in the cluster.
	silentChecks = 40
)

// Hub has the pipes of one process. Only the loop may call its methods.
type Hub struct {
	loop   *loop.Scope
	peers  Peers
	accept func(*Pipe) Handler
	checks loop.Job
	opened uint64

	mu    sync.RWMutex
	pipes map[key]*Pipe
}

type key struct {
	node grid.NodeID
	// id is twice the pipe's number at the end that has opened it, and one more at the other.
	id uint64
}

// NewHub must be called before frames arrive. accept is called on a link's goroutine, for each pipe that another
// process opens.
func NewHub(s *loop.Scope, peers Peers, log *slog.Logger, accept func(*Pipe) Handler) *Hub {
	h := &Hub{loop: s, peers: peers, accept: accept, pipes: map[key]*Pipe{}}
	h.checks = loop.Job{Scope: s, Period: checkEvery, Log: log, What: "checking relays", Run: h.check, Needed: func() bool {
		h.mu.RLock()
		defer h.mu.RUnlock()
		return len(h.pipes) > 0
	}}
	peers.Handle(topic, h.receive)
	return h
}

// Pipe is one end of one. Any goroutine may call Send, and only the loop Close.
type Pipe struct {
	hub *Hub
	key
	// active is set by each message that is sent, and silent counts the checks since one was received.
	active atomic.Bool
	silent atomic.Int32
	// closed is written only by the loop, with both locks.
	closed bool

	sending sync.Mutex
	sent    uint32
	buffer  []byte

	receiving sync.Mutex
	handler   Handler
	received  uint32
	failed    bool
}

// Open returns a pipe to another process, which hears of it with its first message.
func (h *Hub) Open(to grid.NodeID, handler Handler) *Pipe {
	h.opened++
	p := &Pipe{hub: h, key: key{to, 2 * h.opened}, handler: handler}
	h.add(p)
	h.checks.Wake()
	return p
}

func (h *Hub) add(p *Pipe) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.pipes[p.key] = p
}

// frame starts one with the id that the pipe has at the other end.
func (k key) frame(b []byte, number uint32, kind byte) []byte {
	return append(codec.AppendU32(codec.AppendU64(b, k.id^1), number), kind)
}

// keptBuffer is the most memory that a pipe keeps between two messages.
const keptBuffer = 4096

// Send sends the parts as one message, unless the pipe is closed. It copies them, and does not block.
func (p *Pipe) Send(kind byte, parts ...[]byte) {
	p.sending.Lock()
	defer p.sending.Unlock()
	if p.closed {
		return
	}
	p.sent++
	b := p.frame(p.buffer[:0], p.sent, kind)
	for _, part := range parts {
		b = append(b, part...)
	}
	if p.hub.peers.Send(p.node, topic, b); cap(b) <= keptBuffer {
		p.buffer = b
	}
	p.active.Store(kind != pingKind)
}

// Close breaks the other end, after what has been sent. Once it has returned, the handler is called no more.
func (p *Pipe) Close() {
	p.Send(closeKind)
	p.receiving.Lock()
	p.sending.Lock()
	p.closed = true
	p.sending.Unlock()
	p.receiving.Unlock()
	p.hub.mu.Lock()
	defer p.hub.mu.Unlock()
	delete(p.hub.pipes, p.key)
}

func (p *Pipe) breakOff(dead bool) {
	if !p.closed {
		p.Close()
		p.handler.Broken(dead)
	}
}

func (h *Hub) receive(from grid.NodeID, frame []byte) {
	r := codec.NewReader(frame)
	k, number, kind := key{from, r.U64()}, r.U32(), r.U8()
	h.mu.RLock()
	p := h.pipes[k]
	h.mu.RUnlock()
	switch {
	case r.Err() != nil || p == nil && kind == closeKind:
		return
	case p == nil && (number != 1 || k.id%2 == 0):
		h.peers.Send(from, topic, k.frame(nil, 0, closeKind))
		return
	case p == nil:
		p = &Pipe{hub: h, key: k}
		p.handler = h.accept(p)
		h.add(p)
		h.loop.Post(h.checks.Wake)
	}
	p.receive(number, kind, r.Take(r.Len()))
}

func (p *Pipe) receive(number uint32, kind byte, body []byte) {
	p.receiving.Lock()
	defer p.receiving.Unlock()
	if p.closed || p.failed {
		return
	}
	p.received++
	p.silent.Store(0)
	if p.failed = number != p.received || kind == closeKind || kind != pingKind && p.handler.Receive(kind, body) != nil; p.failed {
		p.hub.loop.Post(func() { p.breakOff(false) })
	}
}

func (h *Hub) check(done func(error)) {
	h.mu.RLock()
	// In order, so that a simulated run repeats.
	pipes := slices.SortedFunc(maps.Values(h.pipes), func(a, b *Pipe) int { return cmp.Or(cmp.Compare(a.node, b.node), cmp.Compare(a.id, b.id)) })
	h.mu.RUnlock()
	members := h.peers.Members()
	for _, p := range pipes {
		if dead := !slices.Contains(members, p.node); dead || p.silent.Add(1) > silentChecks {
			p.breakOff(dead)
		} else if !p.active.Swap(false) {
			p.Send(pingKind)
		}
	}
	done(nil)
}
