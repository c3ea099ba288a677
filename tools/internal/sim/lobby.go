package sim

import (
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/world"
)

// A run without faults must give the hash of one node, so its players come and go on fixed ticks.
// A real login takes as long as the store and the other nodes do. So there an era is the players'
// lobby: it settles the links, and puts their sessions on the nodes itself.

// departure is the session of an avatar that has left, until no region can ask for it.
type departure struct {
	player  *player
	session *session.Session
	tick    world.Tick
}

// chooseHome returns a node that takes players, once that has heard all that the others have said.
func (e *generation) chooseHome() *part {
	homes := slices.DeleteFunc(slices.Clone(e.order), func(t *part) bool { return !e.fleet.takesPlayers(t.machine) })
	home := pick(&e.fleet.timeline, homes)
	home.catchUp()
	home.hearAll(math.MaxUint64)
	return home
}

func (e *generation) login(p *player, _ world.Tick, enter func(*engine.Engine) error) error {
	e.forget(func(d departure) bool { return d.player == p })
	p.home = e.chooseHome()
	defer e.announce(p)
	return enter(p.home.engine)
}

func (e *generation) resume(p *player, connect func() error) error {
	p.session.Disconnect()
	if home := e.chooseHome(); home != p.home {
		p.home = home
		p.session.TakeOver(home.engine, p.name)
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
			d.player.home.engine.Directory().Forget(d.session)
		}
		return due(d)
	})
}
