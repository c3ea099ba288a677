package network

import "time"

// Echo is the load of the yardstick in "bench net". It is a plain value.
type Echo struct {
	Players int
	// Period is the length of a tick.
	Period time.Duration
}
