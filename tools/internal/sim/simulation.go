package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
)

// simulation is one run on one layout, or from it.
type simulation struct {
	game      Game
	options   Options
	rules     *world.Rules
	mesh      *mesh.Mesh
	scheduler scheduler
	// shuffler is nil if the layout is fixed.
	shuffler *shuffler

	players map[world.ID]*player
	// leaving are the players who have asked to leave and whose avatars are still in the world.
	leaving []*player
	// errands are what is handed to a station just before it begins a tick.
	errands map[world.Tick][]errand
	// calls await their answers, by the tick on which they were made.
	calls map[world.Tick][]core.Call

	moments map[world.Tick]*moment
	// begun is the last tick that any station has begun, and judged the last that all have finished.
	begun, judged world.Tick
	checkers      checkers
	// spare are looks that have been judged, whose memory is used again.
	spare  []look
	hash   uint64
	result Result
}

type errand struct {
	// station chooses as the mesh will, by the layout that is in force when the time comes.
	station func(space.Layout) int
	run     func() error
}

func newSimulation(game Game, options Options, shape Shape) (*simulation, error) {
	settings := stage(game.Settings, &options)
	layout, err := space.Even(settings.Grid.Cells, shape.Columns, shape.Rows)
	if err != nil {
		return nil, err
	}
	program, err := game.Compile(settings)
	if err != nil {
		return nil, err
	}
	s := &simulation{
		game: game, options: options, rules: program.Rules(),
		players: map[world.ID]*player{}, errands: map[world.Tick][]errand{},
		calls: map[world.Tick][]core.Call{}, moments: map[world.Tick]*moment{},
		begun: firstTick - 1, judged: firstTick - 1,
		result: Result{Problems: []string{}, Notices: map[string]int{}},
	}
	s.checkers = newCheckers(s.rules, &s.result)
	// A region's queue holds one tick's joins, which may all be its own, and its share of replies.
	const slack, repliesEach = 256, 4
	fewest := len(layout.Blocks)
	if options.Rebalance {
		fewest, s.shuffler = 1, newShuffler(settings.Seed, layout)
	}
	queue := slack + options.Players/joinTicks + repliesEach*(options.Players+options.Monsters)/fewest
	s.mesh = mesh.New(program, mesh.Options{
		Layout: layout, First: firstTick, CommandQueue: queue, Serialise: options.Serialise, Tamper: options.tamper,
		Hooks: s.hooks(),
	})
	s.scheduler = scheduler{
		stations: s.mesh.Stations(), last: s.lastTick(), faults: options.Faults,
		random: newRandom(settings.Seed, scheduleStream, 0),
	}
	for n := range options.Players {
		p := newPlayer(s, n)
		s.players[p.id] = p
	}
	return s, nil
}

func (s *simulation) lastTick() world.Tick { return firstTick + world.Tick(s.options.Ticks) - 1 }

func (s *simulation) hooks() mesh.Hooks {
	return mesh.Hooks{
		Call: func(call core.Call) { s.calls[call.Reply.Sent] = append(s.calls[call.Reply.Sent], call) },
		Handoff: func(record handoff.Record) {
			m := s.moment(record.Tick)
			m.handoffs = append(m.handoffs, record)
		},
		Fault: func(f core.Fault) {
			s.result.violate(f.Tick, "game fault", "%s %s: %s", f.Kind, f.Entity, f.Cause)
		},
		Tick: func(r *mesh.Report) {
			if r.Conflicts > 0 {
				s.result.violate(r.Tick, "conflict", "region %d refused %d entities that it already had", r.Region, r.Conflicts)
			}
			if r.Views.FilterPanics > 0 {
				s.result.violate(r.Tick, "game fault", "a filter panicked in region %d", r.Region)
			}
		},
	}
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

// advance steps stations until all have finished one more tick, and judges that tick.
func (s *simulation) advance(ctx context.Context) (*moment, error) {
	m, stations := s.moment(s.judged+1), s.mesh.Stations()
	for len(m.censuses) < len(stations) {
		index, ok := s.scheduler.next()
		var err error
		switch {
		case ctx.Err() != nil:
			err = fmt.Errorf("stopped after %d ticks: %w", s.result.Ticks, context.Cause(ctx))
		case !ok && s.mesh.Rearrange():
			stations = s.mesh.Stations()
			s.scheduler.adopt(stations)
		case !ok:
			err = fmt.Errorf("%s: every region waits for another, which is a bug in the server", describeTick(m.tick))
		case stations[index].Begun():
			err = s.finish(stations[index])
		default:
			err = s.begin(ctx, index)
		}
		if err != nil {
			return nil, err
		}
	}
	delete(s.moments, m.tick)
	s.judged, s.hash = m.tick, ident.Mix(s.hash, m.hash, 0, 0)
	s.checkers.judge(m)
	s.spare = append(s.spare, m.looks...)
	s.result.Ticks++
	s.result.Hash, s.result.Stalls = fmt.Sprintf("%016x", s.hash), s.scheduler.stalls
	return m, s.shuffle(m)
}

func (s *simulation) begin(ctx context.Context, index int) error {
	station := s.mesh.Stations()[index]
	tick := station.Tick() + 1
	if tick > s.begun {
		s.begun = tick
		s.answerCalls(ctx)
	}
	var others []errand
	for _, e := range s.errands[tick] {
		if e.station(s.mesh.Layout()) != index {
			others = append(others, e)
		} else if err := e.run(); errors.Is(err, mesh.ErrQueueFull) {
			return fmt.Errorf("%s: the game calls services too often for the simulator: make fewer calls on one tick", describeTick(tick))
		} else if err != nil {
			return err
		}
	}
	if s.errands[tick] = others; others == nil {
		delete(s.errands, tick)
	}
	station.Begin()
	s.leaving = slices.DeleteFunc(s.leaving, (*player).planReturn)
	return nil
}

// plan runs an errand just before a station begins a tick. So that the station cannot have begun
// it already, the tick must be at least FarTicks after the one whose Begin led to the errand.
func (s *simulation) plan(tick world.Tick, station func(space.Layout) int, run func() error) {
	s.errands[tick] = append(s.errands[tick], errand{station, run})
}

// answerCalls serves the calls of FarTicks ago. Every region has made those by now, so they can be
// served in an order that no layout changes, which a service with a memory needs.
func (s *simulation) answerCalls(ctx context.Context) {
	made := s.begun - s.rules.FarTicks
	calls := s.calls[made]
	delete(s.calls, made)
	slices.SortFunc(calls, func(a, b core.Call) int { return a.Reply.Compare(&b.Reply.EventKey) })
	for _, call := range calls {
		payload, _ := call.Service.Serve(ctx, call.Request) // the payload carries the error
		station := func(layout space.Layout) int { return int(uint64(call.Reply.Target) % uint64(len(layout.Blocks))) }
		s.plan(s.begun, station, func() error { return s.mesh.Reply(call, payload) })
		s.result.Replies++
	}
}

func (s *simulation) finish(station *mesh.Station) error {
	station.Finish()
	m, f := s.moment(station.Tick()), station.Region().Frame()
	s.result.MaxDrift = max(s.result.MaxDrift, int(m.tick-s.judged-1))
	m.take(station, s.options.Compare != Shape{})
	for h := range f.Owned(s.rules.Avatar) {
		if p := s.players[f.Row(h).Head().ID]; p != nil {
			if err := p.play(m); err != nil {
				return fmt.Errorf("%s: the bot of %s: %w", describeTick(m.tick), p.name, err)
			}
		}
	}
	return nil
}
