package sim

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/audit"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// healTimeouts is how many failure timeouts a cluster has to heal in, once its faults have ended.
const healTimeouts = 12

// clusterChecker judges a cluster by what its nodes do. It asks neither them nor the store who is right.
type clusterChecker struct {
	*simulator
	// newest is the highest lease that has written to the store, since the time granted.
	newest  store.WorldLease
	granted time.Duration
	leases  map[store.WorldLease]bool
	// saved has what the world was like at each checkpoint that the store has taken, by the hash of that.
	saved map[uint64]savedWorld
	// ended is set from the stop of a world's last node until the next generation begins, and whole if it saved all.
	ended, whole bool
	// frontier is the last tick of the newest generation that has ticked, and progressed the time of any's.
	frontier   world.Tick
	progressed time.Duration
	// lastHealed is the last time that nothing was amiss.
	lastHealed time.Duration

	// promised is the newest tick that no recovery may undo, and lossAccepted the generation that was last allowed to.
	promised     world.Tick
	lossAccepted store.WorldLease
	// recorded has the first tick on which a character had each record.
	recorded map[string]world.Tick
	// forgot is the time of the store's last failover.
	forgot time.Duration
}

type savedWorld struct {
	tick    world.Tick
	hash    uint64
	logouts logouts
}

func newClusterChecker(sim *simulator) clusterChecker {
	return clusterChecker{simulator: sim, leases: map[store.WorldLease]bool{}, saved: map[uint64]savedWorld{}, recorded: map[string]world.Tick{}}
}

func (w *clusterChecker) overtaken(lease store.WorldLease) bool {
	return lease != w.newest && lease.Generation <= w.newest.Generation
}

// wrote sees each write that the store takes.
func (w *clusterChecker) wrote(p *process, lease store.WorldLease) {
	switch {
	case w.overtaken(lease):
		w.result.violate(w.latest, "fence", "%s has written to the store for a generation that has ended", p.machine.name)
	case lease != w.newest:
		w.newest, w.granted = lease, w.now
	}
	if !w.leases[lease] {
		p.log.Info("the store has a new generation", "generation", lease.Generation)
		if w.leases[lease] = true; len(w.leases) > 1 && !w.injector.harsh && !w.ended && !slices.ContainsFunc(w.machines, (*machine).resignsAsLast) {
			w.abort(w.latest, "needless recovery", "%s has started a new generation, though no node has failed", p.machine.name)
		}
	}
}

// storeForgot notes a failover. The store cannot fence what it no longer knows to have ended.
func (w *clusterChecker) storeForgot() {
	w.newest, w.granted, w.forgot = w.store.record.WorldLease, w.now, w.now
}

// begins sees each runner begin a tick.
func (w *clusterChecker) begins(t *nodeRuntime, tick world.Tick) {
	e := t.generation
	if tick > e.judged+w.rules.FarTicks+1 {
		w.abort(tick, "two worlds", "%s%s runs on, and another node has not got past %s", inSpace(e.rules), t.machine.name, describeTick(e.judged))
	}
	if !e.space.isMain() {
		return
	}
	// A poll that has just failed holds up the next for a timeout.
	informed := max(w.granted, t.pausedUntil, t.machine.storeDownUntil, t.machine.answersLostUntil) + w.timeout*3/2
	if w.overtaken(e.lease) && w.now > informed {
		w.abort(tick, "two worlds", "%s can reach the store, and runs on in a generation that has ended", t.machine.name)
	}
}

// advanced sees each tick that a whole generation has finished.
func (w *clusterChecker) advanced(e *generation, m *tickState) {
	if !e.space.isMain() {
		w.expectKept(e, m.tick, m.layout.Nodes)
		return
	}
	// Frames that a partition has held can finish a generation's first tick after the next one has run.
	if w.overtaken(e.lease) && slices.ContainsFunc(w.generations, func(next *generation) bool { return next.lease == w.newest && next.last != nil }) {
		w.counts.Orphaned++
		return
	}
	switch {
	case e.last != nil || e == w.generations[0]:
	case w.whole && e.judged != w.frontier:
		w.abort(e.judged, "drain", "the last node has stopped cleanly on %s, and the world goes on from here", describeTick(w.frontier))
	case w.whole:
		w.ended, w.whole = false, false
	default:
		w.ended = false
		w.counts.Recoveries++
		w.counts.RolledBack += int(max(w.frontier, e.judged) - e.judged)
	}
	if e.last == nil && w.options.nodesFail() && !w.overtaken(e.lease) {
		w.ledger.compare(e)
	}
	if w.options.nodesFail() {
		w.expectDurable(e, m.tick, m.layout.Nodes)
	}
	if w.progressed = w.now; w.overtaken(e.lease) && e.last != nil {
		w.counts.Orphaned++
	} else {
		w.frontier = m.tick
	}
}

// stored sees each checkpoint that the store takes.
func (w *clusterChecker) stored(e *generation, data []byte) {
	c, _, err := checkpoint.Decode(w.rules, data)
	if w.counts.Checkpoints++; err != nil {
		w.abort(w.latest, "checkpoint", "it cannot be loaded: %v", err)
		return
	}
	tick := c.State.Tick
	if e == nil { // a start has stored what it replayed, before its own generation begins
		if e = w.lastToRun(tick); e == nil {
			w.abort(tick, "checkpoint", "it is of a tick that no generation has run")
			return
		}
	}
	hash, finished := e.hashes[tick]
	if e.last == nil && e.judged == tick { // it has stopped before its first tick
		hash, finished = e.restored, true
	}
	if w.saved[originOf(data)] = (savedWorld{tick, hash, e.logouts.until(tick)}); !finished {
		w.result.violate(tick, "checkpoint", "it is of a tick that some region has not finished")
	}
	e.checkCharacters(c)
}

