package client

import "time"

// RunTicks is what a Client's timer does.
func (r *Replica) RunTicks(now time.Time, flush func()) time.Duration { return r.runTicks(now, flush) }
