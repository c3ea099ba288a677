package rpc

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Barrier is a topic that every region answers at the end of one and the same tick, which is
// FarTicks or so after it is asked, or the next if one node has them all. Any goroutine may use it.
type Barrier[Q, A any] struct {
	endpoint *Endpoint
	topic    string
}

// HandleBarrier makes such a topic. look runs on each runner's goroutine, so it must not block,
// and what it returns must share no memory with the region. A node without regions has one runner,
// whose block is Vacant. sum must not block either, and must have the node's answer replied once.
func HandleBarrier[Q, S, A any](
	d *Endpoint, topic string, look func(Q, *engine.Runner) S, sum func(question Q, seen []S, reply func(A, error)),
) *Barrier[Q, A] {
	d.options.Engine.OnBarrier(topic, func(message []byte, layout grid.Layout, runners int) (engine.Command, func(), error) {
		l, err := readMessage(message)
		if err != nil {
			return nil, nil, fmt.Errorf("reading a barrier query: %w", err)
		}
		question, err := unbox[Q](l)
		sights := make([]S, runners)
		return func(s *engine.Runner) { sights[s.Place()] = look(question, s) }, func() {
			sum(question, sights, func(value A, err error) {
				d.post(l.From, rpcMessage{Serial: l.Serial, Expect: layout.Members(), value: boxed[A]{Value: value}, err: err})
			})
		}, err
	})
	return &Barrier[Q, A]{d, topic}
}

// DefineBarrier is HandleBarrier for a sum that may block.
func DefineBarrier[Q, S, A any](
	d *Endpoint, topic string, look func(Q, *engine.Runner) S, sum func(context.Context, Q, []S) (A, error),
) *Barrier[Q, A] {
	return HandleBarrier(d, topic, look, func(question Q, seen []S, reply func(A, error)) {
		go func() { reply(sum(d.ctx, question, seen)) }()
	})
}

// Take returns an answer from each node, and fails if any does.
func (s *Barrier[Q, A]) Take(ctx context.Context, question Q) ([]Answer[A], error) {
	answered := make(chan []Answer[A], 1)
	serial, err := s.start(question, func(rpcMessages []rpcMessage) { answered <- answersOf[A](rpcMessages) })
	if err != nil {
		return nil, err
	}
	defer s.endpoint.abandon(serial)
	answers, err := await(ctx, s.endpoint, answered)
	return answers, firstFailure(s.endpoint, answers, err)
}

// Start is Take that does not wait. done is called at most once, and never if the world stops first.
func (s *Barrier[Q, A]) Start(question Q, done func([]Answer[A], error)) error {
	_, err := s.start(question, func(rpcMessages []rpcMessage) {
		answers := answersOf[A](rpcMessages)
		done(answers, firstFailure(s.endpoint, answers, nil))
	})
	return err
}

func (s *Barrier[Q, A]) start(question Q, done func([]rpcMessage)) (uint64, error) {
	d := s.endpoint
	body, err := Encode(boxed[Q]{Value: question})
	if err != nil {
		return 0, err
	}
	serial := d.open(nil, done)
	message := rpcMessage{From: d.Self(), Serial: serial, Body: body}
	if err = d.options.Engine.Barrier(s.topic, message.encode()); err != nil {
		d.abandon(serial)
	}
	return serial, err
}
