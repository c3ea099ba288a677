package admin

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
)

// query is a question that every region of a space answers at one tick.
type query[Q, A any] interface {
	Take(ctx context.Context, question Q) ([]rpc.Answer[A], error)
}

// defineQuery defines a topic for a map. An instance needs none, so its Generation can be made while it runs.
func defineQuery[Q, S, A any](e *Generation, topic string, look func(Q, *engine.Runner) S, sum func(context.Context, Q, []S) (A, error)) query[Q, A] {
	if e.isInstance() {
		return instanceQuery[Q, S, A]{e.Engine, look, sum}
	}
	return rpc.DefineBarrier(e.Endpoint, topic, look, sum)
}

func (e *Generation) isInstance() bool { return e.Engine.Rules().Space.Instance != "" }

type instanceQuery[Q, S, A any] struct {
	engine *engine.Engine
	look   func(Q, *engine.Runner) S
	sum    func(context.Context, Q, []S) (A, error)
}

func (q instanceQuery[Q, S, A]) Take(ctx context.Context, question Q) ([]rpc.Answer[A], error) {
	ctx, cancel := context.WithTimeout(ctx, minStall) // it may be removed before it looks
	defer cancel()
	sights := make(chan S, 1)
	if err := q.engine.Look(func(runner *engine.Runner) { sights <- q.look(question, runner) }); err != nil {
		return nil, err
	}
	seen, err := wait.For(ctx, sights)
	if err != nil {
		return nil, err
	}
	value, err := q.sum(ctx, question, []S{seen})
	return []rpc.Answer[A]{{Node: q.engine.Node(), Value: value}}, err
}
