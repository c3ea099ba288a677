package sim

import (
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A run without faults must give the hash of one node, so its players come and go on fixed ticks.
// A real login takes as long as the store and the other nodes do. So in such a run a generation
// implements loginScript: it settles the links, and puts the sessions on the nodes itself.

// departure is the session of an avatar that has left, until no region can ask for it.
type departure struct {
	player  *player
	session *session.Session
	tick    world.Tick
}

// chooseGateway returns a node that takes players, once that has heard all that the others have said.
func (e *generation) chooseGateway() *part {
	gateways := slices.DeleteFunc(slices.Clone(e.order), func(t *part) bool { return !e.fleet.takesPlayers(t.machine) })
	gateway := pick(&e.fleet.timeline, gateways)
	gateway.catchUp()
	gateway.hearAll(math.MaxUint64)
	return gateway
}

func (e *generation) login(p *player, _ world.Tick, enter func(*engine.Engine) error) error {
	e.forget(func(d departure) bool { return d.player == p })
	p.gateway = e.chooseGateway()
	defer e.announce(p)
	return enter(p.gateway.engine)
}

func (e *generation) resume(p *player, connect func() error) error {
	p.session.Disconnect()
	if gateway := e.chooseGateway(); gateway != p.gateway {
		p.gateway = gateway
		p.session.TakeOver(gateway.engine, p.name)
		e.fleet.counts.Takeovers++
	}
	defer e.announce(p)
	return connect()
}

func (e *generation) hungUp(p *player)    { e.announce(p) }
func (e *generation) loggedOut(p *player) { e.announce(p) }

func (e *generation) left(p *player, tick world.Tick) {
	e.gone = append(e.gone, departure{p, p.session.Session, tick})
}

func (e *generation) forget(due func(departure) bool) {
	e.gone = slices.DeleteFunc(e.gone, func(d departure) bool {
		if due(d) {
			d.player.gateway.engine.Directory().Forget(d.session)
		}
		return due(d)
	})
}
