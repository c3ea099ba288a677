package client

import "time"

// RunTicks is what a Client's timer does.
func (r *Replica) RunTicks(now time.Time, flush func()) time.Duration { return r.runTicks(now, flush) }

// RestTicks returns the number in the newest snapshot's rest block.
func (r *Replica) RestTicks() int { return int(r.clock.restTicks) }

// TakeSwitch gives a switch message to a link without a second one. It returns how many reliable inputs are then
// confirmed, and how many will not be sent again.
func (r *Replica) TakeSwitch(message []byte) (count, read int, err error) {
	err = (&link{client: &Client{replica: r}}).switchOver(message[1:])
	return int(r.reliable.confirmed), int(r.reliable.confirmed) + r.reliable.sent, err
}
