package client

import (
	"bytes"
	"time"
)

// hold spares sending the same input on every tick while the view is at rest: the server repeats it instead.
type hold struct {
	// last is the program's last input, and run how many in a row have equalled it, a tick apart.
	last Input
	run  int
	// held is set while the newest numbered input is one that the server repeats.
	held bool
	// offered is set if the program has sent an input since the last flush. offeredAt is the last flush after one.
	offered   bool
	offeredAt time.Time
}

const (
	// holdAfter is the run that shows a program to send on every tick.
	holdAfter = 8
	// pauseTicks is a time between inputs that is surely more than one tick.
	pauseTicks = 1.75
)

// AtRest reports that nothing in view has changed for a while. The server then sends only two or three snapshots
// a second, so Tick moves in steps. ServerTick, ScreenTick and Handlers.Tick go on as ever.
func (r *Replica) AtRest() bool { return r.clock.restTicks > 0 }

// offer takes a per-tick input, and reports whether it must be sent.
func (h *hold) offer(in Input, atRest bool) bool {
	if h.run++; !bytes.Equal(in.item, h.last.item) {
		h.run = 0
	}
	wasHeld := h.held
	h.last, h.offered, h.held = in, true, atRest && h.run >= holdAfter
	return !wasHeld || !h.held
}

// release reports that the program has stopped sending the input that is held. Sending that once more ends the hold.
func (h *hold) release(now time.Time, pause time.Duration) (ended bool) {
	if now.Sub(h.offeredAt) > pause {
		ended = h.held && !h.offered
		h.run, h.held = 0, h.held && !ended
	}
	if h.offered {
		h.offered, h.offeredAt = false, now
	}
	return ended
}
