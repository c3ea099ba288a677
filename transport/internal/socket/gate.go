package socket

import "time"

const (
	// busyPackets is how many packets a tick make holding them back worth it.
	busyPackets = 150
	// leadSlack covers the error of a sleep, and of the estimate of a burst.
	leadSlack = 2 * time.Millisecond
	// lastCall is how long before a tick the reader looks once more, for inputs that came during
	// the burst's slack.
	lastCall = 700 * time.Microsecond
)

// gate decides when a busy socket is read. No input is used before the next tick, so they wait
// in the kernel and are read in one burst that ends just before it. The process is then woken
// once and not for each, and QUIC's acknowledgements are still pending when the snapshots go out,
// and ride along. One goroutine may use it.
type gate struct {
	nextTick func(after time.Time) time.Time
	// capacity returns how many packets the socket can hold.
	capacity func() int

	// packets counts those read for the tick that is due, and work the time that they took.
	packets int
	work    time.Duration
	due     time.Time
	// readingSince is when the reader's last pause ended. It is zero after an open-ended wait.
	readingSince time.Time

	// longestPause is zero while the socket is not busy. lead is how early a burst must start.
	longestPause, lead time.Duration
}

// drained returns how long a reader that has emptied the socket should leave it alone.
// Zero means until the next packet.
func (g *gate) drained(now time.Time) time.Duration {
	if g.nextTick == nil {
		return 0
	}
	if !g.readingSince.IsZero() {
		g.work += now.Sub(g.readingSince)
	}
	if now.After(g.due.Add(-lastCall)) {
		g.plan(now)
	}
	pause := g.due.Add(-g.lead).Sub(now)
	if pause <= 0 {
		pause = max(g.due.Add(-lastCall).Sub(now), 1)
	}
	if pause = min(pause, g.longestPause); pause > 0 {
		g.readingSince = now.Add(pause)
	} else {
		g.readingSince = time.Time{}
	}
	return pause
}

// plan moves on to the next tick, with what the last has shown.
func (g *gate) plan(now time.Time) {
	due := g.nextTick(now.Add(lastCall))
	interval := due.Sub(g.due)
	g.longestPause = 0
	if g.packets >= busyPackets && interval < time.Second {
		// A socket that would be more than half full is read more often.
		g.longestPause = time.Duration(float64(interval) * float64(g.capacity()) / float64(2*g.packets))
	}
	g.lead = min(g.lead+(g.work*5/4+leadSlack-g.lead)/8, interval/2)
	g.due, g.packets, g.work = due, 0, 0
}
