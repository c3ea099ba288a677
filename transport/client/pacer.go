package client

import "time"

// pacer calls Handlers.Tick as often as the server ticks, however its clock drifts or stalls and
// whichever snapshots are lost or left out. The client's lock guards it.
type pacer struct {
	// tick is the last that has had its call, and due when the next should have had it.
	tick Tick
	due  time.Time
	// timer stands in for snapshots that do not come.
	timer *time.Timer
}

// maxAhead is how many ticks the calls go on without a snapshot. The server would skip more.
const maxAhead = 8

func (c *Client) tickOnSnapshot(now time.Time) {
	p, r := &c.pacer, c.replica
	// The next snapshot may be a little late before the clock takes over.
	p.due = now.Add(c.tickLength() * 3 / 2)
	// If the clock has run ahead of a server that stalled, this lets the server catch up.
	if r.Tick() > p.tick {
		p.tick = r.Tick()
		r.handlers.Tick(r)
	}
	if p.timer == nil {
		p.timer = time.AfterFunc(p.due.Sub(now), c.tickOnTime)
	} else {
		p.timer.Reset(p.due.Sub(now))
	}
}

func (c *Client) tickOnTime() {
	c.Do(func(r *Replica) {
		p, now := &c.pacer, time.Now()
		if c.Err() != nil || p.due.IsZero() || now.Before(p.due) {
			return
		}
		if p.tick < r.Tick()+maxAhead {
			p.tick++
			r.handlers.Tick(r)
		}
		if p.due = p.due.Add(c.tickLength()); p.due.Before(now) {
			p.due = now.Add(c.tickLength()) // the process has stalled, and must not make up for it
		}
		p.timer.Reset(p.due.Sub(now))
	})
}

func (c *Client) tickLength() time.Duration {
	return time.Duration(float64(c.replica.Period()) / c.replica.Speed())
}

// stop lasts until the next snapshot, whose tick may be an earlier one.
func (p *pacer) stop() {
	p.tick, p.due = 0, time.Time{}
	if p.timer != nil {
		p.timer.Stop()
	}
}
