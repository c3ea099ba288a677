package loop

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Method is a call between nodes that is both made and answered on their loops.
type Method[Q, A any] struct {
	scope  *Scope
	method *rpc.Question[Q, A]
}

// NewMethod defines one. handle must call reply once, now or in a later event.
func NewMethod[Q, A any](s *Scope, endpoint *rpc.Endpoint, name string, handle func(request Q, reply func(A, error))) Method[Q, A] {
	return Method[Q, A]{s, rpc.Handle(endpoint, name, func(request Q, reply func(A, error)) {
		s.Post(func() { handle(request, reply) })
	})}
}

// Call gives done the answers of those nodes, in their order. Unless the timeout is zero, it stands
// for all the answers if one is late.
func (m Method[Q, A]) Call(nodes []grid.NodeID, request Q, timeout time.Duration, done func([]rpc.Answer[A], error)) {
	if len(nodes) == 0 {
		done(nil, nil)
		return
	}
	open := true
	finish := func(answers []rpc.Answer[A], err error) {
		if open {
			open = false
			done(answers, err)
		}
	}
	cancel := m.method.Start(nodes, request, func(answers []rpc.Answer[A]) { m.scope.Post(func() { finish(answers, nil) }) })
	if timeout > 0 {
		m.scope.After(timeout, func() { cancel(); finish(nil, context.DeadlineExceeded) })
	}
}

// CallOne waits for one node for as long as it is in the world. If it fails, done gets the zero value.
func (m Method[Q, A]) CallOne(node grid.NodeID, request Q, done func(A)) {
	m.Call([]grid.NodeID{node}, request, 0, func(answers []rpc.Answer[A], _ error) { done(answers[0].Value) })
}

// Barrier is a query that all regions answer at one tick, and that is summed up on each node's loop.
type Barrier[Q, A any] struct {
	scope *Scope
	query *rpc.Barrier[Q, A]
}

// NewBarrier defines one. look runs on each region's goroutine, and sum must call reply once.
func NewBarrier[Q, S, A any](
	s *Scope, endpoint *rpc.Endpoint, name string, look func(Q, *engine.Runner) S, sum func(seen []S, reply func(A, error)),
) Barrier[Q, A] {
	return Barrier[Q, A]{s, rpc.HandleBarrier(endpoint, name, look, func(_ Q, seen []S, reply func(A, error)) {
		s.Post(func() {
			// An answer can be a node's whole part of a checkpoint, which takes a while to send.
			sum(seen, func(value A, err error) {
				s.Do(0, func(context.Context) error { reply(value, err); return nil }, func(error) {})
			})
		})
	})}
}

// Call gives done an answer from each node, or the first failure.
func (b Barrier[Q, A]) Call(request Q, done func([]rpc.Answer[A], error)) {
	if err := b.query.Start(request, func(answers []rpc.Answer[A], err error) { b.scope.Post(func() { done(answers, err) }) }); err != nil {
		done(nil, err)
	}
}
