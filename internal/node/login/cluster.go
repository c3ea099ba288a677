package login

import (
	"slices"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// Each player is kept by one node: the one that they last connected to. This file moves them.

// methods are the calls that managers make to each other.
type methods struct {
	reserved loop.Method[keeping, []grid.NodeID]
	released loop.Method[keeping, rpc.None]
	names    loop.Method[keeping, []string]
	order    loop.Method[request, passedOrder]
	presence loop.Method[string, presence]
	yield    loop.Method[yielding, yielded]
	adopt    loop.Method[Identity, bool]
	invite   loop.Method[Identity, protocol.Transfer]
	transfer loop.Method[releasing, released]
	inherit  loop.Method[departure, bool]
	ids      loop.Barrier[[]world.ID, []world.ID]
	record   loop.Barrier[world.ID, []byte]
}

func (m *Manager) defineMethods() {
	m.methods = methods{
		reserved: loop.NewMethod(m.Loop, m.RPC, "login.reserved", m.noteReserved),
		released: loop.NewMethod(m.Loop, m.RPC, "login.released", m.noteReleased),
		names:    loop.NewMethod(m.Loop, m.RPC, "login.names", m.namesAt),
		order:    loop.NewMethod(m.Loop, m.RPC, "login.order", m.takeOrder),
		presence: loop.NewMethod(m.Loop, m.RPC, "login.presence", m.presenceOf),
		yield:    loop.NewMethod(m.Loop, m.RPC, "login.yield", m.yield),
		adopt:    loop.NewMethod(m.Loop, m.RPC, "login.adopt", m.adopt),
		invite:   loop.NewMethod(m.Loop, m.RPC, "login.invite", m.invite),
		transfer: loop.NewMethod(m.Loop, m.RPC, "login.transfer", m.releasePlayer),
		inherit:  loop.NewMethod(m.Loop, m.RPC, "login.inherit", m.inherit),
		record: loop.NewBarrier(m.Loop, m.RPC, "login.record", recordIn, func(found [][]byte, reply func([]byte, error)) {
			reply(slices.Concat(found...), nil)
		}),
		ids: loop.NewBarrier(m.Loop, m.RPC, "login.ids", idsIn, func(found [][]world.ID, reply func([]world.ID, error)) {
			reply(slices.Concat(found...), nil)
		}),
	}
}

// presence is what a node has of a name.
type presence uint8

const (
	absent presence = iota
	present
	busy
)

func (m *Manager) presenceOf(name string, reply func(presence, error)) {
	switch p := m.players[name]; {
	case p == nil:
		reply(absent, nil)
	case p.busy || !p.inWorld():
		reply(busy, nil)
	default:
		reply(present, nil)
	}
}

// yielding asks a node to give up a player. Moved says that it is no login that wants them.
type yielding struct {
	Name  string
	Moved bool
}

// yielded is the answer. It is zero if the avatar has left meanwhile.
type yielded struct {
	Done bool
	Sent sending
}

// takeFrom gets a player from the node that keeps them, and reports whether it has. It has no timeout: a request that
// was given up on could still be acted on, and leave the avatar to nobody.
func (m *Manager) takeFrom(node grid.NodeID, p *player, moved bool, done func(bool)) {
	m.methods.yield.CallOne(node, yielding{p.Name, moved}, func(answer yielded) {
		if answer.Done {
			p.sent = answer.Sent
			m.keep(p)
			m.reviewJoin(p)
		}
		done(answer.Done)
	})
}

// yield gives a player up to another node, and leaves their avatar in the world. What is not yet
// saved of it, that node will save.
func (m *Manager) yield(request yielding, reply func(yielded, error)) {
	p, why := m.players[request.Name], errReplaced
	if request.Moved {
		why = ErrMoved
	}
	// A name that is only reserved here waits for the asking node, so it cannot be waited for.
	m.Loop.When(retryEvery, func() bool { return p == nil || !p.busy || !p.inWorld() }, func() {
		if p == nil || !p.inWorld() {
			reply(yielded{}, nil)
			return
		}
		m.disconnect(p, why)
		m.become(p, gone)
		reply(yielded{true, p.sent}, nil)
	})
}

// handOvers is how many players a node that drains passes on at a time.
const handOvers = 32

// HandOver offers the players of a closed manager to the other nodes, which tells the connected ones
// to resume there. done hears whether none is left, in which case the manager takes none again.
func (m *Manager) HandOver(done func(empty bool)) {
	players, others, running := inOrder(m.players), m.RPC.Others(), handOvers
	if len(others) == 0 { // the last one has just left
		done(false)
		return
	}
	var offerNext func()
	offerNext = func() {
		for len(players) > 0 {
			p := players[0]
			if players = players[1:]; p.inWorld() || m.stuckSaving(p) {
				first := len(players) % len(others)
				m.offer(p, slices.Concat(others[first:], others[:first]), offerNext)
				return
			}
		}
		if running--; running == 0 {
			m.sealed = !m.Engine.Directory().Transferring() &&
				!slices.ContainsFunc(inOrder(m.players), func(p *player) bool { return p.state != delegated })
			done(m.sealed)
		}
	}
	for range handOvers {
		offerNext()
	}
}

func (m *Manager) stuckSaving(p *player) bool {
	return p.state == saving && !p.busy && m.Loop.Now().Sub(p.since) > m.Router.DelegateAfter
}

// offer asks one node after another to take a player.
func (m *Manager) offer(p *player, nodes []grid.NodeID, done func()) {
	next := func(taken bool) {
		if taken || len(nodes) == 1 {
			done()
		} else {
			m.offer(p, nodes[1:], done)
		}
	}
	switch {
	case p.inWorld():
		m.methods.adopt.CallOne(nodes[0], p.Identity, next)
	case p.state == saving && !p.busy:
		// This node keeps its copy for as long as it takes part in checkpoints, since their parts are
		// not encoded at one moment. That also keeps the name busy, so the copy cannot grow stale.
		m.become(p, delegated)
		m.methods.inherit.CallOne(nodes[0], departure{p.Name, p.lastRecord(), p.asOf}, func(taken bool) {
			if !taken && p.state == delegated {
				m.become(p, saving)
			}
			next(taken)
		})
	default:
		done()
	}
}

// adopts reports whether this node takes players from one that drains. If all are leaving, the
// leader takes everyone, and is the last to stop.
func (m *Manager) adopts() bool { return !m.sealed && (!m.closed || m.RPC.Nodes()[0] == m.RPC.Self()) }

// adopt takes a player whose avatar is in the world, and replies whether it has.
func (m *Manager) adopt(who Identity, reply func(bool, error)) {
	m.newAttempt(nil, request{Known: who, Timeout: storeTimeout}, nil, func(_ Outcome, err error) { reply(err == nil, nil) }).begin()
}

// departure is a player who has left the world, and whose last record the store has yet to take.
type departure struct {
	Name   string
	Record []byte
	AsOf   world.Tick
}

// inherit takes a logout to store, and replies whether it has.
func (m *Manager) inherit(last departure, reply func(bool, error)) {
	m.Loop.When(retryEvery, func() bool { p := m.players[last.Name]; return p == nil || p.state != arriving }, func() {
		switch p := m.players[last.Name]; {
		case !m.adopts():
		case p == nil:
			m.keepDeparture(last)
		case p.state == delegated: // it has come straight back from a node that is leaving too
			m.become(p, saving)
		}
		reply(m.adopts(), nil)
	})
}
