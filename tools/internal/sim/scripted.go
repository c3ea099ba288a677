package sim

import (
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Unless nodes fail, a run must give the same hash in every layout, so its players come and go on
// fixed ticks. A real login takes as long as the store and the other nodes do. So this file settles
// the links, puts the sessions on the nodes and tells the roster by itself.

// departure is the session of an avatar that has left, until no region can ask for it.
type departure struct {
	player  *player
	session *session.Session
	tick    world.Tick
}

// chooseGateway returns a node that takes players, once that has heard all that the others have said.
func (e *generation) chooseGateway() *nodeRuntime {
	gateways := slices.DeleteFunc(slices.Clone(e.order), func(t *nodeRuntime) bool { return !e.sim.takesPlayers(t.machine) })
	if !e.space.isMain() { // nodes join the other maps while they run
		absent := func(t *nodeRuntime) bool { return !t.current() || !t.catchUp() || !t.inside() }
		if gateways = slices.DeleteFunc(gateways, absent); len(gateways) == 0 {
			gateways = slices.DeleteFunc(slices.Clone(e.order), absent)
		}
	}
	gateway := pick(&e.sim.timeline, gateways)
	gateway.catchUp()
	gateway.hearAll(math.MaxUint64)
	for _, t := range e.order { // as the calls of a real login would
		gateway.engine.Directory().Observe(t.engine.Directory().Clock())
	}
	return gateway
}

// planArrival plans the first login of the nth player.
func (p *player) planArrival(n int) {
	s := p.generation
	row, start := s.rules.NewAvatar(p.name), startOf(s.rules.Scenario, n, p.random)
	row.Head().Pos.X, row.Head().Pos.Y = start.X, start.Y
	p.planJoin(tickio.Join{Row: row, Name: p.name, New: true}, s.judged+1+world.Tick(n%joinTicks))
}

func (p *player) planJoin(join tickio.Join, tick world.Tick) {
	s := p.generation
	p.join = join
	cell := s.rules.Grid.CellOf(s.rules.Grid.Bounds.Clamp(join.Row.Head().Pos))
	s.plan(tick, action{
		at:  func(_ *engine.Engine, runner *engine.Runner) bool { return runner.Block().Contains(cell) },
		run: func(*engine.Engine) error { return p.login(tick) },
	})
}

func (p *player) login(tick world.Tick) (err error) {
	s, m, c := p.generation, p.generation.stateAt(tick), newConnection(p, tick)
	s.forget(func(d departure) bool { return d.player == p })
	p.gateway, p.played, m.joined = s.chooseGateway(), tick-1, append(m.joined, p.id)
	if p.session, err = local.Join(p.gateway.engine, p.join, c.handlers()); err != nil {
		return err
	}
	p.use(c)
	s.result.Logins++
	return nil
}

func (p *player) reconnect() error {
	s, c := p.generation, newConnection(p, p.played)
	p.session.Disconnect()
	if gateway := s.chooseGateway(); gateway != p.gateway {
		p.gateway = gateway
		p.session.TakeOver(gateway.engine, p.name)
		s.sim.counts.Takeovers++
	}
	if err := p.session.Connect(p.name, c.handlers()); err != nil {
		return err
	}
	p.use(c)
	s.result.Reconnects++
	return nil
}

// change logs out, drops the connection, or makes a new one, perhaps over one that is still open.
func (p *player) change() error {
	s := p.generation
	switch choice := p.random.IntN(5); {
	case p.connection == nil || choice == 0:
		return p.reconnect()
	case choice <= 2:
		p.session.Disconnect()
		p.connection, p.changes = nil, p.played+1+world.Tick(p.random.IntN(longestAbsence))
	default:
		p.session.Session.Leave()
		m := s.stateAt(p.played + 1)
		p.connection, s.leaving, m.left = nil, append(s.leaving, p), append(m.left, p.id)
	}
	s.announce(p)
	return nil
}

// planReturn reports whether the avatar has left. If so, it saves and loads the character as a
// server would, and plans the next login: half of the time on the first tick that is allowed.
func (p *player) planReturn() bool {
	s, row, leftAt := p.generation, p.session.Left, p.session.LeftAt
	if leftAt == 0 {
		return false
	}
	s.gone = append(s.gone, departure{p, p.session.Session, leftAt})
	move, join := p.session.Move, p.join
	p.session, p.connection = nil, nil
	if !row.IsZero() {
		if s.travelsByScript(move) {
			return true
		}
		record, err := character.Encode(s.rules, row, leftAt)
		if err == nil {
			row, err = character.Decode(s.rules, p.name, record)
		}
		if err != nil {
			s.result.violate(leftAt, "save", "the character of %s: %v", p.name, err)
			return true
		}
		join = tickio.Join{Row: row, Name: p.name}
	}
	absence := world.Tick(max(p.random.IntN(2*longestAbsence)-longestAbsence, 0))
	// The news is late only if a link between nodes has held it up.
	p.planJoin(join, max(leftAt+s.rules.FarTicks+absence, s.begun+1))
	return true
}

func (e *generation) forget(due func(departure) bool) {
	e.gone = slices.DeleteFunc(e.gone, func(d departure) bool {
		if due(d) {
			d.player.gateway.engine.Directory().Forget(d.session)
		}
		return due(d)
	})
}
