package sim

import (
	"math"
	"slices"

	"github.com/worldmesh/worldmesh/internal/core"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/frame"
	"github.com/worldmesh/worldmesh/internal/local"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/world"
)

// An era is its players' lobby. It uses the nodes' directories in the order that a server's does:
// a node asks all others about a name before it takes it, and the last home lets go first.

// guest is where a player is in an era.
type guest struct {
	// home has their session, and bound is the node that is about to.
	home, bound *part
	// attempt numbers the tries to get there.
	attempt int
	// joining and leaving are set from the wish until a region has acted on it.
	joining, leaving bool
}

type departure struct {
	guest   *guest
	session *door.Session
	tick    world.Tick
}

// keepPlayers gives a founder its share of the checkpoint's players, who soon connect again.
func (e *era) keepPlayers(t *part) {
	nodes := t.mesh.Layout().Members()
	for _, p := range e.people {
		name, saved := t.loaded.Names[p.id]
		if !saved {
			continue
		}
		if t.mesh.Directory().Know(p.id, name); nodes[uint64(p.id)%uint64(len(nodes))] == t.mesh.Node() {
			p.session, e.guests[p].home = &local.Player{}, t
			p.played, p.changes = t.tick, t.tick+world.Tick(p.random.IntN(joinTicks))
			p.session.TakeOver(t.mesh, name)
		}
	}
}

// chooseHome returns a node that takes logins, or nil.
func (e *era) chooseHome() *part {
	first := e.fleet.random.IntN(len(e.order))
	for i := range e.order {
		if t := e.order[(first+i)%len(e.order)]; t.current() && t.inside() && !t.draining && e.fleet.takesPlayers(t.machine) {
			return t
		}
	}
	return nil
}

// travel takes a player to a node of their choice, and calls arrive once that has their name. If
// a node leaves without its answer, or none takes logins, they try again.
func (e *era) travel(p *player, arrive func(home *part)) {
	f, g := e.fleet, e.guests[p]
	g.attempt++
	attempt, to := g.attempt, e.chooseHome()
	f.schedule(f.now+2*f.timeout, nil, func() {
		if g.attempt == attempt && slices.ContainsFunc(e.order, (*part).current) {
			e.travel(p, arrive)
		}
	})
	if g.bound = to; to == nil {
		return
	}
	// unless makes a step of this attempt.
	unless := func(step func()) func() {
		return func() {
			if g.attempt == attempt {
				step()
			}
		}
	}
	enter := unless(func() {
		g.attempt, g.home, g.bound = attempt+1, to, nil
		arrive(to)
		e.announce(p)
	})
	to.catchUp()
	to.askAll(unless(func() {
		if p.session == nil {
			enter()
			return
		}
		to.ask(g.home, unless(p.session.Disconnect), enter)
	}))
}

// announce settles the links from a player's home, so that every node has the news of their session.
func (e *era) announce(p *player) {
	for _, t := range e.order {
		if t.current() && t.inside() && !t.hear(e.guests[p].home) && p.connection != nil {
			p.connection.link.disturb(e.begun)
		}
	}
}

func (e *era) login(p *player, _ world.Tick, enter func(*mesh.Mesh) error) error {
	g := e.guests[p]
	e.forget(func(d *departure) bool { return d.guest == g })
	g.home = nil
	e.travel(p, func(home *part) {
		g.joining = true
		e.fleet.fail(enter(home.mesh))
	})
	return nil
}

func (e *era) resume(p *player, connect func() error) error {
	from := e.guests[p].home
	if !from.draining && e.fleet.oneIn(3) {
		defer e.announce(p)
		return connect()
	}
	p.changes = math.MaxUint64 // until they are connected
	e.travel(p, func(home *part) {
		if home != from {
			p.session.TakeOver(home.mesh, p.name)
			e.fleet.counts.Takeovers++
		}
		e.fleet.fail(connect())
	})
	return nil
}

func (e *era) hungUp(p *player) { e.announce(p) }

func (e *era) loggedOut(p *player) {
	e.guests[p].leaving, p.changes = true, math.MaxUint64
	e.announce(p)
}

func (e *era) left(p *player, tick world.Tick) {
	// One who was taken out may have been on their way to another node, or have just asked to leave.
	g := e.guests[p]
	g.attempt, g.bound, g.leaving = g.attempt+1, nil, false
	e.gone = append(e.gone, &departure{g, p.session.Session, tick})
}

func (e *era) forgetGone() { e.forget(func(d *departure) bool { return d.tick <= e.judged }) }

func (e *era) forget(due func(*departure) bool) {
	e.gone = slices.DeleteFunc(e.gone, func(d *departure) bool {
		if !due(d) {
			return false
		}
		d.guest.home.mesh.Directory().Forget(d.session)
		d.guest.home = nil
		return true
	})
}

// evict sends a node's players to others, and reports whether it has none.
func (e *era) evict(t *part) (empty bool) {
	empty = true
	for _, p := range e.people {
		if g := e.guests[p]; g.home == t || g.bound == t {
			empty, p.evicted = false, g.home == t && p.session != nil && p.changes != math.MaxUint64
		}
	}
	return empty
}

func (e *era) reach(p *player, owner *mesh.Mesh) bool {
	home, t := e.guests[p].home, e.parts[owner.Node()]
	reached := home.hear(t)
	// A notice is due just over FarTicks after its own. Any node may have sent it, and all must have finished that tick.
	if due := t.tick + 1 - e.rules.FarTicks; reached && home.hearAll(max(due, p.played+2-e.rules.FarTicks)) {
		home.heard = max(home.heard, due)
	}
	if !reached && p.connection != nil {
		p.connection.link.disturb(e.begun)
	}
	return home.current() && home.running()
}

// gatherInputs settles the links between a station that is about to begin a tick and its players' homes.
func (e *era) gatherInputs(t *part, station *mesh.Station) {
	for _, p := range e.leaving {
		if g := e.guests[p]; !g.leaving && g.home.current() && g.home.catchUp() {
			g.home.hearAll(math.MaxUint64)
		}
	}
	e.planReturns()
	for p := range e.playersAt(station) {
		if home := e.guests[p].home; p.connection != nil && (!home.hear(t) || !t.hear(home)) {
			p.connection.link.disturb(e.begun)
		}
	}
}

// noteIntake tells the roster when a join or a leave that was asked for takes effect.
func (e *era) noteIntake(in *core.Intake, f *frame.Frame) {
	for _, join := range in.Joins {
		id, m := join.Row.Head().ID, e.moment(f.Tick+1)
		if g := e.guests[e.players[id]]; g != nil && g.joining {
			g.joining, m.joined = false, append(m.joined, id)
		} else {
			e.result.violate(m.tick, "roster", "the avatar %s joins, and nobody has asked for that", id)
		}
	}
	for _, id := range in.Leaves {
		if g, m := e.guests[e.players[id]], e.moment(f.Tick+1); g != nil && g.leaving {
			g.leaving, m.left = false, append(m.left, id)
		}
	}
}
