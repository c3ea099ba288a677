package session

import (
	"bytes"
	"errors"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// A player's gateway is the node that has the connection. A ClientState on another node reads a copy
// of the input queue. The gateway feeds the copy, and keeps each input until it hears that it has been
// taken. A ClientState that arrives anywhere says how far it has read and is fed from there, so a
// handoff between nodes loses, repeats and reorders nothing.

// cursor is how far an input queue has been read or written.
type cursor struct {
	inputs   uint64
	requests uint32
}

func (c cursor) append(b []byte) []byte {
	return codec.AppendU32(codec.AppendU64(b, c.inputs), c.requests)
}

func readCursor(r *codec.Reader) cursor { return cursor{r.U64(), r.U32()} }

func (l *InputQueue) taken() cursor { return cursor{l.inputs.read.Load(), l.requests.read.Load()} }
func (l *InputQueue) written() cursor {
	return cursor{l.inputs.written.Load(), l.requests.written.Load()}
}

func (l *InputQueue) setTaken(c cursor) {
	l.inputs.read.Store(c.inputs)
	l.requests.read.Store(c.requests)
}

// route is where a queue on the gateway has its client state. A copy uses only its lock, to be fed by one at a time.
type route struct {
	mu sync.Mutex
	// turn counts the client state's arrivals, so that the news of an earlier one can be told from a later.
	turn uint32
	node grid.NodeID
	fed  cursor
	// atRest is set if the last snapshot from there may have been of a view at rest.
	atRest bool
	// buffer holds a message while it is made.
	buffer []byte
}

// proxy is the sink of a queue's copy. Only the region that has the client state uses it.
type proxy struct {
	inputQueue *InputQueue
	turn       uint32
	reported   cursor
	buffer     []byte
}

// attach returns the queue that a client state is to read from now on, or nil without a connection. pendingInputs
// is what its last queue still held, if that was on another node.
func (s *Session) attach(serial uint64, turn uint32, taken cursor, pendingInputs []byte) *InputQueue {
	inputQueue := s.inputQueue.Load()
	if s.away == nil {
		if inputQueue != nil && serial == inputQueue.serial && !inputQueue.wasWritten(taken) {
			return nil // it has read from the session's next gateway, whose announcement is on its way
		}
		if inputQueue != nil {
			inputQueue.attachLocal(serial, turn, taken)
		}
		return inputQueue
	}
	if s.away.serial == 0 || s.away.serial < serial { // the client state may have come faster than the news
		return nil
	}
	if serial != s.away.serial {
		taken, pendingInputs = cursor{}, nil
	}
	if inputQueue == nil {
		inputQueue = newInputQueue(s, nil, s.away.serial)
		inputQueue.proxy = &proxy{inputQueue: inputQueue}
		inputQueue.sink = inputQueue.proxy
		s.inputQueue.Store(inputQueue)
	}
	inputQueue.resume(turn, taken, pendingInputs)
	if s.leaving.Load() || s.successor.Load() != nil {
		inputQueue.outdated.Store(true)
	}
	s.directory.Load().courier.Rush(s.away.gateway, inputQueue.proxy.progress(nil))
	return inputQueue
}

// resume readies a copy for its client state. What it has been fed since the client state was last here stays, so
// that even one which changes nodes faster than an answer can come from the gateway gets its inputs.
func (l *InputQueue) resume(turn uint32, taken cursor, pendingInputs []byte) {
	l.route.mu.Lock()
	l.proxy.turn = turn
	written := l.written()
	if int32(written.inputs-taken.inputs) <= 0 {
		l.inputs.written.Store(taken.inputs)
	}
	if int32(written.requests-taken.requests) <= 0 {
		l.requests.written.Store(taken.requests)
	}
	l.setTaken(taken)
	l.extras.Store(true)
	l.route.mu.Unlock()
	if r := codec.NewReader(pendingInputs); r.Len() > 0 {
		l.takeFeed(&r) // the gateway sends the same again, so nothing is lost if this is damaged
	}
}

// attachLocal lets a client state on this node read the queue itself.
func (l *InputQueue) attachLocal(serial uint64, turn uint32, taken cursor) {
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	l.route.turn = turn
	l.feeds.Store(false)
	if serial == l.serial {
		l.setTaken(taken)
	}
	l.extras.Store(true)
}

func (p *proxy) progress(snapshot []byte) []byte {
	p.reported = p.inputQueue.taken()
	b := codec.AppendU64(begin(p.buffer[:0], progressKind, p.inputQueue.session.avatar), p.inputQueue.serial)
	p.buffer = codec.AppendBytes(p.reported.append(codec.AppendU32(b, p.turn)), snapshot)
	return p.buffer
}

// SendSnapshot implements replication.Sink.
func (p *proxy) SendSnapshot(datagram []byte) {
	p.inputQueue.session.sendToGateway(p.progress(datagram))
}

// SendMessage implements replication.Sink, for a message that belongs to no tick.
func (p *proxy) SendMessage(message []byte) { p.inputQueue.session.Tell(message, 0, 0) }

// report frees what the client state has taken, on a tick without a snapshot to say so.
func (p *proxy) report() {
	if p.reported != p.inputQueue.taken() {
		p.SendSnapshot(nil)
	}
}

// Forwarder is a sink that does I/O. Snapshots from other nodes come on the goroutine that reads the
// link, and under its locks, where sending them would hold up the ghosts behind them.
type Forwarder interface {
	// ForwardSnapshot is SendSnapshot that keeps the datagram, and leaves sending it to another goroutine.
	ForwardSnapshot(datagram []byte)
}

// takeProgress hears from the node that has the client state. The first news of a turn starts feeding it.
func (l *InputQueue) takeProgress(from grid.NodeID, turn uint32, taken cursor, snapshot []byte) error {
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	if int32(turn-l.route.turn) < 0 {
		return nil // a snapshot that is dropped here counts as lost
	}
	if !l.wasWritten(taken) {
		return errNeverSent
	}
	if l.setTaken(taken); turn != l.route.turn {
		l.route.turn, l.route.node, l.route.fed = turn, from, taken
		l.feeds.Store(true)
		l.feedLocked()
	}
	if len(snapshot) > 0 {
		l.route.atRest = protocol.MayBeAtRest(snapshot)
	}
	if forwarder, ok := l.sink.(Forwarder); ok && len(snapshot) > 0 {
		forwarder.ForwardSnapshot(snapshot)
	} else if len(snapshot) > 0 {
		l.sink.SendSnapshot(snapshot)
	}
	return nil
}

// feed sends what is new in the queue to its copy, if it has one.
func (l *InputQueue) feed() {
	if !l.feeds.Load() {
		return
	}
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	if l.feeds.Load() {
		l.feedLocked()
	}
}

func (l *InputQueue) feedLocked() {
	r, until := &l.route, l.written()
	b := codec.AppendU64(begin(r.buffer[:0], feedKind, l.session.avatar), l.serial)
	b = l.appendBetween(b, r.fed, until)
	for range relayQueue {
		if payload, ok := l.relays.Pop(); ok {
			b = codec.AppendBytes(b, payload)
		}
	}
	r.fed, r.buffer = until, b
	l.session.directory.Load().courier.Rush(r.node, b)
}

// appendBetween appends the acknowledgement and a part of the queues, for takeFeed.
func (l *InputQueue) appendBetween(b []byte, from, until cursor) []byte {
	b = from.append(codec.AppendBool(codec.AppendU64(b, l.ack.Load()), l.noticed.Swap(false)))
	b = l.inputs.appendBetween(codec.AppendU16(b, uint16(until.inputs-from.inputs)), from.inputs, until.inputs)
	b = append(b, uint8(until.requests-from.requests))
	for n := from.requests; n != until.requests; n++ {
		request := &l.requests.slots[n%requestQueue]
		b = codec.AppendBytes(codec.AppendU16(append(b, request.index), request.seen), request.payload)
	}
	return b
}

var errFeed = errors.New("an input is of an unknown type or malformed")

// takeFeed adds to a copy whatever continues it. A feed for an earlier turn may overlap it.
func (l *InputQueue) takeFeed(r *codec.Reader) {
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	if l.acknowledge(r.U64()); r.Bool() {
		l.noticed.Store(true)
	}
	at := readCursor(r)
	for entries := r.Take(int(r.U16())); len(entries) > 0; {
		size := entryHeader + int(entries[0])
		if size > len(entries) || entries[flagsAt] != refusedEntry && !fits(l.rules, entries[1], entries[entryHeader:size], false) {
			r.Fail(errFeed)
			return
		}
		if at.inputs == l.inputs.written.Load() {
			l.inputs.push(entries[:size])
		}
		at.inputs, entries = advance(at.inputs, size), entries[size:]
	}
	for range r.U8() {
		next := request{r.U8(), r.U16(), bytes.Clone(r.Bytes())}
		if !fits(l.rules, next.index, next.payload, true) {
			r.Fail(errFeed)
			return
		}
		if at.requests == l.requests.written.Load() {
			l.requests.push(next) // the queue on the gateway is no longer than its copy
			l.extras.Store(true)
		}
		at.requests++
	}
	for r.Len() > 0 {
		if payload := r.Bytes(); checkRelay(payload) == nil {
			l.relays.Push(bytes.Clone(payload)) // one that finds no room is dropped, as on the gateway
			l.extras.Store(true)
		}
	}
}

func fits(rules *world.Rules, index uint8, payload []byte, reliable bool) bool {
	inputs := rules.Inputs
	return int(index) < len(inputs) && inputs[index].Reliable == reliable && len(payload) <= inputs[index].InputLimit() &&
		inputs[index].Type.Check(payload) == nil
}
