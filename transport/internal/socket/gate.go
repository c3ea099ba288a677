package socket

import "time"

const (
	// busyPackets is how many packets a tick make holding them back worth the latency.
	busyPackets = 400
	// slack is how long before its tick a burst should end. It covers the error of a sleep.
	slack = 1500 * time.Microsecond
)

// gate decides when a busy socket is read. No input is used before the next tick, so they wait
// in the kernel and are read in one burst that ends just before it. The process is then woken
// once and not for each, and QUIC's acknowledgements are still pending when the snapshots go out,
// and ride along. One goroutine may use it.
type gate struct {
	nextTick func(after time.Time) time.Time
	// capacity returns how many packets the socket can hold.
	capacity func() int

	// packets counts those read for the tick that is due, and usual is a fading maximum of that.
	packets, usual int
	due            time.Time
	// lead is how long before its tick a burst starts.
	lead time.Duration
	// longestPause is zero while the socket is not busy.
	longestPause time.Duration
}

// drained returns how long a reader that has emptied the socket should leave it alone.
// Zero means until the next packet.
func (g *gate) drained(now time.Time) time.Duration {
	if g.nextTick == nil {
		return 0
	}
	if !now.Before(g.due.Add(-g.lead)) {
		g.plan(now)
	}
	return min(max(g.due.Add(-g.lead).Sub(now), 1), g.longestPause)
}

// plan moves on to the next tick, with what the burst that has just ended has shown.
func (g *gate) plan(now time.Time) {
	due := g.nextTick(now)
	interval := g.nextTick(due).Sub(due)
	if due.Sub(g.due) < interval/2 {
		due = due.Add(interval) // it is the one that the burst was for, perhaps put back a little
	}
	// A burst that runs into its tick takes far longer, so one may add only so much.
	early := max(g.due.Sub(now), -2*slack)
	g.lead = min(max(g.lead+(slack-early)/8, slack), interval/2)
	g.longestPause = 0
	if g.usual = max(g.packets, g.usual*7/8); g.usual >= busyPackets {
		// A socket that would be more than half full is read more often.
		g.longestPause = time.Duration(float64(interval) * float64(g.capacity()) / float64(2*g.usual))
	} else {
		g.lead = slack
	}
	g.due, g.packets = due, 0
}
