package session

import (
	"encoding/binary"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/frame"
)

// collectInputs decides how many of the per-tick inputs that wait the tick gets.
func (c *Collector) collectInputs(s *ClientState, inputQueue *InputQueue, avatar frame.Handle, tick world.Tick) {
	waiting := inputQueue.inputs.len()
	keep := 0
	if waiting < 2 {
		s.starved = s.starved || waiting == 0 || 0 < s.cushioned && s.cushioned < cushionTicks
		s.cushioned = 0
	} else if s.keepsSpare(inputQueue, tick) {
		keep = 1
	}
	if waiting == 0 {
		c.repeatHeld(s, avatar)
		return
	}
	// What the allowance can never pay for would only delay all that comes after.
	skip := max(waiting-keep-int(s.credit), 0)
	take := min(waiting-keep-skip, maxInputsPerTick)
	c.SkippedInputs += skip
	s.credit -= uint8(take)
	for n := range skip + take {
		start := len(c.payloads)
		c.payloads = inputQueue.inputs.pop(c.payloads)
		entry := c.payloads[start:]
		s.status.HasInput, s.status.Input = true, binary.LittleEndian.Uint16(entry[2:])
		next := request{entry[1], binary.LittleEndian.Uint16(entry[4:]), entry[entryHeader:]}
		if n >= skip && entry[flagsAt] != refusedEntry {
			c.addInput(inputQueue, avatar, tick, next)
		}
		if s.holding = entry[flagsAt]&heldEntry != 0; s.holding {
			s.held = heldInput{next.index, inputQueue.lag(tick, next.seen), append(s.held.payload[:0], next.payload...)}
		}
	}
}

// Each late input counts for lateTicks, and a cushion starts when lateLimit of them count at once.
const lateTicks, lateLimit = 45, 3

// keepsSpare reports whether one of several inputs that wait is left for the next tick. A lost datagram
// starts that at once. Late ones do only if they keep coming, since a client mends its own timing. Inputs
// that have piled up behind a stall do not count: one spare would not have hidden it.
func (s *ClientState) keepsSpare(inputQueue *InputQueue, tick world.Tick) bool {
	if s.cushioned == 0 {
		late := s.starved && inputQueue.inputs.len() == 2
		if s.starved = false; late {
			s.lateUntil = min(max(s.lateUntil, tick)+lateTicks, tick+(lateLimit+1)*lateTicks)
		}
		if often := late && s.lateUntil > tick+(lateLimit-1)*lateTicks; !often && inputQueue.inputs.nextFlags()&recoveredEntry == 0 {
			s.cushioned = cushionTicks
		}
	}
	if s.cushioned == cushionTicks {
		return false
	}
	s.cushioned++
	return true
}

// heldInput is one that stands for every tick until the client's next.
type heldInput struct {
	index, lag uint8
	payload    []byte
}

// repeatHeld gives the game what a client at rest would have sent. It stops for one that no longer answers.
func (c *Collector) repeatHeld(s *ClientState, avatar frame.Handle) {
	if !s.holding || s.credit == 0 || s.view.Stalled() {
		return
	}
	s.credit--
	start := len(c.payloads)
	c.payloads = append(c.payloads, s.held.payload...)
	c.Inputs = append(c.Inputs, tickio.PlayerInput{Avatar: avatar, Type: s.held.index, Lag: s.held.lag, Payload: c.payloads[start:]})
}

// noteNotice has a view at rest send a snapshot, since the client holds a notice until it has one of that tick.
func (l *InputQueue) noteNotice() {
	if l.noticed.Store(true); !l.feeds.Load() {
		return
	}
	l.route.mu.Lock()
	defer l.route.mu.Unlock()
	if l.feeds.Load() && l.route.atRest { // otherwise it goes with the acknowledgement that a rest needs
		l.feedLocked()
	}
}
