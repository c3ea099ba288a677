package admin

import (
	"context"
	"fmt"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/adminapi"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// timedTicks is how many of a region's ticks its times are taken over.
	timedTicks = 256
	// traceQueue is how many handoffs may happen between two drains.
	traceQueue = 1 << 14
	// historySize is how many handoffs are remembered, and so how far a follower may fall behind.
	historySize = 1 << 16
	// minStall is the least time without a tick that counts as a stopped world.
	minStall = 5 * time.Second
)

// Monitor watches the ticks and handoffs of a mesh for the admin address.
// Any goroutine may use it.
type Monitor struct {
	period  time.Duration
	started time.Time
	roster  atomic.Pointer[roster]
	history history
	dropped func()
}

// roster is the regions of one layout, in its order.
type roster struct {
	blocks []space.Block
	pulses []*pulse
	// highest is the highest id so far. The history may name a region that is gone.
	highest space.RegionID
}

// pulse is what a region last reported. Only that region writes it.
type pulse struct {
	tick                      atomic.Uint64
	entities, players, ghosts atomic.Int64
	// at is the time of the last tick, since the monitor started.
	at atomic.Int64
	// busy is a ring of tick times, of which count have been written in all.
	busy  [timedTicks]atomic.Int64
	count atomic.Uint64
}

// NewMonitor returns a monitor for a layout. dropped, if not nil, is called on a region's
// goroutine for each handoff that there is no room to trace.
func NewMonitor(layout space.Layout, period time.Duration, dropped func()) *Monitor {
	m := &Monitor{period: period, started: time.Now(), dropped: dropped}
	m.roster.Store(&roster{})
	m.Rearranged(layout, 1)
	m.history.init(traceQueue, historySize)
	return m
}

// Rearranged follows a change of layout, while no region runs. A region that has changed starts
// its times afresh, and is empty until its first tick.
func (m *Monitor) Rearranged(layout space.Layout, first world.Tick) {
	old := m.roster.Load()
	next := &roster{blocks: layout.Blocks, highest: old.highest}
	for _, block := range layout.Blocks {
		var p *pulse
		if i := slices.Index(old.blocks, block); i >= 0 {
			p = old.pulses[i]
		} else {
			p = &pulse{}
			p.tick.Store(uint64(first - 1))
			p.at.Store(int64(time.Since(m.started)))
		}
		next.pulses, next.highest = append(next.pulses, p), max(next.highest, block.ID)
	}
	m.roster.Store(next)
}

// Tick notes one tick of one region. It takes no lock.
func (m *Monitor) Tick(report *mesh.Report) {
	p := m.roster.Load().pulses[report.Index]
	p.entities.Store(int64(report.Entities))
	p.players.Store(int64(report.Players))
	p.ghosts.Store(int64(report.Ghosts))
	p.busy[p.count.Load()%timedTicks].Store(int64(report.Busy()))
	p.count.Add(1)
	p.tick.Store(uint64(report.Tick))
	p.at.Store(int64(time.Since(m.started)))
}

// Handoff traces a handoff. It takes no lock.
func (m *Monitor) Handoff(record handoff.Record) {
	if !m.history.push(record) && m.dropped != nil {
		m.dropped()
	}
}

// Run moves handoffs into the history, and wakes their followers, until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	ticker := time.NewTicker(min(m.period, 50*time.Millisecond))
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			m.history.drain()
		}
	}
}

// ticking fails if the slowest region has gone too long without a tick.
func (m *Monitor) ticking() error {
	oldest := int64(math.MaxInt64)
	for _, p := range m.roster.Load().pulses {
		oldest = min(oldest, p.at.Load())
	}
	if silence := time.Since(m.started) - time.Duration(oldest); silence > max(minStall, 10*m.period) {
		return fmt.Errorf("the world has not ticked for %s", silence.Round(time.Second))
	}
	return nil
}

// awaitReports gives the regions of a new layout a moment for their first tick, so that they do
// not show as empty. It does not wait for a world that is stuck.
func (m *Monitor) awaitReports(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second+m.period)
	defer cancel()
	for ctx.Err() == nil && slices.ContainsFunc(m.roster.Load().pulses, func(p *pulse) bool { return p.count.Load() == 0 }) {
		time.Sleep(time.Millisecond)
	}
}

// describe returns the regions of the layout that is in force.
func (m *Monitor) describe() (regions []adminapi.Region) {
	r := m.roster.Load()
	for i, block := range r.blocks {
		regions = append(regions, r.pulses[i].describe(block, m.period))
	}
	return regions
}

func (p *pulse) describe(block space.Block, period time.Duration) adminapi.Region {
	region := adminapi.Region{
		ID: block.ID, Cells: block.Area(), Rect: block.Rect, Tick: world.Tick(p.tick.Load()),
		Entities: int(p.entities.Load()), Players: int(p.players.Load()), Ghosts: int(p.ghosts.Load()),
	}
	times, total := make([]int64, min(p.count.Load(), timedTicks)), int64(0)
	if len(times) == 0 {
		return region
	}
	for i := range times {
		times[i] = p.busy[i].Load()
		total += times[i]
	}
	slices.Sort(times)
	mean := float64(total / int64(len(times)))
	region.TickMsMean, region.TickMsP99 = mean/1e6, float64(percentile(times, 99))/1e6
	region.Load = mean / float64(period)
	return region
}

// percentile returns the least of sorted that is at or above p percent of it.
func percentile(sorted []int64, p int) int64 { return sorted[(len(sorted)*p+99)/100-1] }
