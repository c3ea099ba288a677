package engine

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/replication"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Quarantine is a standing list of the game code that must not run. It may name an entity that is elsewhere,
// or has yet to be spawned: a runner makes an order of it on the tick on which that has an effect, and only
// the order is an input of the world. Nobody may write it once an engine has it.
type Quarantine struct {
	// Entities has what is to become of each. Held are those whose action is tickio.Hold.
	Entities map[world.ID]tickio.QuarantineAction
	Held     []world.ID
	// Hooks are the calls without an entity. A dead letter's comes again within some ticks of its Tick, or never.
	Hooks   []tickio.Running
	Filters []replication.BlockedFilter
	// Holding gets each entity as it is taken out of play, and again now and then while it is kept so, with the tick
	// that its row is of. It is called as Hooks are.
	Holding func(row world.Row, tick world.Tick)
}

// SetQuarantine replaces the list, from each runner's next tick on. Without one, entities that are in quarantine stay there.
func (m *Engine) SetQuarantine(q *Quarantine) { m.quarantine.Store(q) }

// Holds reports that the list keeps an entity out of play.
func (m *Engine) Holds(id world.ID) bool {
	q := m.quarantine.Load()
	return q != nil && q.Entities[id] == tickio.Hold
}

func (s *Runner) collectQuarantine(tick world.Tick) {
	m, in := s.engine, &s.input.Input
	q := m.quarantine.Load()
	if q == nil {
		return
	}
	order := func(id world.ID, action tickio.QuarantineAction) {
		in.Quarantine = append(in.Quarantine, tickio.QuarantineOrder{Entity: id, Action: action})
	}
	settle := func(row world.Row) {
		head := row.Head()
		action := q.Entities[head.ID]
		switch kept := head.InQuarantine(); {
		case action == tickio.Discard, action == tickio.Release && kept:
			order(head.ID, action)
		case kept:
			q.Holding(row, tick-1)
		case action == tickio.Hold:
			order(head.ID, action)
			q.Holding(row, tick-1)
		}
	}
	settleOwned := func(id world.ID) {
		if h := s.frame.Lookup(id); s.frame.Owns(h) {
			settle(s.frame.Row(h))
		}
	}
	if tick == m.options.First { // the world may have gone back to before an entity that has been discarded was held
		for id := range q.Entities {
			settleOwned(id)
		}
	} else {
		for _, id := range q.Held {
			settleOwned(id)
		}
	}
	for _, far := range in.Far {
		for i := range far.Travellers {
			if row := far.Travellers[i].Row; s.Block().Contains(m.rules.Grid.CellOf(row.Head().Pos)) {
				settle(row)
			}
		}
	}
	for i := range in.Joins {
		if row := in.Joins[i].Row; q.Entities[row.Head().ID] == tickio.Hold {
			order(row.Head().ID, tickio.Hold)
			q.Holding(row, 0) // its timers hold the ticks that they have left
		}
	}
	for _, hook := range q.Hooks {
		commanded := slices.ContainsFunc(in.Replies, func(e world.Event) bool {
			return m.rules.Events[e.Type].Role == world.RoleCommand && m.rules.CommandID(&e) == hook.Entity
		})
		if late := 4 * m.rules.FarTicks; commanded || in.Genesis || len(in.Steps) > 0 || tick <= hook.Tick+late && hook.Tick <= tick+late {
			order(hook.Entity, tickio.Hold)
		}
	}
}

func (m *Engine) blockedFilters() []replication.BlockedFilter {
	if q := m.quarantine.Load(); q != nil {
		return q.Filters
	}
	return nil
}
