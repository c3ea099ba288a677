package rpc

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// None is an empty question or answer.
type None bool

// Answer is what one node said. An error from another node keeps only its text.
type Answer[A any] struct {
	Node  grid.NodeID
	Value A
	Err   error
}

// Question is a topic that nodes answer as soon as they are asked. Any goroutine may use it.
type Question[Q, A any] struct {
	endpoint *Endpoint
	topic    string
}

// Handle makes a topic. handle must not block, and must have reply called once, on any goroutine.
func Handle[Q, A any](d *Endpoint, topic string, handle func(question Q, reply func(A, error))) *Question[Q, A] {
	d.topics[topic] = func(l rpcMessage) {
		reply := func(value A, err error) {
			d.post(l.From, rpcMessage{Serial: l.Serial, value: boxed[A]{Value: value}, err: err})
		}
		if question, err := unbox[Q](l); err != nil {
			reply(*new(A), err)
		} else {
			handle(question, reply)
		}
	}
	return &Question[Q, A]{d, topic}
}

// Define is Handle for an answer that may block. Its context ends when the endpoint closes.
func Define[Q, A any](d *Endpoint, topic string, answer func(context.Context, Q) (A, error)) *Question[Q, A] {
	return Handle(d, topic, func(question Q, reply func(A, error)) { go func() { reply(answer(d.ctx, question)) }() })
}

// One asks one node.
func (q *Question[Q, A]) One(ctx context.Context, node grid.NodeID, question Q) (value A, err error) {
	answers, err := q.Some(ctx, []grid.NodeID{node}, question)
	if err != nil {
		return value, err
	}
	return answers[0].Value, answers[0].Err
}

// Leader asks the node that plans the layout.
func (q *Question[Q, A]) Leader(ctx context.Context, question Q) (A, error) {
	return q.One(ctx, q.endpoint.Nodes()[0], question)
}

// All asks every node, this one included, and fails if any does.
func (q *Question[Q, A]) All(ctx context.Context, question Q) ([]Answer[A], error) {
	answers, err := q.Some(ctx, q.endpoint.Nodes(), question)
	return answers, firstFailure(q.endpoint, answers, err)
}

// Some asks those nodes, and returns their answers in that order. It fails only if ctx ends or the
// endpoint closes before all have answered.
func (q *Question[Q, A]) Some(ctx context.Context, nodes []grid.NodeID, question Q) ([]Answer[A], error) {
	if len(nodes) == 0 {
		return nil, nil
	}
	answered := make(chan []Answer[A], 1)
	defer q.Start(nodes, question, func(answers []Answer[A]) { answered <- answers })()
	return await(ctx, q.endpoint, answered)
}

// Start is Some that does not wait, for at least one node. done is called at most once, and must not block.
func (q *Question[Q, A]) Start(nodes []grid.NodeID, question Q, done func([]Answer[A])) (cancel func()) {
	serial := q.endpoint.open(nodes, func(rpcMessages []rpcMessage) { done(answersOf[A](rpcMessages)) })
	for _, node := range nodes {
		q.endpoint.post(node, rpcMessage{Topic: q.topic, Serial: serial, value: boxed[Q]{Value: question}})
	}
	q.endpoint.writeOffGone()
	return func() { q.endpoint.abandon(serial) }
}

func await[A any](ctx context.Context, d *Endpoint, answered <-chan []Answer[A]) ([]Answer[A], error) {
	select {
	case answers := <-answered:
		return answers, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-d.ctx.Done():
		return nil, context.Cause(d.ctx)
	}
}

func answersOf[A any](rpcMessages []rpcMessage) []Answer[A] {
	answers := make([]Answer[A], len(rpcMessages))
	for i, l := range rpcMessages {
		answers[i].Node = l.From
		answers[i].Value, answers[i].Err = unbox[A](l)
	}
	return answers
}

func firstFailure[A any](d *Endpoint, answers []Answer[A], err error) error {
	for _, a := range answers {
		if a.Err != nil && a.Node == d.Self() {
			return a.Err
		} else if a.Err != nil {
			return fmt.Errorf("node %q: %w", d.Name(a.Node), a.Err)
		}
	}
	return err
}
