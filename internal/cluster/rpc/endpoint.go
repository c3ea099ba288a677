// Package rpc puts questions to the nodes of a world: to one, to all, or to all at one tick.
//
// Questions and answers cross a link in gob, so their types export every field. Within a node
// they are passed as they are. A world of one process has an endpoint too, so callers need one path.
package rpc

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// ErrGone reports that a node left the world before it answered.
var ErrGone = errors.New("the node has left the cluster")

// Options configure an endpoint. Only Engine and Name are required.
type Options struct {
	Engine *engine.Engine
	// Name returns what people call a node.
	Name func(grid.NodeID) string
	// Send queues a message for another node's Receive. It does not block.
	Send func(to grid.NodeID, message []byte)
}

// Endpoint is where one node asks and answers, for as long as its engine lasts. Every node must define
// the same topics before its engine runs. After that any goroutine may use it.
type Endpoint struct {
	options Options
	topics  map[string]func(rpcMessage)

	ctx    context.Context //nolint:containedctx // it is the endpoint's own lifetime
	cancel context.CancelCauseFunc

	mu      sync.Mutex
	serial  uint64
	pending map[uint64]*inquiry
}

// rpcMessage is a question, if it has a Topic, or else an answer.
type rpcMessage struct {
	Topic  string
	From   grid.NodeID
	Serial uint64
	Body   []byte
	// Failure is set in place of an answer.
	Failure string
	// Expect is, in the answer to a barrier query, all the nodes that took part.
	Expect []grid.NodeID

	// value and err take the place of Body and Failure within a node.
	value any
	err   error
}

// encode does without gob, which would describe the type again in every message.
func (l *rpcMessage) encode() []byte {
	b := codec.AppendU64(codec.AppendU64(codec.AppendBytes(nil, l.Topic), l.From), l.Serial)
	b = codec.AppendList(codec.AppendBytes(b, l.Failure), l.Expect, func(b []byte, id *grid.NodeID) []byte { return codec.AppendU64(b, *id) })
	return codec.AppendBytes(b, l.Body)
}

func readMessage(data []byte) (rpcMessage, error) {
	r := codec.NewReader(data)
	l := rpcMessage{Topic: string(r.Bytes()), From: grid.NodeID(r.U64()), Serial: r.U64(), Failure: string(r.Bytes())}
	if expect := codec.ReadList(&r, func(r *codec.Reader) grid.NodeID { return grid.NodeID(r.U64()) }); len(expect) > 0 {
		l.Expect = expect
	}
	l.Body = bytes.Clone(r.Bytes())
	return l, r.Finish()
}

// inquiry is a question that awaits answers.
type inquiry struct {
	// expect is nil until it is known who will answer.
	expect  []grid.NodeID
	answers map[grid.NodeID]rpcMessage
	done    func([]rpcMessage)
}

// NewEndpoint returns an endpoint without topics.
func NewEndpoint(options Options) *Endpoint {
	d := &Endpoint{options: options, topics: map[string]func(rpcMessage){}, pending: map[uint64]*inquiry{}}
	d.ctx, d.cancel = context.WithCancelCause(context.Background())
	return d
}

// Close fails the questions that are open, and all later ones, with engine.ErrStopped.
func (d *Endpoint) Close() { d.cancel(engine.ErrStopped) }

// Self returns this node.
func (d *Endpoint) Self() grid.NodeID { return d.options.Engine.Node() }

// Nodes returns the nodes that tick, the leader first.
func (d *Endpoint) Nodes() []grid.NodeID { return d.options.Engine.Layout().Members() }

// Others returns those nodes without this one.
func (d *Endpoint) Others() []grid.NodeID {
	return slices.DeleteFunc(slices.Clone(d.Nodes()), func(node grid.NodeID) bool { return node == d.Self() })
}

// Name returns what people call a node.
func (d *Endpoint) Name(node grid.NodeID) string { return d.options.Name(node) }

