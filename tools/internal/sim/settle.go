package sim

import (
	"math"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A player's snapshots and inputs cross between nodes within the tick, unless a fault is in the way.
// So a view can be held against the state of its own tick.

// announce settles the links from a player's gateway, so that every node has the news of their session.
func (e *generation) announce(p *player) {
	all := true
	for _, t := range e.order {
		all = (!t.current() || t.catchUp()) && all
	}
	// The news goes by way of the session's home.
	for moved := true; moved; {
		var unhindered bool
		moved, unhindered = e.hurryAll()
		all = all && unhindered
	}
	if !all && p.connection != nil {
		p.connection.link.disturb(e.begun)
	}
}

// reach brings a player what the owner of their avatar has sent, and reports whether they can act.
func (e *generation) reach(p *player, owner *engine.Engine) bool {
	gateway, t := p.gateway, e.runtimes[owner.Node()]
	reached := gateway.hear(t) && p.settleRelay()
	// A notice is due just over FarTicks after its own. Any node may have sent it, and all must have finished that tick.
	if due := t.tick + 1 - e.rules.FarTicks; reached && gateway.hearAll(due) && gateway.settle(due-1) {
		gateway.heard = max(gateway.heard, due)
	}
	if !reached && p.connection != nil {
		p.connection.link.disturb(e.begun)
	}
	return gateway.current() && gateway.running() && (p.socket == nil || p.socket.process.running())
}

// gatherInputs settles the links between a runner that is about to begin a tick and its players' gateways.
func (e *generation) gatherInputs(t *nodeRuntime, runner *engine.Runner) {
	for _, p := range e.leaving {
		if p.gateway.catchUp() {
			p.gateway.hearAll(math.MaxUint64)
		}
	}
	e.planReturns()
	for p := range e.playersAt(runner) {
		// A frame that is heard can set off an aimed crash, which ends the connection.
		if c := p.connection; c != nil && (!p.settleRelay() || !p.gateway.hear(t) || !t.hear(p.gateway)) {
			c.link.disturb(e.begun)
		}
	}
}

// settleRelay settles the links between a player's connection and their instance, if that is on another node.
func (p *player) settleRelay() bool {
	s := p.socket
	if s == nil || s.process == p.gateway.process {
		return true
	}
	near, far := s.process.machine, p.gateway.machine
	return near.nodeLinks[far.index].hurry(math.MaxUint64) && far.nodeLinks[near.index].hurry(math.MaxUint64) && s.Queue() == s.InputQueue
}

// connected reports that the player's connection is on the node of their session, and is still bound to that.
func (p *player) connected() bool {
	s := p.socket
	return s != nil && p.gateway.current() && s.process == p.gateway.process && (!p.generation.sim.hasSpaces() || s.Queue() == s.InputQueue)
}

// hear settles the link from another node: this one reads all that it has sent. It reports whether
// no fault was in the way.
func (t *nodeRuntime) hear(from *nodeRuntime) bool {
	return from == t || t.current() && from.current() && t.catchUp() && t.linkFrom(from).hurry(math.MaxUint64)
}

// hearAll settles the links from all nodes, as far as they were written before a tick was finished.
func (t *nodeRuntime) hearAll(before world.Tick) (all bool) {
	if all = true; before <= t.heard {
		return true
	}
	if !t.generation.space.isMain() { // frames are marked with the main space's ticks
		before = math.MaxUint64
	}
	for _, from := range t.generation.order {
		if from != t && from.current() && !t.linkFrom(from).hurry(uint64(before)) {
			all = false
		}
	}
	return all
}

// settle brings a node the rounds up to a tick, which pass through other nodes, and reports whether it could.
func (t *nodeRuntime) settle(tick world.Tick) bool {
	for t.engine.Settled() < tick {
		if moved, _ := t.generation.hurryAll(); !moved {
			return false
		}
	}
	return true
}

// hurryAll delivers what is on all links now. It reports whether there was anything, and whether no fault was in the way.
func (e *generation) hurryAll() (moved, all bool) {
	all = true
	for _, from := range e.order {
		for _, to := range e.order {
			if link := to.linkFrom(from); len(link.queue) > 0 && from.current() && to.current() {
				cleared := link.hurry(math.MaxUint64)
				moved, all = moved || cleared, all && cleared
			}
		}
	}
	return moved, all
}

func (t *nodeRuntime) linkFrom(from *nodeRuntime) *nodeLink {
	return from.machine.nodeLinks[t.machine.index]
}

// catchUp puts in force a layout that another node has, since nothing that that sends can be read before.
func (t *nodeRuntime) catchUp() bool {
	behind := func() bool { return t.engine.Layout().Version < t.generation.version }
	if behind() && t.current() && t.running() {
		t.hearAll(math.MaxUint64)
		t.rearrange()
	}
	return !behind()
}
