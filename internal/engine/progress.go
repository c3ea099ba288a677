package engine

import (
	"slices"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/world"
)

// finishers counts the runners that have finished each of the ticks that can be under way, so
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
	switch top, tick := s.top, s.frame.Tick; {
	case !top.finishedRunners.add(tick, len(top.runners)):
	case top.rounds == nil:
		s.engine.directory.Finished(tick)
	default:
		top.rounds.finish(tick)
	}
}

// SendProgress sends a message to the leader's Progress hook. It goes to every node of the layout if toAll is set, or
// while nodes come or go, since any of them may be the next to lead.
func (m *Engine) SendProgress(message []byte, toAll bool) {
	if m.remote == nil {
		return
	}
	c := m.change.Load() // first, since it is cleared only once its layout is in force
	t := m.topology.Load().tree
	nodes := t.nodes[:1]
	if toAll || t.self < 0 || c != nil && !slices.Equal(c.layout.Members(), t.nodes) {
		nodes = t.nodes
	}
	for _, node := range nodes {
		if node != m.Node() {
			m.remote.sendUnmarked(m.remote.peer(node), progressMessage, message, true)
		}
	}
}

// SpreadProgress sends a message from the leader to the Progress hook of every other node, along the tree.
func (m *Engine) SpreadProgress(message []byte) {
	if t := m.topology.Load().tree; m.remote != nil && t.self == 0 {
		m.remote.spread(t, m.Node(), durableMessage, message, true)
	}
}
