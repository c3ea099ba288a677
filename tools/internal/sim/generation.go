package sim

import (
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// generation is a world with its players and checkers, from one loading of a checkpoint. One that is cut off may go on
// beside the next for a while, so each has all the players, as they were in its checkpoint.
type generation struct {
	fleet *fleet
	// These are the fleet's.
	options *Options
	rules   *world.Rules
	result  *Result

	lease store.WorldLease
	// origin is a hash of the checkpoint. Bootstrappers that load different ones are in different generations here.
	origin uint64
	// parts has every node that has begun it, and order the same by time.
	parts map[grid.NodeID]*part
	order []*part

	// people are the players in their order.
	people  []*player
	players map[world.ID]*player
	// leaving are the players who have asked to leave or been taken out, and have yet to hear that they are gone.
	leaving []*player
	// healed is the first tick on which clients' datagrams are left alone.
	healed world.Tick
	// planned are what is handed to a runner just before it begins a tick.
	planned map[world.Tick][]action
	// calls await their answers, by the tick on which they were made.
	calls map[world.Tick][]tickio.Call

	moments map[world.Tick]*moment
	// begun is the last tick that any runner has begun, and judged the last that all have finished.
	begun, judged world.Tick
	checkers      checkers
	// spare are looks that have been judged, whose memory is used again.
	spare []look

	shuffler *shuffler
	// next is the last layout that was proposed, and version that of the newest in force on any node.
	next    grid.Layout
	version uint64
	// last is the newest moment that has been judged, at the time lastAt. hashes has those of all.
	last   *moment
	lastAt time.Duration
	hashes map[world.Tick]uint64
	// restored adds up the hashes of the bootstrappers' regions, as each begins.
	restored      uint64
	bootstrappers int

	logouts logouts
	gone    []departure
}

func originOf(checkpoint []byte) uint64 { return xxhash.Sum64(checkpoint) }

// found returns the generation that a bootstrapper begins.
func (f *fleet) found(w *node.World, options *engine.Options) *generation {
	for _, e := range f.generations {
		if e.lease == w.Lease && e.origin == w.Origin {
			return e
		}
	}
	loaded, saved := options.State, f.witness.saved[w.Origin]
	life := len(f.generations)
	e := &generation{
		fleet: f, options: &f.options, rules: f.rules, result: f.result, lease: w.Lease, origin: w.Origin, begun: firstTick - 1, judged: firstTick - 1,
		parts: map[grid.NodeID]*part{}, players: map[world.ID]*player{}, planned: map[world.Tick][]action{},
		calls: map[world.Tick][]tickio.Call{}, moments: map[world.Tick]*moment{}, hashes: map[world.Tick]uint64{},
		checkers: newCheckers(f.rules, f.result), logouts: saved.logouts.until(math.MaxUint64),
		shuffler: newShuffler(newRandom(f.rules.Seed, layoutStream, uint64(life)), options.Layout),
	}
	if f.options.stormy() {
		e.healed = math.MaxUint64
	} else if f.options.Faults {
		e.healed = f.lastTick() - world.Tick(healTicks(&f.rules.Settings))
	}
	if loaded != nil {
		e.begun, e.judged = loaded.Tick, loaded.Tick
		e.checkers.inherit(loaded)
	}
	for n := range f.options.Players {
		if p := e.addPlayer(n, life); !f.options.stormy() {
			p.planArrival(n)
		}
	}
	f.generations = append(f.generations, e)
	return e
}

// generationOf returns the generation that a node has been invited to.
func (f *fleet) generationOf(lease store.WorldLease) (found *generation) {
	for _, e := range f.generations {
		if e.lease == lease && (found == nil || e.last != nil) {
			found = e
		}
	}
	return found
}

// judgeFinished judges the ticks that every runner has finished.
func (e *generation) judgeFinished() {
	f := e.fleet
	for {
		m := e.moments[e.judged+1]
		if m == nil || len(m.censuses) < max(len(m.layout.Blocks), 1) || len(m.censuses) < len(m.layout.WithVacancies().Blocks) {
			return
		}
		if e.last != nil && e.last.layout.Version != m.layout.Version {
			for _, node := range e.last.layout.Nodes {
				if t := e.parts[node]; !m.layout.Has(node) && !t.catchUp() && t.inside() {
					m.untraced = append(m.untraced, node)
				}
			}
		}
		f.witness.advanced(e, m)
		delete(e.moments, m.tick)
		e.checkers.judge(m)
		e.judged, e.last, e.lastAt, e.hashes[m.tick], e.spare = m.tick, m, f.now, m.hash, append(e.spare, m.looks...)
		f.latest, f.judged, f.ticks, f.hash = m.tick, append(f.judged, m), f.ticks+1, ident.Mix(f.hash, m.hash, 0, 0)
		f.result.Ticks++
		e.forget(func(d departure) bool { return d.tick <= e.judged })
	}
}
