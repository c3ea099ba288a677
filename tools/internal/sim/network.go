package sim

import (
	"bytes"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/stream"
)

// nodeLink carries frames from one machine to another. Each class is in order, and may overtake the others.
type nodeLink struct {
	sim      *simulator
	from, to *machine
	// queue is in the order of arrival.
	queue []packet
	// sent counts the packets. An event is going to deliver the first at ringsAt, if ringing is set.
	sent    uint64
	ringing bool
	ringsAt time.Duration
	// Until those times it holds all frames, delays them by ticks, or loses them.
	cutUntil, laggingUntil, brokenUntil time.Duration
	// From deniedAt until deniedUntil, the far end's process is wrongly said to have ended.
	deniedAt, deniedUntil time.Duration
}

type packet struct {
	frame  []byte
	class  stream.Class
	serial uint64
	// to is the id that it was sent to, and arrives the earliest that it can.
	to      uint64
	arrives time.Duration
	// tick is the last that the sender had finished.
	tick uint64
}

// Open implements membership.Network.
func (p *process) Open(id uint64, address string) {
	to := slices.IndexFunc(p.sim.machines, func(m *machine) bool { return m.name == address })
	if p.links[id] == nil && !p.sim.machines[to].process.dead {
		p.watched[id] = p.sim.machines[to].process
	}
	p.links[id] = p.machine.nodeLinks[to]
}

// Send implements membership.Network.
func (p *process) Send(id uint64, class stream.Class, frame []byte) {
	sim, c := p.sim, p.links[id]
	if p.sent++; p.dead || c == nil || c.to.process.dead || sim.now < c.brokenUntil {
		return
	}
	longest := sim.period / 8
	if sim.now < c.laggingUntil {
		longest = sim.timeout / 4
	} else if class == stream.Bulk && c.sent%2 == 0 {
		longest = sim.period
	}
	c.sent++
	next := packet{frame: bytes.Clone(frame), class: class, serial: c.sent, to: id, arrives: sim.now + sim.upTo(longest)}
	if p.runtime != nil && p.runtime.current() {
		next.tick = uint64(p.runtime.tick)
	}
	at := len(c.queue)
	for at > 0 && c.queue[at-1].class != class && c.queue[at-1].arrives > next.arrives {
		at--
	}
	c.queue = slices.Insert(c.queue, at, next)
	c.ring()
}

// Drop implements membership.Network. What is queued may be lost if it cannot be sent now.
func (p *process) Drop(id uint64) {
	if c := p.links[id]; c != nil && !p.dead && c.heldUntil() > p.sim.now && id&2 == 0 {
		c.queue = slices.DeleteFunc(c.queue, func(k packet) bool { return k.to == id })
	}
	delete(p.links, id)
	delete(p.watched, id)
}

// Failure implements membership.Network.
func (p *process) Failure(uint64) error { return nil }

// Ended implements membership.Network. Only a process that was there when the link was opened is known to end.
func (p *process) Ended(id uint64) (ago time.Duration, ended bool) {
	now, c, other := p.sim.now, p.links[id], p.watched[id]
	switch {
	case other == nil || !c.passesBothWays():
		return 0, false
	case other.dead && !other.vanished:
		return now - other.diedAt, true
	}
	return now - c.deniedAt, now < c.deniedUntil
}

// Exists implements membership.Network.
func (p *process) Exists(id uint64) bool {
	c, other := p.links[id], p.watched[id]
	return other != nil && !other.dead && c.passesBothWays() && c.deniedUntil <= p.sim.now
}

func (c *nodeLink) passesBothWays() bool {
	return max(c.cutUntil, c.to.nodeLinks[c.from.index].cutUntil) <= c.sim.now
}

func (c *nodeLink) heldUntil() time.Duration {
	return max(c.cutUntil, c.from.process.pausedUntil, c.to.process.pausedUntil)
}

func (c *nodeLink) ring() {
	if len(c.queue) == 0 {
		return
	}
	if at := max(c.queue[0].arrives, c.heldUntil()); !c.ringing || at < c.ringsAt {
		c.ringing, c.ringsAt = true, at
		c.sim.schedule(at, nil, func() {
			if c.ringing && c.ringsAt == at {
				c.pump()
			}
		})
	}
}

func (c *nodeLink) pump() {
	for len(c.queue) > 0 && max(c.queue[0].arrives, c.heldUntil()) <= c.sim.now {
		c.deliver()
	}
	c.ringing = false
	c.ring()
}

// clear reports whether frames can be had at once.
func (c *nodeLink) clear() bool {
	return max(c.heldUntil(), c.laggingUntil, c.brokenUntil) <= c.sim.now && !c.to.process.dead && !c.from.process.dead
}

// hurry delivers now what was sent before the sender had finished a tick, and reports whether it could.
func (c *nodeLink) hurry(before uint64) bool {
	for c.clear() {
		if !slices.ContainsFunc(c.queue, func(k packet) bool { return k.tick < before }) {
			return true
		}
		c.deliver()
	}
	return false
}

func (c *nodeLink) deliver() {
	next, p := c.queue[0], c.to.process
	c.queue[0], c.queue = packet{}, c.queue[1:]
	if tap := c.sim.tap; tap != nil {
		tap(p, next.frame)
	}
	c.sim.counts.countFrame(next.frame)
	fenced := p.node.Membership().Fenced()
	p.node.Receive(next.frame)
	c.sim.counts.FencedFrames += int(p.node.Membership().Fenced() - fenced)
	p.wakeMaps()
	c.sim.trigger.delivered(c, next.serial)
}
