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

// player is one simulated person. All that they do follows from the seed, their number and what
// they are sent.
type player struct {
	generation *generation
	name       string
	id         world.ID
	random     *rand.Rand
	restless   bool

	// session is nil while they are logged out, and connection also while they are cut off.
	session    *local.Player
	connection *connection
	// played is the last tick that they have acted on, and changes the tick of their next logout or reconnection.
	played, changes world.Tick
	// gateway has their session, and while nodes fail socket is their connection.
	gateway *nodeRuntime
	socket  *socket
	// join is their last, which they try again if the game refuses it.
	join tickio.Join
}

func playerName(n int) string { return fmt.Sprint("sim-", n) }

// addPlayer makes the nth player, who is not logged in. Each life of a world has other choices.
func (e *generation) addPlayer(n, life int) *player {
	name := playerName(n)
	p := &player{
		generation: e, name: name, id: ident.OfPlayer(name), restless: n%restlessEvery == restlessEvery-1,
		random: newRandom(e.rules.Seed, playerStream, uint64(life)<<32|uint64(n)),
	}
	e.people, e.players[p.id] = append(e.people, p), p
	return p
}

// use starts a new bot on a connection that has just been made.
func (p *player) use(c *connection) {
	p.connection, c.replica = c, p.session.Replica
	c.driver = botdriver.New(p.generation.sim.game.NewBrain(), p.generation.options.Pattern, p.random.Uint64(), c.replica)
	p.session.Down, p.session.Up, p.session.StreamDelay = c.link.down, c.link.up, p.generation.rules.FarTicks+1
	if hook := p.generation.options.connected; hook != nil {
		hook(p.session)
	}
	p.changes = p.played + world.Tick(shortestStay+p.random.IntN(longestStay-shortestStay))
	p.generation.announce(p)
}

// play is called when the region that owns the avatar has finished a tick, and before it begins
// the next. An avatar in transit has no such region, and nobody reads its inputs, so the player
// acts out those ticks on arrival.
func (p *player) play(m *tickState, owner *engine.Engine) error {
	if p.session == nil || p.played >= m.tick {
		return nil // the avatar should not be here, which the checkers report
	}
	if p.played == 0 { // a real login ends on whichever tick it does
		p.played = m.tick - 1
	}
	if !p.generation.reach(p, owner) {
		p.played = m.tick
		return nil
	}
	if c := p.connection; c != nil {
		if p.session.Paused {
			c.link.disturb(p.generation.begun)
		}
		for tick := p.played + 1; tick <= m.tick; tick++ {
			if err := p.session.Receive(tick); err != nil {
				p.generation.result.violate(tick, "view error", "%s: %v", p.name, err)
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
			p.generation.result.violate(m.tick, "order", "%s got a reliable notice after a later one of the same entity", p.name)
			p.session.Overtaken = 0
		}
	}
	if p.played = m.tick; !p.generation.options.nodesFail() && p.played >= p.changes && (p.connection == nil || p.restless) {
		return p.change()
	}
	return nil
}

// throwOut follows a fault for which a region has taken the avatar out on a tick, or not let it in.
func (p *player) throwOut(tick world.Tick) {
	s, m := p.generation, p.generation.stateAt(tick)
	if m.left, p.changes = append(m.left, p.id), math.MaxUint64; !s.options.nodesFail() && !slices.Contains(s.leaving, p) {
		s.leaving = append(s.leaving, p)
	}
}
