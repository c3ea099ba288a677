package sim

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/world"
)

// solo is a run on one node. It implements loginScript, and there nothing takes time.
type solo struct {
	*simulation
	engine    *engine.Engine
	scheduler scheduler
	// shuffler is nil if the layout is fixed.
	shuffler *shuffler
}

func newSolo(setup *setup, result *Result) *solo {
	s, options, fewest := &solo{}, &setup.options, len(setup.layout.Blocks)
	s.simulation = newSimulation(setup, result, s, firstTick)
	if options.Faults {
		s.healed = s.lastTick() - world.Tick(healTicks(&s.rules.Settings))
	}
	if options.Rebalance {
		fewest, s.shuffler = 1, newShuffler(newRandom(s.rules.Seed, layoutStream, 0), s.layout)
	}
	s.engine = engine.New(s.program, engine.Options{
		Layout: s.layout, First: firstTick, CommandQueue: s.commandQueue(fewest), Serialise: options.Serialise, Tamper: options.tamper,
		Hooks: s.addHooks(engine.Hooks{}),
	})
	s.scheduler = scheduler{
		runners: s.engine.Runners(), last: s.lastTick(), faults: options.Faults,
		random: newRandom(s.rules.Seed, scheduleStream, 0),
	}
	for n := range options.Players {
		s.addPlayer(n, 0).planArrival(n)
	}
	return s
}

// advance steps runners until all have finished one more tick, and judges that. It returns nil after the last.
func (s *solo) advance(ctx context.Context) (*moment, error) {
	if s.judged == s.lastTick() {
		return nil, nil
	}
	m, runners := s.moment(s.judged+1), s.engine.Runners()
	for len(m.censuses) < len(runners) {
		index, ok := s.scheduler.next()
		var err error
		switch {
		case ctx.Err() != nil:
			err = interrupted(ctx, s.result)
		case !ok && s.engine.Rearrange():
			runners = s.engine.Runners()
			s.scheduler.adopt(runners)
			s.shuffler.landed(s.simulation, s.engine)
		case !ok:
			err = fmt.Errorf("%s: every region waits for another, which is a bug in the server", describeTick(m.tick))
		case runners[index].Begun():
			runners[index].Finish()
			err = s.finished(s.engine, runners[index])
		default:
			err = s.begin(ctx, s.engine, runners[index])
		}
		if err != nil {
			return nil, err
		}
	}
	s.judge(m)
	s.result.Stalls = s.scheduler.stalls
	if h := s.shuffler; h != nil && h.ready(m.tick) {
		return m, h.propose(s.simulation, s.engine, h.next(s.engine.Layout(), m, &s.rules.Grid))
	}
	return m, nil
}

func (s *solo) login(p *player, tick world.Tick, enter func(*engine.Engine) error) error {
	m := s.moment(tick)
	m.joined = append(m.joined, p.id)
	return enter(s.engine)
}

func (s *solo) loggedOut(p *player) {
	m := s.moment(p.played + 1)
	m.left = append(m.left, p.id)
}

func (s *solo) resume(_ *player, connect func() error) error { return connect() }
func (s *solo) hungUp(*player)                               {}
func (s *solo) left(*player, world.Tick)                     {}
func (s *solo) reach(*player, *engine.Engine) bool           { return true }
