package client

import (
	"math"
	"time"
)

// clock maps local time to the server's ticks, from when snapshots arrive. It needs no messages
// of its own: what a player can be shown depends on when snapshots get here, not on when they left.
type clock struct {
	// A snapshot of tick arrives at about at.
	tick float64
	at   time.Time
	// ticksPerSecond follows the server's stated speed.
	ticksPerSecond float64
	// jitter is the mean error of that estimate, and gap the distance between the last two
	// snapshots. widest is a slowly fading maximum of gap. All are in ticks.
	jitter, gap, widest float64
	newest              Tick
	// restTicks is how far off the next snapshot may be, if the newest has said that the view is at rest.
	restTicks float64

	// screen is what ScreenTick last returned, and screenAt when.
	screen   float64
	screenAt time.Time
}

const (
	// resyncTicks is the error beyond which the clock is set, not steered.
	resyncTicks = 6
	// maxDelayTicks keeps the screen within what the server will rewind.
	maxDelayTicks = 6
	// maxSlew is how much faster or slower than real time the screen may run while it catches up.
	maxSlew = 0.1
	// maxAhead is how many ticks inputs go on without a snapshot. The server would skip more.
	maxAhead = 8
)

func (c *clock) observe(tick Tick, now time.Time, period time.Duration, speed float64) {
	first := c.ticksPerSecond == 0
	estimate := c.arrival(now)
	if off := float64(tick) - estimate; first || math.Abs(off) > resyncTicks {
		estimate = float64(tick)
	} else {
		estimate += off / 16
		c.jitter += (math.Abs(off) - c.jitter) / 16
	}
	c.gap = 1
	if !first {
		c.gap = float64(tick - c.newest)
	}
	c.tick, c.at, c.newest = estimate, now, tick
	c.ticksPerSecond = speed / period.Seconds()
	if c.restTicks == 0 { // or the gap is no reason to draw later
		c.widest = max(min(c.gap, maxDelayTicks), 1+(c.widest-1)*0.99)
	}
}

// silent reports that snapshots are long overdue. At rest, two may be lost first.
func (c *clock) silent(now time.Time) bool {
	return c.arrival(now) > float64(c.newest)+maxAhead+3*c.restTicks
}

// arrival returns the tick whose snapshot is due to arrive at now.
func (c *clock) arrival(now time.Time) float64 {
	return c.tick + now.Sub(c.at).Seconds()*c.ticksPerSecond
}

// ScreenTick returns the time to draw other entities at: pass it to Entity.At. It trails the
// newest snapshot by just enough to ride out the link's jitter and loss, and changes that delay
// gradually. Inputs carry the last value that it returned, so that the server can judge an
// attack by what was on screen.
func (r *Replica) ScreenTick(now time.Time) float64 {
	c := &r.clock
	if c.ticksPerSecond == 0 {
		return float64(r.tick)
	}
	target := c.arrival(now) - min(c.widest+3*c.jitter, maxDelayTicks)
	passed := max(now.Sub(c.screenAt).Seconds(), 0) * c.ticksPerSecond
	if off := target - (c.screen + passed); c.screenAt.IsZero() || math.Abs(off) > resyncTicks {
		c.screen = target
	} else {
		c.screen += passed + min(max(off, -maxSlew*passed), maxSlew*passed)
	}
	c.screenAt = now
	return c.screen
}

// ServerTick estimates the tick that the server is at, allowing for half of a round trip.
func (r *Replica) ServerTick(now time.Time) float64 {
	if r.clock.ticksPerSecond == 0 {
		return float64(r.tick)
	}
	return r.clock.arrival(now.Add(r.outbox.leastLatency / 2))
}

// seen returns the tick that is on screen.
func (r *Replica) seen() uint16 {
	if r.clock.screenAt.IsZero() {
		return uint16(r.tick)
	}
	return uint16(int64(math.Round(r.clock.screen)))
}
