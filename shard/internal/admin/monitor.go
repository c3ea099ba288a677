package admin

import (
	"context"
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
	regions map[space.RegionID]*pulse
	history history
	dropped func()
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
	m := &Monitor{period: period, started: time.Now(), regions: map[space.RegionID]*pulse{}, dropped: dropped}
	for _, block := range layout.Blocks {
		m.regions[block.ID] = &pulse{}
	}
	m.history.init(traceQueue, historySize)
	return m
}

// Tick notes one tick of one region. It takes no lock.
func (m *Monitor) Tick(report *mesh.Report) {
	p := m.regions[report.Region]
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

// stalled returns how long the slowest region has gone without a tick, and whether that is too long.
func (m *Monitor) stalled() (time.Duration, bool) {
	oldest := int64(math.MaxInt64)
	for _, p := range m.regions {
		oldest = min(oldest, p.at.Load())
	}
	silence := time.Since(m.started) - time.Duration(oldest)
	return silence, silence > max(minStall, 10*m.period)
}

func (m *Monitor) describe(block space.Block) adminapi.Region {
	p := m.regions[block.ID]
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
	region.Load = mean / float64(m.period)
	return region
}

// percentile returns the least of sorted that is at or above p percent of it.
func percentile(sorted []int64, p int) int64 { return sorted[(len(sorted)*p+99)/100-1] }
