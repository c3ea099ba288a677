// Package login logs players in, holds their avatars while they reconnect, saves their characters, moves them
// between spaces and logs them out.
//
// A process has one Router, which has the connections. A route (route.go) takes each to the space that owns its
// character, through a relay (relay_out.go, relay_in.go) if that runs elsewhere.
//
// Each world has a Manager, which is two state machines. A player (player.go) lasts from the first login of a name
// until its logout or move is stored. An attempt (attempt.go) is one login, resume or takeover of a player, or one
// order of a game master (intervene.go). saver.go writes characters, and owner.go says which space may. keepers.go
// finds the node that has a player, and cluster.go passes players between nodes. transfer.go has a connection
// follow its avatar.
package login

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/worldmesh/worldmesh/internal/cluster/rpc"
	"github.com/worldmesh/worldmesh/internal/engine"
	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Settings are the same for every world of a node. They are a plain value.
type Settings struct {
	// Node names this process in the store.
	Node   string
	Tokens token.Verifier
	// Guests admits players without a token. LoginService says that a studio's own service makes tokens.
	Guests, LoginService bool
	MaxPlayers           int
	// Grace is how long an avatar waits for its player. TTL is how long a session outlives this process.
	Grace, TTL time.Duration
	// DelegateAfter is how long a node that drains tries to store a logout itself, which lets it tell the player.
	DelegateAfter time.Duration
	// TransferAfter is how long an avatar stays on another node before its connection follows. Zero is never.
	TransferAfter time.Duration
}

// Metrics counts what a manager does. Any goroutine may use it.
type Metrics interface {
	Store(operation string, took time.Duration, err error)
	Refused(reason string)
	Dropped(queue string)
}

// Host is what a manager asks of whoever runs its world. Any goroutine may use it.
type Host interface {
	// Explain returns the real cause of a store's error.
	Explain(err error) error
	// Supervise runs game code that a login needs, and gives up on it if it does not return.
	Supervise(hook string, avatar world.ID, call func() error) error
}

// Options configure a manager. All are required.
type Options struct {
	Router *Router
	// Generation is that of the world's lease.
	Generation uint64

	Loop    *loop.Scope
	Engine  *engine.Engine
	RPC     *rpc.Endpoint
	Store   store.Store
	Host    Host
	Metrics Metrics
	Log     *slog.Logger
	// Saving returns why checkpoints fail, or nil.
	Saving func() error
}

// Manager keeps the players of one world. Only the loop may use it, but where a method says otherwise.
type Manager struct {
	Options
	rules    *world.Rules
	accounts account.Registry
	methods  methods

	keepers keepers
	// The jobs have no timer while there is nothing to do, as in an empty instance.
	saver, renewals, searches loop.Job

	// attempts are those that have yet to answer, with the order in which they began.
	attempts map[*attempt]uint64
	players  map[string]*player
	// departing are the players who are on their way out, and unsaved those with a record that the store lacks.
	departing, unsaved map[string]*player
	// connected and waiting count players for other goroutines.
	connected, waiting atomic.Int64

	newcomers newcomers
	// recovered has the ids of all players of the checkpoint, whichever node keeps them.
	recovered map[string]world.ID
	indexing  bool

	// rows brings avatars from the regions to the saver. It needs no bound, since a round of the saver is far
	// shorter than the time until an avatar comes again.
	queueing sync.Mutex
	rows     []savedRows
	// durable is the tick up to which the world would survive a crash. No character is stored ahead of it.
	durable world.Tick
	// closed refuses logins, and sealed even the players of another node that drains.
	closed, sealed bool
}

// New returns a manager whose world has yet to tick. Any goroutine may call it.
func New(options Options) *Manager {
	rules := options.Engine.Rules()
	m := &Manager{
		Options: options, rules: rules, accounts: account.Registry{Store: options.Store},
		players: map[string]*player{}, departing: map[string]*player{}, unsaved: map[string]*player{},
		recovered: map[string]world.ID{}, attempts: map[*attempt]uint64{},
	}
	m.saver = loop.Job{Scope: m.Loop, Period: saveEvery, Log: m.Log, What: "saving characters", Run: m.save, Needed: m.hasToSave}
	m.renewals = loop.Job{
		Scope: m.Loop, Period: m.Router.TTL / 3, Log: m.Log, What: "renewing sessions", Run: m.renew, Needed: func() bool { return len(m.players) > 0 },
	}
	m.searches = loop.Job{Scope: m.Loop, Period: saveEvery, Log: m.Log, What: "looking for avatars", Run: m.searchJoins, Needed: m.hasDoubts}
	m.defineMethods()
	return m
}

// Name returns the name of an avatar's player, on whichever node, or nothing. Any goroutine may call it.
func (m *Manager) Name(avatar world.ID) string { return m.Engine.Directory().Name(avatar) }

// Count returns how many players are connected, and how many avatars wait for theirs. Any goroutine may call it.
func (m *Manager) Count() (connected, waiting int) {
	return int(m.connected.Load()), int(m.waiting.Load())
}

// Empty reports that there is no avatar, no login under way and no logout to store.
func (m *Manager) Empty() bool { return len(m.players)+len(m.attempts) == 0 }

// Close refuses further logins, and lets no more avatars leave for want of a connection. They stay
// in the world, and their sessions in the store, so that players can resume elsewhere or later.
func (m *Manager) Close() { m.closed = true }

// storeTimeout bounds one request to the store.
const storeTimeout = 5 * time.Second

// call makes a request to the store, and times it.
func (m *Manager) call(operation string, work func(context.Context) error, done func(error)) {
	started := m.Loop.Now()
	m.Loop.Do(storeTimeout, work, func(err error) {
		m.Metrics.Store(operation, m.Loop.Now().Sub(started), failureOf(err))
		done(err)
	})
}

// inOrder returns players by name, so that a simulated run repeats.
func inOrder(players map[string]*player) []*player {
	return slices.SortedFunc(maps.Values(players), func(a, b *player) int { return cmp.Compare(a.Name, b.Name) })
}
