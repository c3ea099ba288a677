package engine

import (
	"encoding/binary"
	"errors"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/base/codec"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// finishers counts the runners and nodes that have finished each of the ticks that can be under way, so
// that the directory can put notices in order. Any goroutine may use it.
type finishers []atomic.Int32

func newFinishers(rules *world.Rules) finishers { return make(finishers, 2*rules.FarTicks+2) }

// add counts one more, and reports whether that makes all.
func (f finishers) add(tick world.Tick, all int) bool {
	count := &f[tick%world.Tick(len(f))]
	return int(count.Add(1)) == all && count.Swap(0) != 0
}

// reportFinished is called after all that the runner has sent to players on its tick.
func (s *Runner) reportFinished() {
	m, top, tick := s.engine, s.top, s.frame.Tick
	if !top.finishedRunners.add(tick, len(top.runners)) {
		return
	}
	if m.remote != nil {
		s.encoded = binary.AppendUvarint(s.encoded[:0], uint64(tick-top.first))
		for _, to := range *m.remote.members.Load() {
			m.remote.send(to, finishedMessage, s.encoded, false)
		}
	}
	m.nodeFinished(top, tick)
}

func (p *remote) takeFinished(from grid.NodeID, r *codec.Reader) error {
	top := p.engine.topology.Load()
	tick := top.first + world.Tick(r.Uvarint())
	if r.Finish() != nil || !top.layout.Has(from) {
		return errors.New("the end of a tick is damaged, or from a node that the layout lacks")
	}
	p.engine.nodeFinished(top, tick)
	return nil
}

func (m *Engine) nodeFinished(top *topology, tick world.Tick) {
	if top.finishedNodes.add(tick, top.nodes) {
		m.directory.Finished(tick)
	}
}

// SendProgress sends a message to the Progress hook of every other node of the layout, with the next frame.
func (m *Engine) SendProgress(message []byte) {
	if m.remote != nil {
		for _, to := range *m.remote.members.Load() {
			m.remote.send(to, progressMessage, message, false)
		}
	}
}
