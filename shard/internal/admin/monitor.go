package admin

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

const (
	// traceQueue is how many handoffs may happen between two drains.
	traceQueue = 1 << 14
	// historySize is how many handoffs are remembered, and so how far a follower may fall behind.
	historySize = 1 << 16
	// minStall is the least time without a tick or an answer that is not taken for a passing delay.
	minStall = 5 * time.Second
	// longestTick is how long the probes take a world without a tick for one that is overloaded.
	longestTick = time.Minute
)

// Monitor watches the ticks and handoffs of one node for the admin address.
// Any goroutine may use it.
type Monitor struct {
	period  time.Duration
	started time.Time
	node    grid.NodeID
	phases  int
	// window is how many of a region's ticks its times are taken over.
	window  int
	roster  atomic.Pointer[roster]
	history history
	dropped func()
}

// roster is one layout, and the runners that this node has under it.
type roster struct {
	layout grid.Layout
	// first is its first tick, and before the layout that it replaced.
	first  world.Tick
	before grid.Layout
	// blocks and pulses are in the order of the runners. A node without regions, in the layout or
	// not, has a vacant block.
	blocks []grid.Block
	pulses []*pulse
	// highest is the highest id so far. The history may name a region that is gone.
	highest grid.RegionID
}

// NewMonitor returns a monitor for a layout. dropped, if not nil, is called on a region's
// goroutine for each handoff that there is no room to trace. It must be given to NewGeneration before the
// first tick.
func NewMonitor(layout grid.Layout, period time.Duration, dropped func()) *Monitor {
	m := &Monitor{period: period, started: time.Now(), window: regionTicks, dropped: dropped}
	m.roster.Store(&roster{layout: layout})
	m.history.init(traceQueue, historySize)
	return m
}

// NewInstanceMonitor returns a small one, which traces no handoffs and need not Run.
func NewInstanceMonitor(e *engine.Engine) *Monitor {
	m := &Monitor{period: e.Rules().Period, started: time.Now(), window: instanceTicks}
	m.roster.Store(&roster{layout: e.Layout()})
	m.serve(e.Node(), len(e.Rules().Phases))
	return m
}

// serve tells the monitor which node it is on, and how many phases the game has.
func (m *Monitor) serve(node grid.NodeID, phases int) {
	m.node, m.phases = node, phases
	m.Rearranged(m.roster.Load().layout, 1)
}

// Rearranged follows a change of layout, while no region runs. A region that has changed starts
// its times afresh, and is empty until its first tick.
func (m *Monitor) Rearranged(layout grid.Layout, first world.Tick) {
	old := m.roster.Load()
	next := &roster{layout: layout, first: first, before: old.layout, highest: old.highest}
	for _, block := range layout.Blocks {
		next.highest = max(next.highest, block.ID)
	}
	own := slices.DeleteFunc(slices.Clone(layout.Blocks), func(b grid.Block) bool { return b.Node != m.node })
	if len(own) == 0 {
		own = []grid.Block{{Node: m.node}}
	}
	for _, block := range own {
		var p *pulse
		if i := slices.Index(old.blocks, block); i >= 0 {
			p = old.pulses[i]
		} else {
			p = newPulse(first-1, time.Since(m.started), m.phases, m.window)
		}
		next.blocks, next.pulses = append(next.blocks, block), append(next.pulses, p)
	}
	m.roster.Store(next)
}

// Tick notes one tick of one region. It takes no lock.
func (m *Monitor) Tick(report *engine.Report) {
	m.roster.Load().pulses[report.Index].note(report, time.Since(m.started))
}

// Handoff traces a handoff. It takes no lock.
func (m *Monitor) Handoff(record handoff.Record) {
	if !m.history.push(record) && m.dropped != nil {
		m.dropped()
	}
}

// Run moves handoffs into the history until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	for wait.Sleep(ctx, min(m.period, 50*time.Millisecond)) {
		m.history.drain()
	}
}

// ticking fails if the slowest region has gone longer than that without a tick.
func (m *Monitor) ticking(within time.Duration) error {
	oldest := int64(math.MaxInt64)
	for _, p := range m.roster.Load().pulses {
		oldest = min(oldest, p.at.Load())
	}
	if silence := time.Since(m.started) - time.Duration(oldest); silence > within {
		return fmt.Errorf("the world has not ticked for %s", silence.Round(time.Second))
	}
	return nil
}

// tick returns the last tick that every runner of this node has reported.
func (r *roster) tick() (tick world.Tick) {
	for i, p := range r.pulses {
		if t := world.Tick(p.tick.Load()); i == 0 || t < tick {
			tick = t
		}
	}
	return tick
}

// sender returns the node that a handoff came from.
func (r *roster) sender(record *handoff.Record) grid.NodeID {
	layouts := [2]grid.Layout{r.layout, r.before}
	if record.Tick < r.first || record.Reason == handoff.Rebalanced {
		layouts[0], layouts[1] = r.before, r.layout
	}
	for _, layout := range layouts {
		if i := slices.IndexFunc(layout.Blocks, func(b grid.Block) bool { return b.ID == record.From }); i >= 0 {
			return layout.Blocks[i].Node
		}
	}
	return r.layout.Leader()
}
