package mesh

import (
	"fmt"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/exchange"
	"github.com/worldmesh/worldmesh/internal/world"
)

// outbox leads to the neighbour with the block index. If that is on another node, it has no more.
type outbox struct {
	index   int
	to      *Station
	mailbox *handoff.Mailbox[*exchange.Batch]
}

// exchange sends the batches and the far post. Each departing avatar takes its seat along.
func (s *Station) exchange(tick world.Tick) {
	m, far := s.mesh, s.outcome.Far
	for i, batch := range s.outcome.Batches {
		s.board(batch.Transfers)
		if m.options.Serialise {
			batch = throughEncoding(batch, m.rules, exchange.DecodeBatch)
		}
		if m.options.Tamper != nil {
			m.options.Tamper(batch)
		}
		switch out := &s.outboxes[i]; {
		case out.to == nil:
			m.port.sendBatch(s, out.index, batch)
		case out.mailbox.Push(batch):
			out.to.ring()
		default:
			panic("mesh: a region is two ticks ahead of its neighbour")
		}
	}
	if far != nil {
		s.board(far.Travellers)
		if m.options.Serialise {
			far = throughEncoding(far, m.rules, exchange.DecodeFar)
		}
	}
	if m.port != nil {
		m.port.sendPost(s, tick, far)
	}
	m.post(s.top, s.index, tick, far)
}

// post puts a block's post on this node's board, and wakes those who waited for it.
func (m *Mesh) post(top *topology, index int, tick world.Tick, far *exchange.Far) {
	if !top.board.Post(index, tick, far) {
		return
	}
	for _, s := range top.stations {
		s.ringIfAt(tick + m.rules.FarTicks - 1)
	}
	if m.port != nil {
		m.port.settle()
	}
}

func throughEncoding[T interface{ AppendBinary([]byte) ([]byte, error) }](
	v T, rules *world.Rules, decode func([]byte, *world.Rules) (T, error),
) T {
	data, err := v.AppendBinary(nil)
	if err == nil {
		v, err = decode(data, rules)
	}
	if err != nil {
		panic(fmt.Sprint("mesh: a batch did not survive its encoding: ", err))
	}
	return v
}

func (s *Station) ring() {
	select {
	case s.bell <- struct{}{}:
	default:
	}
}

// ringIfAt wakes the station only if it has finished that tick, and so may be waiting.
func (s *Station) ringIfAt(tick world.Tick) {
	if s.Tick() >= tick {
		s.ring()
	}
}
