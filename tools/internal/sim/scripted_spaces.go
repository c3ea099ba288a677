package sim

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/localmail"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Unless nodes fail, a move takes a fixed number of ticks, so that the hash does not depend on the layout. So all
// spaces count the same ticks, and no map runs far ahead of another. A node makes and removes instances by its
// clock, so here the simulator runs them itself: each takes a tick when all maps have finished that.

// itinerary is what a run without failing nodes keeps between its spaces.
type itinerary struct {
	// instances are those that exist.
	instances []*nodeRuntime
	arrivals  []arrival
	mail      *localmail.Office
}

// arrival is a character that is stored, and the tick on which it logs in again.
type arrival struct {
	tick   world.Tick
	name   string
	record []byte
	space  world.SpaceID
	// life is zero unless it has logged out in that instance.
	life uint64
}

// lead is how many ticks a map may begin beyond the last that all have finished. One map alone never gets further.
func (sim *simulator) lead() world.Tick { return sim.rules.FarTicks + 1 }

// mustWait reports whether a tick is too far ahead of the other maps.
func (sim *simulator) mustWait(tick world.Tick) bool {
	return sim.hasSpaces() && !sim.options.nodesFail() && tick > sim.latest+sim.lead()
}

// conclude takes the run through each tick that all maps have finished.
func (sim *simulator) conclude() {
	for !slices.ContainsFunc(sim.maps, func(s *space) bool { return len(s.generations) == 0 || len(s.generations[0].unreported) == 0 }) {
		var all []*generation
		for _, s := range sim.maps {
			all = append(all, s.generations[0])
		}
		tick := sim.latest + 1
		for _, t := range sim.itinerary.instances {
			if t.tick+1 == tick {
				sim.fail(t.stepAlone())
				all = append(all, t.generation)
			}
		}
		if sim.err != nil {
			return
		}
		for _, e := range all {
			sim.report(e, e.unreported[0])
			e.unreported = e.unreported[1:]
		}
		sim.carryMail(tick, all)
		sim.sendOn(tick + sim.lead() + 1)
		for i := 0; sim.hasSpaces() && i < len(sim.machines); i++ {
			sim.machines[i].process.wakeMaps()
		}
	}
}

// stepAlone takes an instance through a tick.
func (t *nodeRuntime) stepAlone() error {
	s := t.engine.Runners()[0]
	if err := t.generation.begin(t.sim.ctx, t.engine, s); err != nil {
		return err
	}
	s.Finish()
	t.tick, t.generation.stateAt(s.Tick()).layout = s.Tick(), t.engine.Layout()
	err := t.generation.finished(t.engine, s)
	t.generation.judgeFinished()
	return err
}

// travelsByScript reports whether conclude decides where a player who has left comes back.
func (e *generation) travelsByScript(move *world.Move) bool {
	return !e.options.nodesFail() && (move != nil || e.space.isInstance())
}

// planTravel sees a character leave. After a logout it stays away for up to twice the linger time, so that its instance may go.
func (e *generation) planTravel(p *player, o logout, move *world.Move) {
	a := arrival{tick: o.tick + e.sim.lead() + 1, name: p.name, record: o.record, space: e.rules.Space, life: e.rules.Life}
	if move != nil && move.To != move.From {
		a.space, a.life = move.To, 0
	}
	if move == nil || move.Logout {
		longest := min(2*e.rules.Ticks(e.rules.SpaceNamed(e.rules.Space.Name).Linger), 4*longestAbsence)
		a.tick += world.Tick(ident.Mix(e.rules.Seed, uint64(p.id), uint64(o.tick), 0) % uint64(max(longest, longestAbsence)))
	}
	e.sim.itinerary.arrivals = append(e.sim.itinerary.arrivals, a)
}

