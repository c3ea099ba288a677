package audit

import (
	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/border"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Hash returns a region's share of the world hash, between ticks. The world hash is the sum of
// the shares. It covers all that can affect the game: entities, their past positions, and
// whatever is on its way. As a sum of one hash for each of those, it ignores who holds them.
// An entity that has not changed since the last call costs nothing.
func Hash(region tickio.Region) uint64 {
	f, backlog := region.Frame(), region.Backlog()
	h := hasher{rules: f.Rules(), sum: f.Hash() + backlog.HeldSummary.Hash + backlog.GlobalsHash}
	for i := range backlog.Events {
		h.add('n', f.Tick, h.event(&backlog.Events[i]))
	}
	for i := range backlog.DeadLetters {
		h.add('d', f.Tick, h.event(&backlog.DeadLetters[i]))
	}
	for _, far := range backlog.Published {
		if far != nil {
			h.addFar(far, UnderWay(far, f.Tick, h.rules))
		}
	}
	return h.sum
}

// UnderWay reports whether a far-log entry has yet to arrive, at the end of tick.
func UnderWay(far *border.Far, tick world.Tick, rules *world.Rules) bool {
	return far != nil && far.Tick+rules.FarTicks > tick
}

type hasher struct {
	rules  *world.Rules
	sum    uint64
	buffer []byte
}

func (h *hasher) add(role byte, tick world.Tick, data []byte) {
	h.buffer = codec.AppendU64(append(data, role), tick)
	h.sum += xxhash.Sum64(h.buffer)
}

func (h *hasher) addFar(far *border.Far, underWay bool) {
	for i := range far.Events {
		h.add('f', far.Tick, h.event(&far.Events[i]))
	}
	if !underWay {
		return
	}
	for i := range far.Travellers {
		h.add('t', far.Tick, h.row(far.Travellers[i].Row))
	}
	for i := range far.Receipts {
		h.add('r', far.Tick, far.Receipts[i].Append(h.buffer[:0]))
	}
}

func (h *hasher) row(row world.Row) []byte {
	hash := h.rules.KindOf(row).Hash(row, &h.buffer)
	return codec.AppendU64(h.buffer[:0], hash)
}

func (h *hasher) event(e *world.Event) []byte {
	b := codec.AppendU16(e.Append(h.buffer[:0]), e.Type)
	return append(codec.AppendF64(codec.AppendF64(codec.AppendF64(b, e.Origin.X), e.Origin.Y), e.Origin.Z), e.Payload...)
}
