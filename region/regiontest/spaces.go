package regiontest

import (
	"cmp"
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/persist/checkpoint"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
	"github.com/worldmesh/worldmesh/region"
)

// address is a space, and for an instance which of its lives.
type address struct {
	id   world.SpaceID
	life uint64
}

// In returns the same game as seen from another space: [Spawn], [All] and [Global] act on that one. An instance that does
// not exist is made, and is removed again after its linger time without players.
func (w *World) In(location region.Location) *World {
	w.t.Helper()
	return w.reach(world.SpaceID{Name: location.Space, Instance: location.Instance})
}

// Spaces returns the maps and the instances that exist, in order of name.
func (w *World) Spaces() []region.Location {
	var locations []region.Location
	for _, s := range w.spaces {
		locations = append(locations, s.location())
	}
	slices.SortFunc(locations, func(a, b region.Location) int { return cmp.Compare(a.String(), b.String()) })
	return locations
}

// LocationOf returns the space that an entity is in. It is zero for one that is in none, or in the middle of a teleport.
func (w *World) LocationOf(id region.ID) region.Location {
	if s, _ := w.owner(id); s != nil {
		return w.space(s.Region().Frame().Rules().Space).location()
	}
	return region.Location{}
}

func (w *World) address() address { return address{w.engine.Rules().Space, w.engine.Rules().Life} }

func (w *World) location() region.Location {
	return region.Location{Space: w.address().id.Name, Instance: w.address().id.Instance}
}

func (g *game) main() *World { return g.spaces[0] }

// space returns nil for one that does not exist.
func (g *game) space(id world.SpaceID) *World {
	if i := slices.IndexFunc(g.spaces, func(s *World) bool { return s.address().id == id }); i >= 0 {
		return g.spaces[i]
	}
	return nil
}

// reach makes the space if it does not exist. Its first tick is its life, which no other with its key has had.
func (g *game) reach(id world.SpaceID) *World {
	g.t.Helper()
	if s := g.space(id); s != nil {
		return s
	}
	at := address{id: id}
	if id.Instance != "" {
		at.life = uint64(g.main().Tick() + 1)
	}
	return g.open(at, nil)
}

// open starts a space, from the checkpoint saved unless that is nil. All spaces count the same ticks.
func (g *game) open(at address, saved []byte) *World {
	g.t.Helper()
	program, err := g.program.In(at.id, at.life)
	g.must(err)
	w, rules := &World{game: g}, program.Rules()
	options := engine.Options{Started: g.options.Start.UnixNano(), CommandQueue: 8192, Hooks: w.hooks(program)}
	if len(g.spaces) > 0 {
		options.First, options.Started = g.main().Tick()+1, g.main().Now().UnixNano()
	}
	if saved != nil {
		last, _, err := checkpoint.Decode(rules, saved)
		if err != nil {
			g.t.Fatalf("this build cannot load the space %q: %v", at.id, err)
		}
		options.State = last.State
	}
	columns, rows, cells := g.columns, g.rows, rules.Grid.Cells
	if at.id.Instance != "" {
		columns, rows = 1, 1
	} else if at.id != world.Main {
		columns, rows = min(columns, cells.Columns()), min(rows, cells.Rows())
	}
	options.Layout, err = grid.Even(cells, columns, rows)
	g.must(err)
	w.engine, g.spaces = engine.New(program, options), append(g.spaces, w)
	w.inUse = w.engine.Tick()
	w.findCalls()
	return w
}

func (w *World) hooks(program tickio.Program) engine.Hooks {
	return engine.Hooks{
		Journal: w.journalHook(program),
		Call:    func(call tickio.Call) { w.calls = append(w.calls, call) },
		Settled: w.settle,
		Handoff: func(record handoff.Record) { w.handoffs[record.Entity]++ },
		LongStep: func(s tickio.LongStep) {
			w.t.Logf("warning: %s (kind %q, %g units with MaxStep %g)", tickio.LongStepAdvice, s.Kind.Name, s.Distance, s.MaxStep)
		},
		Fault: w.fault,
	}
}

func (g *game) fault(f tickio.Fault) {
	if g.options.OnFault == nil {
		g.t.Fatalf("tick %d: %s %s: %s\n%s", f.Tick, f.Kind, f.Entity, f.Cause, f.Stack)
	}
	g.options.OnFault(f.Entity, f.Tick, f.Cause)
}

// removeEmpty removes the instances that have had no player for their linger time, and have no call or mail under way.
func (g *game) removeEmpty() {
	for _, p := range g.players {
		if !p.Gone() {
			p.world.inUse = p.world.Tick()
		}
	}
	g.spaces = slices.DeleteFunc(g.spaces, func(s *World) bool {
		rules := s.engine.Rules()
		space := rules.SpaceNamed(rules.Space.Name)
		return space.Instanced && s.Tick() >= s.inUse+max(world.Tick(rules.Ticks(space.Linger)), 1) && g.mail.Settled(s.engine)
	})
}