// lastToRun returns the newest generation that has finished a tick, or nil.
func (w *clusterChecker) lastToRun(tick world.Tick) (found *generation) {
	for _, e := range w.generations {
		if _, ran := e.hashes[tick]; ran && (found == nil || e.lease.Generation >= found.lease.Generation) {
			found = e
		}
	}
	return found
}

// hasStoppedWorld reports that the node was the world's last, and has stopped it.
func (t *nodeRuntime) hasStoppedWorld() bool {
	return t != nil && t.last != 0 && len(t.engine.Needs()) == 1 && t.leads()
}

// resignsAsLast covers the moment in which the store already lets another node start the world, and the
// last one has yet to end its process.
func (m *machine) resignsAsLast() bool {
	return m.process != nil && m.process.runtime.hasStoppedWorld() && m.process.runtime.node.Leaving()
}

// stopped sees a node end its process.
func (w *clusterChecker) stopped(p *process, err error) {
	w.counts.Drains++
	if t := p.runtime; t.hasStoppedWorld() {
		w.ended, w.whole = true, w.whole || err == nil && t.generation.last != nil && t.generation.lease == w.newest
	}
	// An instance moves through the store. While that is away, the others recover it from its journal instead.
	excused := w.hasSpaces() && errors.Is(err, errNoAnswer)
	if err != nil && !excused && !w.injector.harsh && p.runtime != nil && len(w.machines) > 1 {
		w.abort(w.latest, "drain", "%s could not leave without loss: %v", p.machine.name, err)
	}
}

// recovered sees each bootstrapper before its first tick.
func (w *clusterChecker) recovered(t *nodeRuntime, loaded *checkpoint.Checkpoint) {
	e := t.generation
	for _, s := range t.engine.Runners() {
		e.restored += audit.Hash(s.Region())
	}
	if e.bootstrappers == 0 && loaded.State != nil && e.space.isMain() && !w.overtaken(e.lease) {
		e.checkCharacters(loaded)
	}
	if e.bootstrappers++; e.bootstrappers == len(t.engine.Layout().Members()) && loaded.State != nil && e.restored != e.expected {
		w.result.violate(t.tick, "recovery", "%sthe recovered world has the hash %016x, and had %016x on that tick", inSpace(e.rules), e.restored, e.expected)
	}
}

func (w *clusterChecker) expectProgress() {
	if w.now > w.progressed+healTimeouts*w.timeout {
		w.abort(w.latest, "healing", "the world has stopped, though nothing has failed")
	}
}

// healed returns the generation that has every machine and ticks, once the faults have ended. It returns nil before.
func (w *clusterChecker) healed() *generation {
	// A lost frame is noticed by the next heartbeat, and acted on by the next poll.
	quiet := w.injector.until + w.timeout/2
	if w.trigger.inject != nil || w.now < quiet {
		return nil
	}
	unhealed := w.unhealed(quiet)
	if unhealed == "" {
		return w.machines[0].process.runtime.generation
	}
	if w.now > max(quiet, w.lastHealed)+healTimeouts*w.timeout {
		w.abort(w.latest, "healing", "%d failure timeouts after the last fault, %s", healTimeouts, unhealed)
	}
	return nil
}

func (w *clusterChecker) unhealed(quiet time.Duration) string {
	for _, m := range w.machines {
		switch t := m.process.runtime; {
		case t == nil || !t.current() || !t.inside():
			return m.name + " is not in the layout"
		case t.node.Leaving():
			return m.name + " has not drained"
		case t.generation.lease != w.store.record.WorldLease || w.now >= w.store.liveUntil:
			return m.name + " does not hold the store's lease"
		case t.generation.lastAt < max(quiet, w.now-w.timeout) || len(t.generation.last.layout.Nodes) < len(w.machines):
			return "the world does not tick on every node"
		}
	}
	for _, s := range w.maps[1:] {
		if amiss := w.unhealedMap(s, max(quiet, w.now-w.timeout)); amiss != "" {
			return amiss
		}
	}
	w.lastHealed = w.now
	return ""
}

// settled reports whether, since the end of all faults, the world has been saved and every player
// has been on their avatar with an exact view.
func (w *clusterChecker) settled(e *generation) bool {
	lacking := w.ledger.outstanding(e)
	if w.store.saved < e.healed {
		lacking = "no checkpoint has been stored"
	}
	for _, c := range w.clients {
		// Players who keep moving are never all in a space at once.
		if c.back = c.back && w.hasSpaces() || c.socket != nil && c.socket.player.hasExactView(); !c.back {
			lacking = fmt.Sprint(c.name, " is not back with an exact view")
		}
	}
	// They may have had to wait for a login to be tried again, for their absence to end, and for a call to be taken over.
	patience := world.Tick(healTicks(&w.rules.Settings) + 2*longestAbsence + 8*timeoutTicks)
	if w.hasSpaces() { // and their mail may have to follow them
		patience *= 2
	}
	if lacking != "" && e.judged > e.healed+patience {
		w.abort(e.judged, "healing", "%d ticks after the last fault, %s", patience, lacking)
	}
	if lacking == "" {
		w.ledger.compare(e)
	}
	return lacking == "" || w.over
}

// hasExactView reports that the player, who may be nil, has had one on this connection since the end of the faults.
func (p *player) hasExactView() bool {
	if p == nil || p.connection == nil {
		return false
	}
	c, e := p.connection, p.generation
	return c.proven >= e.healed && (c.proven <= e.judged || c.viewer.snapshot != 0)
}
