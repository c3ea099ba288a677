package sim

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Spaces counts what happened in and between the spaces of a run. It belongs to the caller of Run.
type Spaces struct {
	// Moves counts the avatars that left for another space, and Carried the entities that went along.
	Moves   int `json:"moves"`
	Carried int `json:"entities_carried"`
	// Instances counts those that were made, and Exits the players who found theirs gone.
	Instances int `json:"instances"`
	Exits     int `json:"exits"`
	// Ticks and Recoveries are those of all spaces but the main one. An instance that moves at a drain is recovered too.
	Ticks      int `json:"ticks"`
	Recoveries int `json:"recoveries"`
	// Promised counts the ticks of those spaces that had to be durable in time.
	Promised int `json:"ticks_promised"`
	// Relayed counts the welcomes to an instance on another node than the connection's.
	Relayed int `json:"relayed"`
	// Items is how many the ledger found exactly once, when it last looked.
	Items int `json:"items"`
}

// space is a map, or one life of an instance, with all its generations.
type space struct {
	program     tickio.Program
	rules       *world.Rules
	generations []*generation
	// kept is the newest tick that no recovery may undo, and checkpointed that of the newest checkpoint. The main space
	// has those in clusterChecker and database.
	kept, checkpointed world.Tick
}

func (s *space) isMain() bool     { return s.rules.Space == world.Main }
func (s *space) isInstance() bool { return s.rules.Space.Instance != "" }

// hasSpaces reports whether the game has more than the main one.
func (sim *simulator) hasSpaces() bool { return len(sim.rules.Spaces) > 1 }

// spaceOf adds the space if it is new.
func (sim *simulator) spaceOf(program tickio.Program) *space {
	rules := program.Rules()
	if i := slices.IndexFunc(sim.spaces, func(s *space) bool { return s.rules.Space == rules.Space && s.rules.Life == rules.Life }); i >= 0 {
		return sim.spaces[i]
	}
	s := &space{program: program, rules: rules}
	if sim.spaces = append(sim.spaces, s); s.isInstance() {
		sim.spaceCounts.Instances++
	}
	return s
}

// addMaps comes before any instance, so that sim.maps is the start of sim.spaces.
func (sim *simulator) addMaps() error {
	sim.spaces = []*space{sim.space}
	for _, declared := range sim.rules.Spaces[1:] {
		if !declared.Instanced {
			program, err := sim.program.In(world.SpaceID{Name: declared.Name}, 0)
			if err != nil {
				return err
			}
			sim.spaceOf(program)
		}
	}
	sim.maps = slices.Clip(sim.spaces)
	return nil
}

// newest returns the generation whose history counts, or nil before the first.
func (s *space) newest() (found *generation) {
	for _, e := range s.generations {
		if found == nil || e.lease.Generation >= found.lease.Generation && (e.lease != found.lease || e.last != nil) {
			found = e
		}
	}
	return found
}

// runtimeOf returns the newest world of a space that has run in the process, or nil.
func (p *process) runtimeOf(id world.SpaceID) *nodeRuntime {
	if i := slices.IndexFunc(p.runtimes, func(t *nodeRuntime) bool { return t.engine.Rules().Space == id }); i >= 0 {
		return p.runtimes[i]
	}
	return nil
}

// sender returns the world that a welcome to this process has come from, or nil if that has ended. If a node that has
// been cut off still runs an instance, the tick tells the two apart.
func (p *process) sender(id world.SpaceID, tick world.Tick) (found *nodeRuntime) {
	if t := p.runtimeOf(id); t != nil && t.current() {
		return t
	}
	apart := func(t *nodeRuntime) world.Tick { return max(t.tick, tick) - min(t.tick, tick) }
	for i := 0; id.Instance != "" && i < len(p.sim.machines); i++ {
		if t := p.sim.machines[i].process.runtimeOf(id); t != nil && t.current() && (found == nil || apart(t) < apart(found)) {
			found = t
		}
	}
	return found
}

// inSpace names a space in a problem. The main one needs no name.
func inSpace(rules *world.Rules) string {
	if rules.Space == world.Main {
		return ""
	}
	return "in " + rules.Space.String() + ", "
}

// naming has the problems that run finds name the generation's space.
func (e *generation) naming(run func()) {
	before := len(e.result.Problems)
	run()
	for i := before; i < len(e.result.Problems); i++ {
		e.result.Problems[i] = inSpace(e.rules) + e.result.Problems[i]
	}
}