// sendOn plans the logins of a tick that no space has begun, and removes the instances that nobody needs.
func (sim *simulator) sendOn(tick world.Tick) {
	s := &sim.itinerary
	slices.SortFunc(s.arrivals, func(a, b arrival) int { return cmp.Or(cmp.Compare(a.tick, b.tick), cmp.Compare(a.name, b.name)) })
	for ; len(s.arrivals) > 0 && s.arrivals[0].tick == tick; s.arrivals = s.arrivals[1:] {
		sim.fail(sim.admit(s.arrivals[0]))
	}
	s.instances = slices.DeleteFunc(s.instances, func(t *nodeRuntime) bool {
		e := t.generation
		if len(e.checkers.roster)+len(e.planned)+len(e.calls) > 0 {
			e.inUse = sim.latest
		}
		backlog := t.engine.Runners()[0].Region().Backlog()
		return sim.latest > e.inUse+max(world.Tick(e.rules.Ticks(e.rules.SpaceNamed(e.rules.Space.Name).Linger)), 2*e.rules.FarTicks) && backlog.Settled(e.rules)
	})
}

func (sim *simulator) admit(a arrival) error {
	join, err := character.Load(sim.rules, a.name, a.record)
	if err != nil {
		sim.result.violate(a.tick, "save", "the character of %s: %v", a.name, err)
		return nil
	}
	e := sim.scripted(a.space)
	if a.life != 0 && (e == nil || e.rules.Life != a.life) {
		a.space, join.Row.Head().Pos = sim.rules.Exit(a.name, a.space)
		e = sim.scripted(a.space)
		sim.spaceCounts.Exits++
	}
	if e == nil {
		if e, err = sim.startInstance(a.space, sim.latest+1); err != nil {
			return err
		}
	}
	e.players[ident.OfPlayer(a.name)].planJoin(join, a.tick)
	return nil
}

// scripted returns the one generation of a space, or nil for an instance that does not exist.
func (sim *simulator) scripted(id world.SpaceID) *generation {
	for _, s := range sim.maps {
		if s.rules.Space == id {
			return s.generations[0]
		}
	}
	if i := slices.IndexFunc(sim.itinerary.instances, func(t *nodeRuntime) bool { return t.engine.Rules().Space == id }); i >= 0 {
		return sim.itinerary.instances[i].generation
	}
	return nil
}

// startInstance makes one in a process of its own, which has no node. Its first tick is its life.
func (sim *simulator) startInstance(id world.SpaceID, first world.Tick) (*generation, error) {
	program, err := sim.program.In(id, uint64(first))
	if err != nil {
		return nil, err
	}
	options := engine.Options{First: first}
	if options.Layout, err = grid.Even(program.Rules().Grid.Cells, 1, 1); err != nil {
		return nil, err
	}
	p := &process{sim: sim, machine: sim.machines[len(sim.machines)-1]}
	t := &nodeRuntime{process: p, generation: sim.found(p, sim.spaceOf(program), &node.World{}, &options), tick: first - 1}
	t.engine = engine.New(watched{program, t.generation}, t.addChecks(options))
	t.enter()
	t.generation.inUse, sim.itinerary.instances = first, append(sim.itinerary.instances, t)
	return t.generation, nil
}

// mapsHaveAllNodes reports whether every machine has joined each map, so that a drain leaves one that takes players.
func (sim *simulator) mapsHaveAllNodes() bool {
	return !slices.ContainsFunc(sim.maps[1:], func(s *space) bool {
		return len(s.generations) == 0 || len(s.generations[0].order) < len(sim.machines) ||
			slices.ContainsFunc(s.generations[0].order, func(t *nodeRuntime) bool { return sim.takesPlayers(t.machine) && !t.inside() })
	})
}

// isGateway reports whether a machine has a session in a map besides the main one.
func (sim *simulator) isGateway(m *machine) bool {
	return slices.ContainsFunc(sim.maps[1:], func(s *space) bool {
		return slices.ContainsFunc(s.generations[0].people, func(p *player) bool { return p.session != nil && p.gateway.machine == m })
	})
}
