package login

import (
	"time"

	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/session"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

type playerState string

const (
	// arriving has no avatar here yet. An attempt holds the name.
	arriving playerState = "arriving"
	// playing has a connection, and waiting has the grace period to make one.
	playing playerState = "playing"
	waiting playerState = "waiting"
	// leaving has asked the avatar's region to take it out of the world.
	leaving playerState = "leaving"
	// saving has the avatar's last record, which is stored once its tick is durable.
	saving playerState = "saving"
	// delegated has given that record to another node to store.
	delegated playerState = "delegated"
	// saved keeps the name until every region has seen the avatar go.
	saved playerState = "saved"
	gone  playerState = "gone"
)

var playerStates = loop.States[playerState]{
	arriving:  {playing, waiting, saving, gone},
	playing:   {playing, waiting, leaving, gone},
	waiting:   {playing, leaving, gone},
	leaving:   {saving},
	saving:    {delegated, saved},
	delegated: {saving},
	saved:     {gone},
}

// Identity is a character's name, as it is stored, and its avatar's id. It is a plain value.
type Identity struct {
	Name string
	ID   world.ID
}

// player is a name's presence on this node. Its ID is zero if the avatar had left the world before
// this node heard of it.
type player struct {
	Identity
	state playerState
	// since is when the state began.
	since time.Time
	// busy is set while the store or another node is asked about the name, so that those requests
	// happen one at a time.
	busy bool

	// session is nil until the avatar has been sent to the world.
	session *session.Session
	sent    sending
	// binding is the connection, until it is dropped or replaced.
	binding *Binding
	queue   *session.InputQueue
	// goesOn is set if the avatar leaves without a logout. The player is logged in again once the record is stored.
	goesOn bool
	// order awaits that too.
	order *attempt
	// lease has no Holder while the store has to be asked for one: after a restart, for example.
	lease      store.Lease
	resumeHash string
	// epoch is that of the stored character, as of the lease.
	epoch uint64

	record
}

func (p *player) inWorld() bool { return p.state == playing || p.state == waiting }

func (m *Manager) add(who Identity) *player {
	p := &player{Identity: who, state: arriving}
	m.players[p.Name] = p
	m.count(p, +1)
	return p
}

// count adds a player to the counts of their state, or takes them off.
func (m *Manager) count(p *player, by int) {
	switch p.state {
	case playing:
		m.connected.Add(int64(by))
	case waiting:
		m.waiting.Add(int64(by))
	case saved, gone:
		return
	}
	m.Router.places += by
}

// become is the only change of a player's state. It keeps the manager's lists and counts in step.
func (m *Manager) become(p *player, next playerState) {
	m.count(p, -1)
	playerStates.Move(&p.state, next, m.Log, "player", "player", p.Name)
	m.count(p, +1)
	switch p.since = m.Loop.Now(); next {
	case playing:
		m.renewals.Wake()
	case waiting:
		m.awaitReturn(p)
	case leaving, saving:
		m.departing[p.Name] = p
		m.saver.Wake()
	case gone:
		delete(m.players, p.Name)
		delete(m.departing, p.Name)
		delete(m.unsaved, p.Name)
		m.forget(p.Name)
	}
}

// awaitReturn logs a player out who has not connected within the grace period.
func (m *Manager) awaitReturn(p *player) {
	since := p.since
	m.Loop.After(m.Router.Grace, func() {
		m.whenFree(p, func() { // a login that is under way goes first
			if p.state == waiting && p.since.Equal(since) && !m.closed {
				m.logOut(p)
			}
		})
	})
}

// retryEvery is about how soon something is tried again that has found its name busy.
const retryEvery = 40 * time.Millisecond

func (m *Manager) whenFree(p *player, event func()) {
	m.Loop.When(retryEvery, func() bool { return !p.busy }, event)
}

// keep gives a session to a player whose avatar is in the world already.
func (m *Manager) keep(p *player) {
	p.session = m.newSession(p)
	m.Engine.Directory().Host(p.session, p.Name)
	m.become(p, waiting)
}

func (m *Manager) newSession(p *player) *session.Session {
	return session.NewSession(m.rules, p.ID, func(news session.Departure) {
		// Events keep their order, so this one comes before the checkpoint of its tick asks who has left.
		m.Loop.Post(func() { m.left(p, news) })
	})
}

// leave starts a logout. The avatar's region answers with left, and the saver does the rest.
func (m *Manager) leave(p *player) {
	m.become(p, leaving)
	p.session.Leave()
}

// left takes an avatar's last row. Without one, the avatar's code has failed in joining.
func (m *Manager) left(p *player, news session.Departure) {
	if p.inWorld() {
		m.leftUnasked(p, news)
		m.leave(p)
	}
	if p.state != leaving {
		return // another node has just taken the player over, and the directory tells that one
	}
	if p.asOf = news.Tick; !news.Row.IsZero() {
		m.encode(p, news)
	}
	if m.become(p, saving); p.asOf <= m.durable {
		m.saver.Hurry()
	}
}
