package engine

import (
	"fmt"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// BarrierCaller prepares a node for a question. look runs on each of its stations as that finishes the
// agreed tick. done runs after the last, once all that other nodes sent up to that tick has come.
// None of the three may block.
type BarrierCaller func(question []byte, layout grid.Layout, runners int) (look Command, done func(), err error)

// barrier is a question on the agenda, in a form that can go to other nodes.
type barrier struct {
	topic    string
	question []byte
}

// OnBarrier says how this node takes part in surveys on a topic. It must be called before the first tick.
func (m *Engine) OnBarrier(topic string, caller BarrierCaller) { m.callers[topic] = caller }

// Barrier has every node of the world answer a question at one tick. It comes to nothing if the
// world stops first.
func (m *Engine) Barrier(topic string, question []byte) error {
	switch {
	case m.callers[topic] == nil:
		return fmt.Errorf("there is no survey %q", topic)
	case m.last.Load() != 0:
		return ErrStopped
	}
	return m.propose(func(error) {}, func(*Runner) { m.barriers = append(m.barriers, barrier{topic, question}) })
}

// forwardBarriers sends the surveys that were asked for here to the leader.
func (m *Engine) forwardBarriers(top *topology) {
	for _, s := range m.barriers {
		m.remote.sendBarrier(top.layout.Leader(), s)
	}
	m.barriers = nil
}

// prepare returns what each station is to do about a survey at the end of a tick.
func (m *Engine) prepare(s barrier, tick world.Tick) (Command, error) {
	caller, top := m.callers[s.topic], m.topology.Load()
	if caller == nil {
		return nil, fmt.Errorf("there is no survey %q", s.topic)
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
