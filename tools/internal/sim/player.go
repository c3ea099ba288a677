package sim

import (
	"fmt"
	"math/rand/v2"

	"github.com/worldmesh/worldmesh/internal/character"
	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/ident"
	"github.com/worldmesh/worldmesh/internal/local"
	"github.com/worldmesh/worldmesh/internal/space"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/tools/bot"
)

const (
	// joinTicks is how many ticks the first logins are spread over.
	joinTicks = 16
	// One player in restlessEvery keeps logging out and losing their connection. They stay for
	// between shortestStay and longestStay ticks, and are away for up to longestAbsence.
	restlessEvery                             = 5
	shortestStay, longestStay, longestAbsence = 10, 170, 40
)

// player is one simulated person. All that they do follows from the seed, their number and what
// they are sent.
type player struct {
	sim      *simulation
	name     string
	id       world.ID
	random   *rand.Rand
	restless bool

	// session is nil while they are logged out, and connection also while they are cut off.
	session    *local.Player
	connection *connection
	// played is the last tick that they have acted on, and changes the tick of their next whim.
	played, changes world.Tick
}

func newPlayer(s *simulation, n int) *player {
	name := fmt.Sprint("sim-", n)
	p := &player{
		sim: s, name: name, id: ident.OfPlayer(name), restless: n%restlessEvery == restlessEvery-1,
		random: newRandom(s.rules.Seed, playerStream, uint64(n)),
	}
	row, start := s.rules.NewAvatar(name), startOf(s.rules.Scenario, n, p.random)
	row.Head().Pos.X, row.Head().Pos.Y = start.X, start.Y
	p.planJoin(core.Join{Row: row, Name: name, New: true}, firstTick+world.Tick(n%joinTicks))
	return p
}

func (p *player) planJoin(join core.Join, tick world.Tick) {
	s := p.sim
	cell := s.rules.Grid.CellOf(s.rules.Grid.Bounds.Clamp(join.Row.Head().Pos))
	s.plan(tick, func(layout space.Layout) int { return layout.IndexOf(cell) }, func() (err error) {
		c := newConnection(p, tick)
		if p.session, err = local.Join(s.mesh, join, c.handlers()); err != nil {
			return err
		}
		p.played = tick - 1
		p.use(c)
		m := s.moment(tick)
		m.joined = append(m.joined, p.id)
		s.result.Logins++
		return nil
	})
}

// use starts a new bot on a connection that has just been made.
func (p *player) use(c *connection) {
	p.connection, c.replica = c, p.session.Replica
	c.pilot = bot.NewPilot(p.sim.game.NewBrain(), p.sim.options.Pattern, p.random.Uint64(), c.replica)
	p.session.Down, p.session.Up, p.session.StreamDelay = c.link.down, c.link.up, p.sim.rules.FarTicks
	if hook := p.sim.options.connected; hook != nil {
		hook(p.session)
	}
	p.changes = p.played + shortestStay + world.Tick(p.random.IntN(longestStay-shortestStay))
}

// play is called when the region that owns the avatar has finished a tick, and before it begins
// the next. An avatar in transit has no such region, and nobody reads its inputs, so the player
// acts out those ticks on arrival.
func (p *player) play(m *moment) error {
	if p.session == nil || p.played >= m.tick {
		return nil // the avatar should not be here, which the checkers report
	}
	if c := p.connection; c != nil {
		for tick := p.played + 1; tick <= m.tick; tick++ {
			if err := p.session.Receive(tick); err != nil {
				p.sim.result.violate(tick, "view error", "%s: %v", p.name, err)
			}
			if err := c.pilot.Step(); err != nil {
				return err
			}
			if tick == m.tick {
				c.observe(m)
			}
			p.session.Transmit(tick)
		}
	}
	if p.played = m.tick; p.restless && p.played >= p.changes {
		return p.change()
	}
	return nil
}

// change logs out, drops the connection, or makes a new one, perhaps over one that is still open.
func (p *player) change() error {
	s := p.sim
	switch whim := p.random.IntN(5); {
	case p.connection == nil || whim == 0:
		c := newConnection(p, p.played)
		if err := p.session.Connect(p.name, c.handlers()); err != nil {
			return err
		}
		p.use(c)
		s.result.Reconnects++
	case whim <= 2:
		p.session.Disconnect()
		p.connection, p.changes = nil, p.played+1+world.Tick(p.random.IntN(longestAbsence))
	default:
		p.session.Session.Leave()
		p.connection, s.leaving = nil, append(s.leaving, p)
		m := s.moment(p.played + 1)
		m.left = append(m.left, p.id)
	}
	return nil
}

// planReturn reports whether the avatar has left. If so, it saves and loads the character as a
// server would, and plans the next login: half of the time on the first tick that is allowed.
func (p *player) planReturn() bool {
	s, row, leftAt := p.sim, p.session.Left, p.session.LeftAt
	if row == nil {
		return false
	}
	p.session = nil
	s.result.Logouts++
	record, err := character.Encode(s.rules, row, leftAt)
	if err == nil {
		row, err = character.Decode(s.rules, p.name, record)
	}
	if err != nil {
		s.result.violate(leftAt, "save", "the character of %s: %v", p.name, err)
		return true
	}
	absence := world.Tick(max(p.random.IntN(2*longestAbsence)-longestAbsence, 0))
	p.planJoin(core.Join{Row: row, Name: p.name}, leftAt+s.rules.FarTicks+absence)
	return true
}
