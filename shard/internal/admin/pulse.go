package admin

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/ops/adminapi"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Times are taken over this many ticks of a map's region, or of an instance.
const regionTicks, instanceTicks = 256, 32

// stages are the parts of a tick that follow the game's phases. The first is what those leave of
// simulating: taking inputs, committing drafts and sending batches.
var stages = [...]string{"collect and exchange", "publish", "replicate"}

// pulse is what a region last reported. Only that region writes it.
type pulse struct {
	tick                      atomic.Uint64
	entities, players, ghosts atomic.Int64
	// at is the time of the last tick, since the monitor started.
	at atomic.Int64
	// busy is a ring of tick times, of which count have been written in all.
	busy  []atomic.Int64
	count atomic.Uint64
	// parts are moving means of the game's phases and then the stages.
	parts []atomic.Int64
}

func newPulse(tick world.Tick, now time.Duration, phases, window int) *pulse {
	p := &pulse{busy: make([]atomic.Int64, window), parts: make([]atomic.Int64, phases+len(stages))}
	p.tick.Store(uint64(tick))
	p.at.Store(int64(now))
	return p
}

func (p *pulse) note(report *engine.Report, now time.Duration) {
	p.entities.Store(int64(report.Entities))
	p.players.Store(int64(report.Players))
	p.ghosts.Store(int64(report.Ghosts))
	count, window := p.count.Load(), uint64(len(p.busy))
	p.busy[count%window].Store(int64(report.Busy()))
	smooth := func(part int, nanos int64) {
		mean := p.parts[part].Load()
		p.parts[part].Store(mean + (nanos-mean)/int64(min(count+1, window/2))) // which lags about as much as the mean of busy
	}
	rest := int64(report.Simulate)
	for i, nanos := range report.PhaseNanos {
		smooth(i, nanos)
		rest -= nanos
	}
	for i, nanos := range [len(stages)]int64{max(rest, 0), int64(report.Publish), int64(report.Replicate)} {
		smooth(len(p.parts)-len(stages)+i, nanos)
	}
	p.count.Add(1)
	p.tick.Store(uint64(report.Tick))
	p.at.Store(int64(now))
}

func (p *pulse) timed() int { return int(min(p.count.Load(), uint64(len(p.busy)))) }

// mean returns the time of a recent tick.
func (p *pulse) mean() time.Duration {
	var total int64
	timed := p.timed()
	for i := range timed {
		total += p.busy[i].Load()
	}
	return time.Duration(total / int64(max(timed, 1)))
}

// describe leaves out the phases and times of a region that has not ticked yet.
func (p *pulse) describe(block grid.Block, period time.Duration, phases []string) adminapi.Region {
	region := adminapi.Region{
		ID: block.ID, Rect: block.Rect, Tick: world.Tick(p.tick.Load()),
		Entities: int(p.entities.Load()), Players: int(p.players.Load()), Ghosts: int(p.ghosts.Load()),
	}
	times := make([]int64, p.timed())
	if len(times) == 0 {
		return region
	}
	for i := range times {
		times[i] = p.busy[i].Load()
	}
	slices.Sort(times)
	mean := float64(p.mean())
	region.TickMsMean, region.TickMsP99 = mean/1e6, float64(percentile(times, 99))/1e6
	region.Load = mean / float64(period)
	for i, name := range slices.Concat(phases, stages[:]) {
		region.Phases = append(region.Phases, adminapi.Phase{Name: name, Ms: float64(p.parts[i].Load()) / 1e6})
	}
	return region
}

// percentile returns the least of sorted that is at or above p percent of it.
func percentile(sorted []int64, p int) int64 { return sorted[(len(sorted)*p+99)/100-1] }
