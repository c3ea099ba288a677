package sim

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/ident"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/harness/botdriver"
	"github.com/worldmesh/worldmesh/internal/harness/local"
	"github.com/worldmesh/worldmesh/internal/persist/character"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// joinTicks is how many ticks the first logins are spread over.
	joinTicks = 16
	// One player in restlessEvery keeps logging out and losing their connection. They stay for
	// between shortestStay and longestStay ticks, and are away for up to longestAbsence.
	restlessEvery                             = 5
	shortestStay, longestStay, longestAbsence = 10, 170, 40
)

// loginScript logs players in and out on fixed ticks. On several nodes its steps take time, unless the links are settled.
type loginScript interface {
	// login calls enter with the player's new gateway, for the avatar to join on a tick.
	login(p *player, tick world.Tick, enter func(gateway *engine.Engine) error) error
	// resume calls connect once the player's session is on the node that they come back to.
	resume(p *player, connect func() error) error
	// hungUp follows the loss of a connection, loggedOut a wish to leave, and left the leaving.
	hungUp(p *player)
	loggedOut(p *player)
	left(p *player, tick world.Tick)
	// reach brings a player what the owner of their avatar has sent, and reports whether they can act.
	reach(p *player, owner *engine.Engine) bool
}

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
	// On several nodes gateway has their session, and while nodes fail socket is their connection.
	gateway *part
	socket  *socket
	// join is their last, which they try again if the game refuses it.
	join tickio.Join
}

func playerName(n int) string { return fmt.Sprint("sim-", n) }

// addPlayer makes the nth player, who is not logged in. Each life of a world has other whims.
func (s *simulation) addPlayer(n, life int) *player {
	name := playerName(n)
	p := &player{
		sim: s, name: name, id: ident.OfPlayer(name), restless: n%restlessEvery == restlessEvery-1,
		random: newRandom(s.rules.Seed, playerStream, uint64(life)<<32|uint64(n)),
	}
	s.people, s.players[p.id] = append(s.people, p), p
	return p
}

// planArrival plans the first login of the nth player.
func (p *player) planArrival(n int) {
	s := p.sim
	row, start := s.rules.NewAvatar(p.name), startOf(s.rules.Scenario, n, p.random)
	row.Head().Pos.X, row.Head().Pos.Y = start.X, start.Y
	p.planJoin(tickio.Join{Row: row, Name: p.name, New: true}, s.judged+1+world.Tick(n%joinTicks))
}

func (p *player) planJoin(join tickio.Join, tick world.Tick) {
	s := p.sim
	p.join = join
	cell := s.rules.Grid.CellOf(s.rules.Grid.Bounds.Clamp(join.Row.Head().Pos))
	enter := func(gateway *engine.Engine) (err error) {
		c := newConnection(p, tick)
		if p.session, err = local.Join(gateway, join, c.handlers()); err != nil {
			return err
		}
		p.played = tick - 1
		p.use(c)
		s.result.Logins++
		return nil
	}
	s.plan(tick, action{
		at:  func(_ *engine.Engine, runner *engine.Runner) bool { return runner.Block().Contains(cell) },
		run: func(*engine.Engine) error { return s.loginScript.login(p, tick, enter) },
	})
}

// use starts a new bot on a connection that has just been made.
func (p *player) use(c *connection) {
	p.connection, c.replica = c, p.session.Replica
	c.driver = botdriver.New(p.sim.game.NewBrain(), p.sim.options.Pattern, p.random.Uint64(), c.replica)
	p.session.Down, p.session.Up, p.session.StreamDelay = c.link.down, c.link.up, p.sim.rules.FarTicks+1
	if hook := p.sim.options.connected; hook != nil {
		hook(p.session)
	}
	p.changes = p.played + world.Tick(shortestStay+p.random.IntN(longestStay-shortestStay))
}

// play is called when the region that owns the avatar has finished a tick, and before it begins
// the next. An avatar in transit has no such region, and nobody reads its inputs, so the player
// acts out those ticks on arrival.
func (p *player) play(m *moment, owner *engine.Engine) error {
	if p.session == nil || p.played >= m.tick {
		return nil // the avatar should not be here, which the checkers report
	}
	if p.played == 0 { // a real login ends on whichever tick it does
		p.played = m.tick - 1
	}
	if !p.sim.loginScript.reach(p, owner) {
		p.played = m.tick
		return nil
	}
	if c := p.connection; c != nil {
		for tick := p.played + 1; tick <= m.tick; tick++ {
			if err := p.session.Receive(tick); err != nil {
				p.sim.result.violate(tick, "view error", "%s: %v", p.name, err)
			}
			if err := c.driver.Step(); err != nil {
				return err
			}
			if tick == m.tick {
				c.observe(m)
			}
			p.session.Transmit(tick)
		}
		if p.session.Overtaken > 0 {
			p.sim.result.violate(m.tick, "order", "%s got a reliable notice after a later one of the same entity", p.name)
			p.session.Overtaken = 0
		}
	}
	if p.played = m.tick; !p.sim.options.stormy() && p.played >= p.changes && (p.connection == nil || p.restless) {
		return p.change()
	}
	return nil
}

func (p *player) reconnect() error {
	p.connection = nil
	return p.sim.loginScript.resume(p, func() error {
		c := newConnection(p, p.played)
		if err := p.session.Connect(p.name, c.handlers()); err != nil {
			return err
		}
		p.use(c)
		p.sim.result.Reconnects++
		return nil
	})
}

// change logs out, drops the connection, or makes a new one, perhaps over one that is still open.
func (p *player) change() error {
	s := p.sim
	switch whim := p.random.IntN(5); {
	case p.connection == nil || whim == 0:
		return p.reconnect()
	case whim <= 2:
		p.session.Disconnect()
		p.connection, p.changes = nil, p.played+1+world.Tick(p.random.IntN(longestAbsence))
		s.loginScript.hungUp(p)
	default:
		p.session.Session.Leave()
		p.connection, s.leaving = nil, append(s.leaving, p)
		s.loginScript.loggedOut(p)
	}
	return nil
}

// throwOut follows a fault for which a region has taken the avatar out on a tick, or not let it in.
func (p *player) throwOut(tick world.Tick) {
	s, m := p.sim, p.sim.moment(tick)
	if m.left, p.changes = append(m.left, p.id), math.MaxUint64; !s.options.stormy() && !slices.Contains(s.leaving, p) {
		s.leaving = append(s.leaving, p)
	}
}

// planReturn reports whether the avatar has left. If so, it saves and loads the character as a
// server would, and plans the next login: half of the time on the first tick that is allowed.
func (p *player) planReturn() bool {
	s, row, leftAt := p.sim, p.session.Left, p.session.LeftAt
	if leftAt == 0 {
		return false
	}
	s.loginScript.left(p, leftAt)
	p.session, p.connection = nil, nil
	join := p.join
	if row != nil {
		s.result.Logouts++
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
