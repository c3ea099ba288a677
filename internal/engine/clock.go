package engine

import (
	"math"
	"math/bits"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// loadWindow is how many ticks the load is judged over.
	loadWindow = 16
	// followWindow is how many ticks the leader's phase is judged over.
	followWindow = 16
	// keepLeast is the fewest snapshots, in eighths, that overload can cut down to.
	keepLeast = 2
	// crawl is how many periods two ticks in a row must each take to be judged at once, since the
	// window could take minutes to fill.
	crawl = 4
)

// Clock paces the ticks of one engine, and decides what is cut under overload: first snapshots,
// and only then game time. Any goroutine may use it.
type Clock struct {
	engine *Engine
	period time.Duration
	// The first tick is due at epoch plus slip and shift.
	epoch time.Time
	// slip is how far the whole schedule has been put back. Lost time is never made up, since a
	// burst of ticks would be worse for players than the pause before it.
	slip atomic.Int64
	// shift keeps the ticks of this node in phase with the leader's.
	shift     atomic.Int64
	following following

	// overruns has a bit for each tick of the window that ended after the next was due, and
	// crowded one for each that used most of its time.
	overruns, crowded atomic.Uint64
	// ended is when the first runner last finished a tick, since epoch. speed has the bits of the
	// rate of game time that it last measured.
	ended atomic.Int64
	speed atomic.Uint64

	// What follows belongs to the first runner. unjudged counts ticks.
	judgedSlip time.Duration
	unjudged   int
	crawled    bool
}

// following collects how far the leader's schedule seems to be behind this one. A delay on the way
// only adds to that, so the least of a window is nearest to the truth.
type following struct {
	mu      sync.Mutex
	samples int
	least   time.Duration
	slip    int64
}

// Load is how the world is coping.
type Load struct {
	// MissedTicks is how many ticks' worth of time has been lost in all.
	MissedTicks uint64
	// SnapshotShare is the part of snapshots that is sent, and GameSpeed the rate of game time.
	// Both are 1 unless the server is overloaded or has stalled.
	SnapshotShare, GameSpeed float64
}

// Slowed reports that thinning snapshots has not been enough.
func (l Load) Slowed() bool { return l.SnapshotShare < 1 && l.GameSpeed < 0.9 }

// NewClock returns the clock of an engine, whose first tick is due at once.
func NewClock(m *Engine) *Clock {
	c := &Clock{engine: m, period: m.rules.Period, epoch: time.Now()}
	if m.isInstance() {
		c.epoch = c.epoch.Add(-c.epoch.Sub(instancesEpoch) % c.period)
	}
	c.speed.Store(math.Float64bits(1))
	return c
}

// instancesEpoch keeps the ticks of all instances in phase. Waking a core for each would cost more than its tick.
var instancesEpoch = time.Now()

// lost returns by how much a tick that is that late puts the schedule back.
func (c *Clock) lost(late time.Duration) int64 {
	if c.engine.isInstance() {
		return int64(late - late%c.period)
	}
	return int64(late)
}

// Load returns how the world is coping. It takes account of a tick that is still under way.
func (c *Clock) Load() Load {
	speed := math.Float64frombits(c.speed.Load())
	if waited := time.Since(c.epoch) - time.Duration(c.ended.Load()); waited > loadWindow*c.period {
		speed = min(speed, float64(c.period)/float64(waited))
	}
	return Load{
		MissedTicks:   uint64(time.Duration(c.slip.Load()) / c.period),
		SnapshotShare: float64(c.engine.keep.Load()) / keepAll,
		GameSpeed:     speed,
	}
}

// NextTick returns when the first tick after a moment is due.
func (c *Clock) NextTick(after time.Time) time.Time {
	return after.Add(c.period - (after.Sub(c.epoch)-time.Duration(c.slip.Load()+c.shift.Load())).Abs()%c.period)
}

// overdue returns how long ago a tick was due, given the slip.
func (c *Clock) overdue(tick world.Tick, slip int64) time.Duration {
	return time.Since(c.epoch) - time.Duration(tick-c.engine.options.First)*c.period - time.Duration(slip+c.shift.Load())
}

// follow takes how long ago a tick was due on the leader. Out of phase, a node would spend part of
// every tick waiting for the others, and take that for overload.
func (c *Clock) follow(tick world.Tick, overdue time.Duration) {
	f, slip := &c.following, c.slip.Load()
	f.mu.Lock()
	defer f.mu.Unlock()
	if behind := c.overdue(tick, slip) - overdue; f.samples == 0 || slip != f.slip {
		f.samples, f.least, f.slip = 1, behind, slip
	} else {
		f.samples, f.least = f.samples+1, min(f.least, behind)
	}
	if f.samples == followWindow {
		c.shift.Add(int64(min(max(f.least, -c.period/2), c.period/2)))
		f.samples = 0
	}
}

// wait sleeps until a tick is due, and returns how late it is then.
func (c *Clock) wait(tick world.Tick) time.Duration {
	for {
		slip := c.slip.Load()
		switch late := c.overdue(tick, slip); {
		case late < 0:
			time.Sleep(-late)
		case late < c.period || c.slip.CompareAndSwap(slip, slip+c.lost(late)):
			return late
		}
	}
}

// finished notes how much of its time a runner's tick took.
func (c *Clock) finished(s *Runner) {
	tick := s.Tick()
	took := max(c.overdue(tick, c.slip.Load()), s.report.Late)
	if took > c.period*3/4 {
		c.crowded.Or(1 << (tick % loadWindow))
	}
	if took > c.period {
		c.overruns.Or(1 << (tick % loadWindow))
	}
	if s.place != 0 {
		return
	}
	now := time.Since(c.epoch)
	interval := now - time.Duration(c.ended.Swap(int64(now)))
	crawled := c.crawled
	c.unjudged, c.crawled = c.unjudged+1, interval > crawl*c.period
	if crawled && c.crawled {
		c.judge(true, float64(c.period)/float64(interval))
	} else if c.unjudged == loadWindow {
		lost := time.Duration(c.slip.Load()) - c.judgedSlip
		c.judge(bits.OnesCount64(c.overruns.Load()) > loadWindow/2, float64(loadWindow*c.period)/float64(lost+loadWindow*c.period))
	}
}

// judge thins snapshots while most ticks overrun, and restores them once there is room. A single
// stall shows in the speed, and changes nothing for clients.
func (c *Clock) judge(overloaded bool, speed float64) {
	c.overruns.Store(0)
	c.speed.Store(math.Float64bits(speed))
	c.unjudged, c.judgedSlip = 0, time.Duration(c.slip.Load())
	roomy := bits.OnesCount64(c.crowded.Swap(0)) <= loadWindow/4
	keep := c.engine.keep.Load()
	switch {
	case overloaded:
		c.engine.keep.Store(max(keep*3/4, keepLeast))
	case roomy:
		c.engine.keep.Store(min(keep+1, keepAll))
	}

	slowdown := 0.0
	if overloaded {
		slowdown = min(256*(1-speed), 255)
	}
	c.engine.slowdown.Store(uint32(slowdown))
}
