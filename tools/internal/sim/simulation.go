package sim

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// simulation is a world's players and checkers, from its first tick or its recovery. It leaves
// the stepping of runners to a solo or a generation.
type simulation struct {
	*setup
	result      *Result
	loginScript loginScript
	// healed is the first tick on which clients' datagrams are left alone.
	healed world.Tick
	// people are the players in their order.
	people  []*player
	players map[world.ID]*player
	// leaving are the players who have asked to leave or been taken out, and have yet to hear that they are gone.
	leaving []*player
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
}

// setup is what stays the same throughout a run.
type setup struct {
	game    Game
	options Options
	program tickio.Program
	rules   *world.Rules
	// layout is the first.
	layout grid.Layout
}

type action struct {
	// at chooses a runner as the engine will, by the layout that is in force when the time comes.
	at  func(m *engine.Engine, runner *engine.Runner) bool
	run func(m *engine.Engine) error
}

func newSetup(game Game, options Options) (*setup, error) {
	settings := stage(game.Settings, &options)
	layout, err := grid.Even(settings.Grid.Cells, options.Regions.Columns, options.Regions.Rows)
	if err != nil {
		return nil, err
	}
	program, err := game.Compile(settings)
	if err != nil {
		return nil, err
	}
	return &setup{game, options, program, program.Rules(), layout}, nil
}

func (s *setup) lastTick() world.Tick { return firstTick + world.Tick(s.options.Ticks) - 1 }

// commandQueue holds one tick's joins, which may all be one region's, and its share of replies.
func (s *setup) commandQueue(fewestRegions int) int {
	const slack, repliesEach = 256, 4
	return slack + s.options.Players/joinTicks + repliesEach*(s.options.Players+s.options.Monsters)/fewestRegions
}

func newSimulation(setup *setup, result *Result, loginScript loginScript, first world.Tick) *simulation {
	return &simulation{
		setup: setup, result: result, loginScript: loginScript, begun: first - 1, judged: first - 1, checkers: newCheckers(setup.rules, result),
		players: map[world.ID]*player{}, planned: map[world.Tick][]action{},
		calls: map[world.Tick][]tickio.Call{}, moments: map[world.Tick]*moment{},
	}
}

func (s *simulation) addHooks(hooks engine.Hooks) engine.Hooks {
	hooks.Call = func(call tickio.Call) { s.calls[call.Reply.Sent] = append(s.calls[call.Reply.Sent], call) }
	hooks.Handoff = func(record handoff.Record) {
		if record.Tick > s.judged { // a node that has left may be later than that: see moment.untraced
			m := s.moment(record.Tick)
			m.handoffs = append(m.handoffs, record)
		}
	}
	hooks.Fault = func(f tickio.Fault) {
		if s.options.faulted != nil {
			s.options.faulted(f)
		} else {
			s.result.violate(f.Tick, "game fault", "%s %s: %s", f.Kind, f.Entity, f.Cause)
		}
		if p := s.players[f.Entity]; p != nil && (f.Effect == tickio.AvatarRemoved || f.Effect == tickio.JoinRefused) {
			p.throwOut(f.Tick)
		}
	}
	hooks.Tick = func(r *engine.Report) {
		if r.Conflicts > 0 {
			s.result.violate(r.Tick, "conflict", "region %d refused %d entities that it already had", r.Region, r.Conflicts)
		}
		if r.Views.FilterPanics > 0 {
			s.result.violate(r.Tick, "game fault", "a filter panicked in region %d", r.Region)
		}
	}
	return hooks
}

func (s *simulation) moment(tick world.Tick) *moment {
	if s.moments[tick] == nil {
		s.moments[tick] = &moment{tick: tick}
	}
	return s.moments[tick]
}

func (s *simulation) spareSightings() (sightings []sighting) {
	if last := len(s.spare) - 1; last >= 0 {
		sightings, s.spare = s.spare[last].sightings[:0], s.spare[:last]
	}
	return sightings
}

// judge takes the next moment, which every runner has finished.
func (s *simulation) judge(m *moment) {
	delete(s.moments, m.tick)
	s.judged = m.tick
	s.checkers.judge(m)
	s.spare = append(s.spare, m.looks...)
	s.result.Ticks++
	s.result.extendHash(m.hash)
}

func (s *simulation) begin(ctx context.Context, m *engine.Engine, runner *engine.Runner) error {
	tick := runner.Tick() + 1
	if tick > s.begun {
		s.begun = tick
		s.answerCalls(ctx)
	}
	var others []action
	for _, e := range s.planned[tick] {
		if !e.at(m, runner) {
			others = append(others, e)
		} else if err := e.run(m); errors.Is(err, engine.ErrQueueFull) {
			return fmt.Errorf("%s: the game calls services too often for the simulator: make fewer calls on one tick", describeTick(tick))
		} else if err != nil {
			return err
		}
	}
	if s.planned[tick] = others; others == nil {
		delete(s.planned, tick)
	}
	runner.Begin()
	s.planReturns()
	return nil
}

func (s *simulation) planReturns() { s.leaving = slices.DeleteFunc(s.leaving, (*player).planReturn) }

// plan runs an action just before a runner begins a tick. So that the runner cannot have begun
// it already, the tick must be at least FarTicks after the one whose Begin led to the action.
func (s *simulation) plan(tick world.Tick, e action) { s.planned[tick] = append(s.planned[tick], e) }

// answerCalls serves the calls of FarTicks ago. Every region has made those by now, so they can be
// served in an order that no layout changes, which a service with a memory needs.
func (s *simulation) answerCalls(ctx context.Context) {
	made := s.begun - s.rules.FarTicks
	calls := s.calls[made]
	delete(s.calls, made)
	slices.SortFunc(calls, func(a, b tickio.Call) int { return a.Reply.Compare(&b.Reply.EventKey) })
	for _, call := range calls {
		payload, _ := call.Service.Serve(ctx, call.Request) // the payload carries the error
		target := uint64(call.Reply.Target)
		s.plan(s.begun, action{
			at: func(m *engine.Engine, runner *engine.Runner) bool {
				nodes := m.Layout().Members()
				return nodes[target>>32%uint64(len(nodes))] == m.Node() && target%uint64(len(m.Runners())) == uint64(runner.Place())
			},
			run: func(m *engine.Engine) error { return m.Reply(call, payload) },
		})
		s.result.Replies++
	}
}

// finished takes what a runner holds after a tick, and lets its players act.
func (s *simulation) finished(owner *engine.Engine, runner *engine.Runner) error {
	m := s.moment(runner.Tick())
	s.result.MaxDrift = max(s.result.MaxDrift, int(m.tick-s.judged-1))
	m.take(runner, s.options.Compare != Shape{})
	for p := range s.playersAt(runner) {
		if err := p.play(m, owner); err != nil {
			return fmt.Errorf("%s: the bot of %s: %w", describeTick(m.tick), p.name, err)
		}
	}
	return nil
}

// playersAt yields those whose avatars a runner owns, between its ticks.
func (s *simulation) playersAt(runner *engine.Runner) iter.Seq[*player] {
	return func(yield func(*player) bool) {
		f := runner.Region().Frame()
		for h := range f.Owned(s.rules.Avatar) {
			if p := s.players[f.Row(h).Head().ID]; p != nil && !yield(p) {
				return
			}
		}
	}
}
