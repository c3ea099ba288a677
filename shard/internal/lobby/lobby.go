// Package lobby keeps the players of a process: it logs them in, holds their avatars while they
// reconnect, saves their characters and logs them out. All of that happens off the tick.
package lobby

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/worldmesh/worldmesh/handoff"
	"github.com/worldmesh/worldmesh/internal/ask"
	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/mesh"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/shard/internal/account"
	"github.com/worldmesh/worldmesh/shard/internal/metrics"
	"github.com/worldmesh/worldmesh/shard/internal/store"
)

// Options configure a lobby.
type Options struct {
	Mesh    *mesh.Mesh
	Desk    *ask.Desk
	Store   store.Store
	Metrics *metrics.Metrics
	Log     *slog.Logger

	// Node names this process in the store.
	Node string
	// Secret and Audience are what login tokens are checked against.
	Secret   []byte
	Audience string
	// Guests admits players without a token. LoginService says that a studio's own service makes tokens.
	Guests, LoginService bool

	// Saving returns why checkpoints fail, or nil. Explain returns the real cause of a store's error.
	Saving  func() error
	Explain func(error) error
	// Supervise runs game code that a login needs, and gives up on it if it does not return.
	Supervise func(what string, avatar world.ID, call func() error) error

	MaxPlayers int
	// Grace is how long an avatar waits for its player. TTL is how long a session outlives this process.
	Grace, TTL time.Duration
}

// Lobby keeps the players of one era. Any goroutine may use it.
type Lobby struct {
	Options
	rules *world.Rules
	world *wire.World
	// rows brings avatars from the regions to the saver.
	rows *handoff.Mailbox[savedRows]
	ask  questions

	accounts     account.Registry
	ids          *idSearch
	registering  singleflight.Group
	failedLogins rate.Sometimes
	// places has an item for each newcomer who may come in now.
	places chan struct{}
	// retiring are the players who are saved and about to be forgotten.
	retiring sync.WaitGroup

	// mu guards what follows and every player's fields. It is never held across I/O.
	mu      sync.Mutex
	players map[string]*player
	// recovered has the ids of all players of the checkpoint, whichever node keeps them.
	recovered map[string]world.ID
	// unsaved have a record that the store lacks. departing are leaving and not yet saved.
	unsaved, departing map[*player]struct{}
	// checkpointed is the tick of the last checkpoint that is stored.
	checkpointed world.Tick
	// closed refuses logins, and sealed even the players of a node that drains.
	closed, sealed bool
}

// player is a name's presence in this process, from the start of a login until it is forgotten.
type player struct {
	name string
	// id is zero for one who has left the world before this lobby heard of them.
	id world.ID
	// turn is held while the store is asked for the name, so that logins happen one at a time.
	turn chan struct{}
	// forgotten is closed when the player is no longer in Lobby.players.
	forgotten chan struct{}

	// lease has no Holder while the store has to be asked for one: after a restart, for example.
	lease      store.Lease
	resumeHash string
	// session is nil until the avatar has been sent to the world.
	session *door.Session
	// stay is the current connection. Without one, grace runs.
	stay    *Stay
	grace   *time.Timer
	leaving bool
	// left is the avatar's last row, once it is out of the world. Its region sets it.
	left atomic.Pointer[savedRows]
	// askedToLeave lets a region note an ordinary logout without the lock.
	askedToLeave atomic.Bool

	saving
}

// New returns a lobby. Run must be running for anything to be saved.
func New(options Options) *Lobby {
	rules := options.Mesh.Rules()
	l := &Lobby{
		Options: options, rules: rules, world: wire.Describe(rules), rows: handoff.NewMailbox[savedRows](rowsQueue),
		players: map[string]*player{}, unsaved: map[*player]struct{}{}, departing: map[*player]struct{}{},
		recovered: map[string]world.ID{}, ids: newIDSearch(options.Desk, rules.Period), places: make(chan struct{}, newcomersPerTick),
	}
	l.accounts.Store, l.accounts.Playing, l.failedLogins.Interval = options.Store, l.playing, time.Minute
	l.defineQuestions()
	return l
}

// Name returns the name of the player whose avatar that is, on whichever node, or nothing.
func (l *Lobby) Name(avatar world.ID) string { return l.Mesh.Directory().Name(avatar) }

// Count returns how many players are connected, and how many avatars wait for theirs.
func (l *Lobby) Count() (connected, waiting int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, p := range l.players {
		switch {
		case p.session == nil || p.leaving:
		case p.stay != nil:
			connected++
		default:
			waiting++
		}
	}
	return connected, waiting
}

var errShuttingDown = wire.Refuse(wire.CodeShutdown, "the server is shutting down")

// find returns a character's player, new if need be. admits is called with the lock held.
func (l *Lobby) find(who Identity, admits func() error) (*player, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := admits(); err != nil {
		return nil, err
	}
	if p := l.players[who.Name]; p != nil {
		return p, nil
	}
	return l.add(who), nil
}

// add makes a character's player. The lock must be held.
func (l *Lobby) add(who Identity) *player {
	p := &player{name: who.Name, id: who.ID, turn: make(chan struct{}, 1), forgotten: make(chan struct{})}
	p.settled = make(chan struct{})
	l.players[p.name] = p
	return p
}

func (l *Lobby) newSession(p *player) *door.Session {
	return door.NewSession(l.rules, p.id, func(row world.Row, tick world.Tick) { l.avatarLeft(p, row, tick) })
}

func (l *Lobby) forget(p *player) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.remove(p); p.session != nil {
		l.Mesh.Directory().Forget(p.session)
	}
}

// remove takes a player out of this lobby, once. The lock must be held.
func (l *Lobby) remove(p *player) {
	p.leaving = true
	delete(l.players, p.name)
	delete(l.unsaved, p)
	close(p.forgotten)
}

// Close refuses further logins, and lets no more avatars leave for want of a connection. They
// stay in the world, and their sessions in the store, so that players can resume after a restart.
func (l *Lobby) Close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
}
