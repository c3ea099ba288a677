package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// BarrierCaller prepares a node for a barrier query. look runs on each of its runners as that finishes the
// agreed tick. done runs after the last, once all that other nodes sent up to that tick has come.
// None of the three may block.
type BarrierCaller func(question []byte, layout grid.Layout, runners int) (look Command, done func(), err error)

// barrier is a scheduled barrier query, in a form that can go to other nodes.
type barrier struct {
	topic    string
	question []byte
}

// OnBarrier says how this node takes part in barrier queries on a topic. It must be called before the
// first tick.
func (m *Engine) OnBarrier(topic string, caller BarrierCaller) { m.callers[topic] = caller }

// Barrier has every node of the world answer a query at the same tick. It is dropped if the
// world stops first.
func (m *Engine) Barrier(topic string, question []byte) error {
	switch {
	case m.callers[topic] == nil:
		return fmt.Errorf("there is no barrier query %q", topic)
	case m.last.Load() != 0:
		return ErrStopped
	}
	return m.propose(func(error) {}, func(*Runner) { m.barriers = append(m.barriers, barrier{topic, question}) })
}

// forwardBarriers sends the barrier queries that were asked for here to the leader.
func (m *Engine) forwardBarriers(top *topology) {
	for _, s := range m.barriers {
		m.remote.sendBarrier(top.layout.Leader(), s)
	}
	m.barriers = nil
}

// prepare returns what each runner is to do about a barrier query at the end of a tick.
func (m *Engine) prepare(s barrier, tick world.Tick) (Command, error) {
	caller, top := m.callers[s.topic], m.topology.Load()
	if caller == nil {
		return nil, fmt.Errorf("there is no barrier query %q", s.topic)
	}
	look, done, err := caller(s.question, top.layout, len(top.runners))
	var looked atomic.Int32
	return func(runner *Runner) {
		switch look(runner); {
		case int(looked.Add(1)) < len(top.runners):
		case m.remote == nil:
			done()
		default:
			m.remote.whenSettled(top, tick, done)
		}
	}, err
}
