package sim

import (
	"context"
	"fmt"

	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/world"
)

// solo is a run on one node. It is its own lobby, in which nothing takes time.
type solo struct {
	*simulation
	mesh      *mesh.Mesh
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
	s.mesh = mesh.New(s.program, mesh.Options{
		Layout: s.layout, First: firstTick, CommandQueue: s.commandQueue(fewest), Serialise: options.Serialise, Tamper: options.tamper,
		Hooks: s.addHooks(mesh.Hooks{}),
	})
	s.scheduler = scheduler{
		stations: s.mesh.Stations(), last: s.lastTick(), faults: options.Faults,
		random: newRandom(s.rules.Seed, scheduleStream, 0),
	}
	for n := range options.Players {
		s.addPlayer(n, 0).planArrival(n)
	}
	return s
}

// advance steps stations until all have finished one more tick, and judges that. It returns nil after the last.
func (s *solo) advance(ctx context.Context) (*moment, error) {
	if s.judged == s.lastTick() {
		return nil, nil
	}
	m, stations := s.moment(s.judged+1), s.mesh.Stations()
	for len(m.censuses) < len(stations) {
		index, ok := s.scheduler.next()
		var err error
		switch {
		case ctx.Err() != nil:
			err = interrupted(ctx, s.result)
		case !ok && s.mesh.Rearrange():
			stations = s.mesh.Stations()
			s.scheduler.adopt(stations)
			s.shuffler.landed(s.simulation, s.mesh)
		case !ok:
			err = fmt.Errorf("%s: every region waits for another, which is a bug in the server", describeTick(m.tick))
		case stations[index].Begun():
			stations[index].Finish()
			err = s.finished(s.mesh, stations[index])
		default:
			err = s.begin(ctx, s.mesh, stations[index])
		}
		if err != nil {
			return nil, err
		}
	}
	s.judge(m)
	s.result.Stalls = s.scheduler.stalls
	if h := s.shuffler; h != nil && h.ready(m.tick) {
		return m, h.propose(s.simulation, s.mesh, h.next(s.mesh.Layout(), m, &s.rules.Grid))
	}
	return m, nil
}

func (s *solo) login(p *player, tick world.Tick, enter func(*mesh.Mesh) error) error {
	m := s.moment(tick)
	m.joined = append(m.joined, p.id)
	return enter(s.mesh)
}

func (s *solo) loggedOut(p *player) {
	m := s.moment(p.played + 1)
	m.left = append(m.left, p.id)
}

func (s *solo) resume(_ *player, connect func() error) error { return connect() }
func (s *solo) hungUp(*player)                               {}
func (s *solo) left(*player, world.Tick)                     {}
func (s *solo) reach(*player, *mesh.Mesh) bool               { return true }
