package engine

import (
	"fmt"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/world"
)

// outbox leads to the neighbour with the block index. For a neighbour on another node, only index is set.
type outbox struct {
	index   int
	to      *Runner
	mailbox *handoff.Mailbox[*border.Batch]
}

// exchange sends the batches and the far-log entry. Each departing avatar takes its client state along.
func (s *Runner) exchange(tick world.Tick) {
	m, far := s.engine, s.output.Far
	for i, batch := range s.output.Batches {
		s.packClientStates(batch.Transfers)
		if m.options.Serialise {
			batch = throughEncoding(batch, m.rules, border.DecodeBatch)
		}
		if m.options.Tamper != nil {
			m.options.Tamper(batch)
		}
		switch out := &s.outboxes[i]; {
		case out.to == nil:
			m.remote.sendBatch(s, out.index, batch)
		case out.mailbox.Push(batch):
			out.to.wake()
		default:
			panic("engine: a region is two ticks ahead of its neighbour")
		}
	}
	if far != nil {
		s.packClientStates(far.Travellers)
		if m.options.Serialise {
			far = throughEncoding(far, m.rules, border.DecodeFar)
		}
	}
	if m.remote != nil {
		m.remote.sendFarEntry(s, tick, far)
	}
	m.publish(s.top, s.place, tick, far)
}

// publish puts a runner's entry, or the other nodes' parts, in this node's far log, and wakes those who waited for it.
func (m *Engine) publish(top *topology, place int, tick world.Tick, entries ...*border.Far) {
	if !top.farLog.Publish(place, tick, entries...) {
		return
	}
	for _, s := range top.runners {
		s.wakeIfAt(tick + m.rules.FarTicks - 1)
	}
	if m.remote != nil {
		m.remote.settle()
	}
}

func throughEncoding[T interface {
	Append([]byte, *world.Rules) ([]byte, error)
}](
	v T, rules *world.Rules, decode func([]byte, *world.Rules) (T, error),
) T {
	data, err := v.Append(nil, rules)
	if err == nil {
		v, err = decode(data, rules)
	}
	if err != nil {
		panic(fmt.Sprint("engine: a batch did not survive its encoding: ", err))
	}
	return v
}

func (s *Runner) wake() { wait.Signal(s.wakeup) }

// wakeIfAt wakes the runner only if it has finished that tick, and so may be waiting.
func (s *Runner) wakeIfAt(tick world.Tick) {
	if s.Tick() >= tick {
		s.wake()
	}
}
