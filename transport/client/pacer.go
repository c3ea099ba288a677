package client

import "time"

// pacer is the timer that calls Handlers.Tick when the replica's schedule says so. The client's lock guards it.
type pacer struct {
	running bool
	timer   *time.Timer
}

// pace makes the calls that are due, and sets the timer for the next. It runs without a handler too, since the
// outbox has things to do while the view is at rest.
func (c *Client) pace(now time.Time) {
	p := &c.pacer
	wait := c.replica.runTicks(now, func() { c.replica.flush(now, c.link.queueDatagram, c.link.queueMessage) })
	switch p.running = wait > 0; {
	case !p.running:
	case p.timer == nil:
		p.timer = time.AfterFunc(wait, c.paceOnTime)
	default:
		p.timer.Reset(wait)
	}
}

func (c *Client) paceOnTime() {
	c.Do(func(*Replica) {
		if c.Err() == nil && c.pacer.running {
			c.pace(time.Now())
		}
	})
}

// stop lasts until the next snapshot.
func (p *pacer) stop() { p.running = false }

// runTicks calls Handlers.Tick for each input that is due. It returns the time until the next, or zero if that
// needs another snapshot. It flushes between two calls, since the server takes two new inputs in a datagram for loss.
func (r *Replica) runTicks(now time.Time, flush func()) time.Duration {
	if r.clock.silent(now) {
		return 0
	}
	s := &r.outbox.schedule
	for calls := 0; s.take(now); calls++ {
		if calls > 0 {
			flush()
		}
		if r.handlers.Tick != nil {
			r.handlers.Tick(r)
		}
	}
	return 1 + time.Duration(s.wait(now)/s.ticksPerSecond*float64(time.Second))
}
