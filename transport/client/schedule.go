package client

import (
	"math"
	"time"
)

// schedule times per-tick inputs to reach the server just before its tick, by the rule in docs/protocol.md.
// The input for a tick is due a lead before that tick's snapshot. Its numbers are in ticks.
type schedule struct {
	// arrivals are the last snapshots. The clock is not used, since it takes seconds to follow a server that has stalled.
	arrivals       [8]arrival
	count          int
	ticksPerSecond float64
	// jitter is the mean time by which a snapshot comes after it is expected, and overshoot that by which the
	// program makes an input after it is due.
	jitter, overshoot float64

	// tick is the last whose input has been due.
	tick float64
	// base is the part of the lead that is learnt from late inputs.
	base float64
	// delay is how many ticks after its own the last input was confirmed, if hasDelay is set.
	delay    float64
	hasDelay bool
	// untilSearch counts down confirmations, and is zero during a search for a shorter lead.
	untilSearch, searchEvery int
	// doubts counts down confirmations while a search waits to see whether the inputs stay late. The first
	// late one was sent with lateLead, when the delay was lateFrom.
	doubts             int
	lateLead, lateFrom float64
	// unsettled counts down the snapshots after a stall, from which nothing is learnt.
	unsettled int
}

type arrival struct {
	tick float64
	at   time.Time
}

// timing is the tick that an input was made for, and how long before that tick's snapshot it was sent.
type timing struct{ tick, lead float64 }

const (
	// searchStep shortens the lead with each confirmation of a search, which ends safety before the lead with
	// which inputs stay late. A late one outside a search adds lateStep.
	searchStep, safety, lateStep = 1.0 / 32, 1.0 / 8, 1.0 / 16
	// leastLead is kept to the very next snapshot. With less, QUIC would not wait for the input to carry its
	// acknowledgement of the last one, and send a packet more.
	leastLead = 0.3
	// lateRun late inputs in a row are no accident. A stall of either end takes settleAfter snapshots to work off.
	lateRun, settleAfter = 4, 16
	// A search costs one late input, so searches become rare.
	firstSearchEvery, lastSearchEvery = 32, 2048
	// maxAtOnce is as many inputs as the server takes on one tick. A program that has stalled makes up for no more.
	maxAtOnce = 3
)

// observe takes the first snapshot of a tick.
func (s *schedule) observe(tick float64, now time.Time, ticksPerSecond float64) {
	if s.count == 0 {
		s.tick, s.base, s.searchEvery = tick, 1, firstSearchEvery
	}
	behind := max(s.expected(now)-tick, 0)
	if behind > resyncTicks { // inputs must wait for the server to catch up
		s.count = 0
	}
	s.arrivals[s.count%len(s.arrivals)], s.ticksPerSecond = arrival{tick, now}, ticksPerSecond
	s.count++
	s.jitter += (min(behind, 0.25) - s.jitter) / 16
	if s.unsettled = max(s.unsettled-1, 0); behind > 1 {
		s.unsettled, s.doubts, s.hasDelay = settleAfter, 0, false
	}
}

// expected returns the tick whose snapshot would arrive at now, if it were as prompt as any of the last.
func (s *schedule) expected(now time.Time) (tick float64) {
	for _, a := range s.arrivals[:min(s.count, len(s.arrivals))] {
		tick = max(tick, a.tick+now.Sub(a.at).Seconds()*s.ticksPerSecond)
	}
	return tick
}

// wait returns how long after now the next input is due. The margins are bounded, since an input that is
// too early arrives for the tick before.
func (s *schedule) wait(now time.Time) float64 {
	lead := s.base + min(2*s.jitter, 0.375) + min(2*s.overshoot, 0.5)
	if s.untilSearch > 0 {
		lead = max(lead, math.Floor(lead)+leastLead)
	}
	return s.tick + 1 - lead - s.expected(now)
}

// take reports whether an input is due, and counts it.
func (s *schedule) take(now time.Time) bool {
	overdue := -s.wait(now)
	if overdue < -maxAhead-1 { // the world was paused during a rest, and has no inputs to catch up on
		s.tick += math.Ceil(overdue)
	}
	if overdue < 0 {
		return false
	}
	s.tick += 1 + max(math.Floor(overdue)+1-maxAtOnce, 0)
	s.overshoot += (min(overdue, 0.5) - s.overshoot) / 16
	return true
}

// missing takes the oldest input that was sent and that the snapshot of tick does not confirm.
func (s *schedule) missing(in timing, tick float64) {
	if !s.hasDelay || tick-in.tick < s.delay {
		return
	}
	switch s.hasDelay = false; {
	case s.untilSearch > 0:
		s.base += lateStep
	case s.doubts == 0:
		s.doubts, s.lateLead, s.lateFrom = lateRun, in.lead, s.delay
	}
}

// confirmed takes the newest input that the snapshot of tick confirms, after missing has had its turn.
func (s *schedule) confirmed(in timing, tick float64) {
	if s.unsettled > 0 {
		return
	}
	switch s.delay, s.hasDelay = tick-in.tick, true; {
	case s.untilSearch > 0:
		s.untilSearch--
	case s.doubts > 0 && s.delay <= s.lateFrom:
		s.doubts = 0
	case s.doubts > 0:
		if s.doubts--; s.doubts == 0 {
			s.base = s.lateLead + safety
			s.endSearch()
		}
	case s.delay+s.base-searchStep < leastLead-safety:
		s.base += safety
		s.endSearch()
	default:
		s.base -= searchStep
	}
}

func (s *schedule) endSearch() {
	s.untilSearch, s.searchEvery = s.searchEvery, min(4*s.searchEvery, lastSearchEvery)
}
