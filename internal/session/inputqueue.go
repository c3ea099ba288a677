// Package session is the way from a player's connection into the tick.
//
// A connection fills its own InputQueue, and whichever region owns the avatar empties it. So inputs
// need no routing, cannot be lost or reordered by a handoff, and a flood fills only the flooder's
// own queue. If that region is on another node, the queue feeds a copy there: see remote.go.
package session

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Why a queue refuses something. None of them ends the connection.
var (
	ErrInvalid   = errors.New("the input is invalid")
	ErrQueueFull = errors.New("the player's queue is full")
)

// relayQueue is how many relayed messages may wait.
const relayQueue = 4

// mayRest is set in InputQueue.ack for a client with protocol.RestCapability.
const mayRest = 1 << 48

// InputQueue holds what one connection has sent and the tick has yet to take. Each of the Receive
// methods may be called by one goroutine at a time.
type InputQueue struct {
	inputs ring
	// ack is the newest protocol.Ack: its Seq above its Bits, and mayRest.
	ack atomic.Uint64
	// extras is set if there may be requests or relays, so that the tick need not look at empty queues.
	extras atomic.Bool
	// newest is the last input that was queued or refused, once started is set.
	newest  uint16
	started bool
	// outdated is set when the session has changed, so that a client state need not look at it on every tick.
	outdated atomic.Bool
	// feeds is set while the client state is on another node. There, the queue's copy has a proxy.
	feeds atomic.Bool
	proxy *proxy

	sink replication.Sink
	// sinkMemory is what sink points at, to be prefetched.
	sinkMemory *byte
	rules      *world.Rules
	serial     uint64

	// noticed is set from a notice on the stream until a view at rest has heard of it.
	noticed atomic.Bool

	session  *Session
	route    route
	requests *requests
	relays   *handoff.Mailbox[[]byte]
	stream   stream
	// transferring is set while a Transfer has the queue. The lock of the directory's transfers guards it.
	transferring bool
}

func newInputQueue(session *Session, sink replication.Sink, serial uint64) *InputQueue {
	inputQueue := &InputQueue{
		session: session, sink: sink, rules: session.rules, serial: serial,
		requests: &requests{}, relays: handoff.NewMailbox[[]byte](relayQueue), stream: stream{next: protocol.FirstSeq},
	}
	inputQueue.inputs.buffer = ringBuffer(session.rules)
	return inputQueue
}

// ReceiveInputs takes a client's acknowledgement and those of its inputs that are new.
// It returns why it refused one, if it did.
func (l *InputQueue) ReceiveInputs(in *protocol.Inputs) (err error) {
	defer l.feed()
	ack := uint64(in.Seq)<<32 | uint64(in.Bits)
	if in.MayRest {
		ack |= mayRest
	}
	l.acknowledge(ack)
	for age := in.Count - 1; age >= 0; age-- {
		seq := in.Newest - uint16(age)
		if l.started && !protocol.After(seq, l.newest) {
			continue
		}
		var room [entryHeader + world.MaxInputBytes]byte
		entry, refused := l.decode(in.Items[age], false, room[:entryHeader])
		switch {
		case refused != nil:
			err, entry = refused, room[:entryHeader]
			entry[flagsAt] = refusedEntry
		case age > 0:
			entry[flagsAt] = recoveredEntry
		case in.Held:
			entry[flagsAt] = heldEntry
		}
		// A client that rests takes even a refused input to have ended its hold, and repeats it until it is confirmed.
		if refused == nil || in.MayRest {
			entry[0], entry[1] = byte(len(entry)-entryHeader), in.Items[age][0]
			binary.LittleEndian.PutUint16(entry[2:], seq)
			binary.LittleEndian.PutUint16(entry[4:], in.Seen-uint16(age))
			if !l.inputs.push(entry) {
				return ErrQueueFull
			}
		}
		l.newest, l.started = seq, true
	}
	return err
}

func (l *InputQueue) acknowledge(ack uint64) {
	if old := l.ack.Load(); uint32(ack) != 0 && (uint32(old) == 0 || protocol.After(uint16(ack>>32), uint16(old>>32))) {
		l.ack.Store(ack)
	}
}

// ReceiveRequest takes a reliable input. On ErrQueueFull the caller should wait and try again.
func (l *InputQueue) ReceiveRequest(seen uint16, item []byte) error {
	if l.requests.full() {
		return ErrQueueFull
	}
	payload, err := l.decode(item, true, nil)
	if err != nil {
		return err
	}
	return l.queued(l.requests.push(request{item[0], seen, payload}))
}

// HasRequests reports whether the tick has yet to take a reliable input.
func (l *InputQueue) HasRequests() bool { return l.requests.len() > 0 }

// WaitingRequests returns how many. It can lag while the client state is on another node.
func (l *InputQueue) WaitingRequests() int { return l.requests.len() }

// ReceiveRelay takes a message for the avatar's viewers.
func (l *InputQueue) ReceiveRelay(payload []byte) error {
	if err := checkRelay(payload); err != nil {
		return err
	}
	return l.queued(l.relays.Push(bytes.Clone(payload)))
}

func checkRelay(payload []byte) error {
	if len(payload) == 0 || len(payload) > protocol.MaxRelay {
		return fmt.Errorf("%w: a relayed message must have from 1 to %d bytes", ErrInvalid, protocol.MaxRelay)
	}
	return nil
}

func (l *InputQueue) queued(ok bool) error {
	if !ok {
		return ErrQueueFull
	}
	l.extras.Store(true)
	l.feed()
	return nil
}

// decode checks an input, off the tick, and appends its packed value.
func (l *InputQueue) decode(item []byte, reliable bool, b []byte) ([]byte, error) {
	if int(item[0]) >= len(l.rules.Inputs) || l.rules.Inputs[item[0]].Reliable != reliable {
		return nil, fmt.Errorf("%w: there is no input %d that is sent this way", ErrInvalid, item[0])
	}
	message, r := l.rules.Inputs[item[0]], codec.NewReader(item[1:])
	if r.Len() > message.InputLimit() {
		return nil, fmt.Errorf("%w: %s: it has %d bytes, and the most is %d", ErrInvalid, message.Name, r.Len(), message.InputLimit())
	}
	b = message.Type.ReadWire(&r, b, message.InputLimit())
	if err := r.Finish(); err != nil {
		return nil, fmt.Errorf("%w: %s: %w", ErrInvalid, message.Name, err)
	}
	return b, nil
}
