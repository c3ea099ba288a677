package sim

import (
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/persist/journal"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// This file checks two promises by what the store has taken: nothing is confirmed that a crash would undo,
// and while the store answers a crash undoes at most promisedTicks.

const promisedTicks = 3

// journalled is what the store has of one generation.
type journalled struct {
	// base is the tick before its first.
	base world.Tick
	// shares counts the nodes that have stored each tick, and whole has the ticks that all have.
	shares map[world.Tick]int
	whole  map[world.Tick]bool
	// unbroken is the tick from which no fault excuses a gap. The promise holds again from a checkpoint of it.
	unbroken world.Tick
}

func (e *generation) appended(decoder *journal.Decoder, entry []byte) {
	shares, err := decoder.Decode(entry)
	if err != nil {
		e.result.violate(e.judged, "journal", "an entry cannot be read: %v", err)
	}
	for _, s := range shares {
		e.shares[s.Tick]++
		e.whole[s.Tick] = e.shares[s.Tick] == len(s.Nodes)
	}
}

// durable reports whether a recovery would get back to a tick of this generation.
func (e *generation) durable(tick world.Tick) bool {
	for t := max(e.base, e.sim.store.saved) + 1; t <= tick; t++ {
		if !e.whole[t] {
			return false
		}
	}
	return true
}

// released sees something leave the world that rests on a tick, and reports whether that is durable. No later
// recovery may go back before it.
func (w *clusterChecker) released(e *generation, tick world.Tick) bool {
	if w.lossAccepted.Generation <= e.lease.Generation {
		w.promised = max(w.promised, tick)
	}
	return e.durable(tick)
}

// noteRecord sees a character as it was on a tick.
func (w *clusterChecker) noteRecord(record []byte, tick world.Tick) {
	if first, seen := w.recorded[string(record)]; !seen || tick < first {
		w.recorded[string(record)] = tick
	}
}

func (w *clusterChecker) noteSaves(rows *world.Rows, tick world.Tick) {
	for row := range rows.All(w.rules) {
		if record, err := character.Encode(w.rules, row, tick); err == nil {
			w.noteRecord(record, tick)
		}
	}
}

// storedCharacter sees each that the store takes.
func (w *clusterChecker) storedCharacter(e *generation, name string, record []byte) {
	stamp, record := character.Split(record)
	if stamp.From.Space != "" || e == nil { // a recovery of that space is the judge
		return
	}
	if tick := w.recorded[string(record)]; !w.released(e, tick) {
		w.result.violate(tick, "save", "the stored character of %s is ahead of the durable world", name)
	}
}

// expectDurable sees a tick that all its nodes have finished.
func (w *clusterChecker) expectDurable(e *generation, tick world.Tick, nodes []grid.NodeID) {
	finished := w.now
	w.schedule(finished+promisedTicks*w.period, nil, func() {
		gone := slices.ContainsFunc(nodes, func(node grid.NodeID) bool { return !e.runtimes[node].current() })
		switch {
		case gone || w.overtaken(e.lease) || w.excusedUntil() > finished:
			e.unbroken = e.begun + 1
		case w.store.saved >= e.unbroken && !w.released(e, tick):
			w.abort(tick, "durability", "a crash would undo this tick %d ticks later, although the store answers", promisedTicks)
		}
	})
}

// excusedUntil returns until when a fault may hold up or break off some node's journal.
func (w *clusterChecker) excusedUntil() time.Duration {
	// A request that has met a fault can take a timeout to fail, and those that follow have to catch up.
	after, until := w.timeout+4*w.period, max(w.store.journal.fullUntil, w.forgot)
	for _, m := range w.machines {
		if m.storeDelay > 0 || m.process.build != w.machines[0].process.build || m.process.node.Membership().MixedBuilds() {
			return never
		}
		until = max(until, m.storeDownUntil, m.answersLostUntil, m.process.pausedUntil)
	}
	if until == 0 {
		return 0
	}
	return until + after
}

// begun sees the first bootstrapper of a generation, and returns the world that it must have recovered.
func (w *clusterChecker) begun(p *process, e *generation) savedWorld {
	if w.ledger.void = w.ledger.void || p.acceptsLoss; p.acceptsLoss && e.base < w.promised {
		w.promised, w.lossAccepted = e.base, e.lease
		w.counts.AcceptedLosses++
	}
	if e.base < w.promised && !w.overtaken(e.lease) {
		w.abort(w.promised, "durability", "this tick was durable, and the world has gone back to %s", describeTick(e.base))
	}
	// A new world, a new build and an accepted loss each begin with a checkpoint.
	if w.operator.acceptsLoss = false; e.origin == originOf(nil) || w.operator.intervened {
		e.unbroken = e.base + 1
	}
	past := w.saved[e.origin]
	var source *generation
	for _, earlier := range w.generations {
		if earlier.whole[e.base] && earlier.lease.Generation < e.lease.Generation && (source == nil || earlier.lease.Generation > source.lease.Generation) {
			source = earlier
		}
	}
	if past.tick == 0 || past.tick == e.base {
		return past
	} else if source == nil {
		w.abort(e.base, "recovery", "the world is recovered on a tick that is in no journal")
		return past
	}
	w.counts.Replayed += int(e.base - past.tick)
	return savedWorld{e.base, source.hashes[e.base], source.logouts.until(e.base)}
}
