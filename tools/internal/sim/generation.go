package sim

import (
	"math"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/replaycheck"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// generation is a world with its players and checkers, from one recovery. One that is cut off may go on
// beside the next for a while, so each has all the players, as they were recovered.
type generation struct {
	sim   *simulator
	space *space
	rules *world.Rules
	// These are the simulator's.
	options *Options
	result  *Result

	lease store.WorldLease
	// origin is a hash of the checkpoint. Bootstrappers that load different ones are in different generations here.
	origin uint64
	// runtimes has every node that has begun it, and order the same by time.
	runtimes map[grid.NodeID]*nodeRuntime
	order    []*nodeRuntime

	// people are the players in their order.
	people  []*player
	players map[world.ID]*player
	// leaving are the players who have asked to leave or been taken out, and have yet to hear that they are gone.
	leaving []*player
	// healed is the first tick on which clients' datagrams are left alone.
	healed world.Tick
	// planned are what is handed to a runner just before it begins a tick.
	planned map[world.Tick][]action
	// outgoing is the mail for carryMail, by the tick on which its home got it.
	outgoing map[world.Tick][]world.Event
	// calls await their answers, by the tick on which their homes got them. called are those of the runner that is finishing.
	calls  map[world.Tick][]tickio.Call
	called []tickio.Call

	states map[world.Tick]*tickState
	// begun is the last tick that any runner has begun, and judged the last that all have finished.
	begun, judged world.Tick
	checkers      checkers
	// spare are looks that have been judged, whose memory is used again.
	spare []look

	shuffler *shuffler
	// next is the last layout that was proposed, and version that of the newest in force on any node.
	next    grid.Layout
	version uint64
	// last is the newest state that has been judged, at the time lastAt. hashes has those of all.
	last   *tickState
	lastAt time.Duration
	hashes map[world.Tick]uint64
	// restored adds up the hashes of the bootstrappers' regions, as each begins, and must come to expected.
	restored, expected uint64
	bootstrappers      int

	// loaded are the entities that it began with, and count how many it had on its last judged tick.
	loaded []world.Row
	count  int
	// While no node fails, unreported are the judged states that wait for the other maps, ran is replayed at the
	// end, and inUse is the last tick on which an instance was.
	unreported []*tickState
	ran        *replaycheck.Journal
	inUse      world.Tick

	journalled
	logouts logouts
	// joinedOn has the tick of each avatar's last login.
	joinedOn map[world.ID]world.Tick
	gone     []departure
}

func originOf(checkpoint []byte) uint64 { return xxhash.Sum64(checkpoint) }

// found returns the generation that a bootstrapper begins.
func (sim *simulator) found(p *process, s *space, w *node.World, options *engine.Options) *generation {
	for _, e := range s.generations {
		if e.lease == w.Lease && e.origin == w.Origin {
			return e
		}
	}
	loaded, life, before := options.State, len(s.generations), max(options.First, firstTick)-1
	e := &generation{
		sim: sim, options: &sim.options, space: s, rules: s.rules, result: sim.result, lease: w.Lease, origin: w.Origin, begun: before, judged: before,
		runtimes: map[grid.NodeID]*nodeRuntime{}, players: map[world.ID]*player{}, planned: map[world.Tick][]action{},
		calls: map[world.Tick][]tickio.Call{}, states: map[world.Tick]*tickState{}, hashes: map[world.Tick]uint64{}, joinedOn: map[world.ID]world.Tick{},
		checkers: newCheckers(s.rules, sim.result), journalled: journalled{shares: map[world.Tick]int{}, whole: map[world.Tick]bool{}},
		shuffler: newShuffler(newRandom(s.rules.Seed, layoutStream, uint64(life)), options.Layout),
	}
	if sim.options.nodesFail() {
		e.healed = math.MaxUint64
	} else if sim.options.Faults {
		e.healed = sim.lastTick() - world.Tick(healTicks(&sim.rules.Settings))
	}
	if loaded != nil {
		e.begun, e.judged = loaded.Tick, loaded.Tick
		e.loaded = loaded.Entities(s.rules)
		e.checkers.inherit(loaded)
	}
	if e.base = e.judged; sim.injector.ended {
		e.healed = e.base + 1
	} else if !sim.options.nodesFail() {
		e.ran = replaycheck.New(s.program, &tickio.State{Tick: before})
	}
	var saved savedWorld
	if s.isMain() {
		saved = sim.checker.begun(p, e)
	} else {
		saved = sim.checker.resumed(e, loaded != nil)
	}
	e.expected, e.logouts = saved.hash, saved.logouts.until(math.MaxUint64)
	for n := range sim.options.Players {
		if p := e.addPlayer(n, life); !sim.options.nodesFail() && s.isMain() {
			p.planArrival(n)
		}
	}
	s.generations = append(s.generations, e)
	return e
}

// generationOf returns the generation that a node has been invited to.
func (s *space) generationOf(lease store.WorldLease) (found *generation) {
	for _, e := range s.generations {
		if e.lease == lease && (found == nil || e.last != nil) {
			found = e
		}
	}
	return found
}

// judgeFinished judges the ticks that every runner has finished.
func (e *generation) judgeFinished() {
	sim := e.sim
	for {
		m := e.states[e.judged+1]
		if m == nil || len(m.censuses) < max(len(m.layout.Blocks), 1) || len(m.censuses) < len(m.layout.WithVacancies().Blocks) {
			return
		}
		if e.last != nil && e.last.layout.Version != m.layout.Version {
			for _, node := range e.last.layout.Nodes {
				if t := e.runtimes[node]; !m.layout.Has(node) && !t.catchUp() && t.inside() {
					m.untraced = append(m.untraced, node)
				}
			}
		}
		sim.checker.advanced(e, m)
		delete(e.states, m.tick)
		e.naming(func() { e.count = e.checkers.judge(m) })
		e.judged, e.last, e.lastAt, e.hashes[m.tick], e.spare = m.tick, m, sim.now, m.hash, append(e.spare, m.looks...)
		e.forget(func(d departure) bool { return d.tick <= e.judged })
		if sim.options.nodesFail() {
			sim.report(e, m)
		} else if e.unreported = append(e.unreported, m); !e.space.isInstance() {
			sim.conclude()
		}
	}
}

// report adds a judged tick to the result. The main space's count as those of the run.
func (sim *simulator) report(e *generation, m *tickState) {
	sim.judged, sim.hash = append(sim.judged, m), ident.Mix(sim.hash, m.hash, 0, 0)
	if !e.space.isMain() {
		sim.spaceCounts.Ticks++
		return
	}
	sim.latest, sim.ticks, sim.result.Entities = m.tick, sim.ticks+1, e.count
	sim.result.Ticks++
}