// Receive takes a message that another endpoint sent.
func (d *Endpoint) Receive(message []byte) error {
	l, err := readMessage(message)
	if err != nil {
		return fmt.Errorf("reading a question or an answer: %w", err)
	}
	d.deliver(l)
	return nil
}

// Rearranged stops waiting for the nodes that a new layout lacks.
func (d *Endpoint) Rearranged(layout grid.Layout) {
	var gone []rpcMessage
	d.mu.Lock()
	for serial, q := range d.pending {
		for _, node := range q.expect {
			if _, answered := q.answers[node]; !answered && !layout.Has(node) {
				gone = append(gone, rpcMessage{From: node, Serial: serial, err: ErrGone})
			}
		}
	}
	d.mu.Unlock()
	for _, l := range gone {
		d.deliver(l)
	}
}

// writeOffGone is Rearranged for a question whose nodes were named before the layout changed.
func (d *Endpoint) writeOffGone() { d.Rearranged(d.options.Engine.Layout()) }

// open starts waiting for answers. done gets them in the order of expect.
func (d *Endpoint) open(expect []grid.NodeID, done func([]rpcMessage)) (serial uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.serial++
	d.pending[d.serial] = &inquiry{expect: expect, answers: map[grid.NodeID]rpcMessage{}, done: done}
	return d.serial
}

func (d *Endpoint) abandon(serial uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.pending, serial)
}

func (d *Endpoint) post(to grid.NodeID, l rpcMessage) {
	if l.From = d.Self(); to == l.From {
		d.deliver(l)
		return
	}
	if l.err == nil {
		l.Body, l.err = Encode(l.value)
	}
	if l.err != nil {
		l.Failure = l.err.Error()
	}
	message := l.encode()
	// An answer to a barrier query can hold all of this node's entities.
	if l.Expect != nil {
		d.options.Engine.SendBulkRPC(to, message)
	} else {
		d.options.Send(to, message)
	}
}

func (d *Endpoint) deliver(l rpcMessage) {
	if l.Topic == "" {
		d.settle(l)
	} else if answer := d.topics[l.Topic]; answer != nil {
		answer(l)
	} else {
		d.post(l.From, rpcMessage{Serial: l.Serial, err: fmt.Errorf("it does not know the question %q: run one build on every node", l.Topic)})
	}
}

func (d *Endpoint) settle(l rpcMessage) {
	d.mu.Lock()
	q := d.pending[l.Serial]
	if q != nil && q.expect == nil {
		q.expect = l.Expect
		defer d.writeOffGone()
	}
	if q == nil || !slices.Contains(q.expect, l.From) {
		d.mu.Unlock()
		return
	}
	if q.answers[l.From] = l; len(q.answers) < len(q.expect) {
		d.mu.Unlock()
		return
	}
	delete(d.pending, l.Serial)
	d.mu.Unlock()
	answers := make([]rpcMessage, len(q.expect))
	for i, node := range q.expect {
		answers[i] = q.answers[node]
	}
	q.done(answers)
}

// boxed lets gob carry any value, a nil pointer or an empty struct included.
type boxed[T any] struct {
	Value  T
	Filler bool
}

func unbox[T any](l rpcMessage) (T, error) {
	var box boxed[T]
	switch {
	case l.err != nil:
		return box.Value, l.err
	case l.Failure != "":
		return box.Value, errors.New(l.Failure)
	case l.value != nil:
		box, _ = l.value.(boxed[T])
		return box.Value, nil
	}
	err := Decode(l.Body, &box)
	return box.Value, err
}

// Encode returns a value as calls between nodes carry it, which is in gob.
func Encode(value any) ([]byte, error) {
	var b bytes.Buffer
	err := gob.NewEncoder(&b).Encode(value)
	return b.Bytes(), err
}

// Decode is the inverse of Encode.
func Decode(data []byte, into any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(into) }
