package login

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/relay"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/tickio"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

// ErrNoSpace is what RouterOptions.Locate says of a space that does not exist.
var ErrNoSpace = errors.New("there is no such space")

// RouterOptions configure a router. All are required, but where a comment says otherwise.
type RouterOptions struct {
	Settings
	Loop    *loop.Scope
	Program tickio.Program
	Store   store.Store
	Metrics Metrics
	Log     *slog.Logger
	// FailureTimeout is how long it takes to notice that another node has failed.
	FailureTimeout time.Duration

	// Locate is used only by a game that declares spaces. It finds a node that runs a space or
	// is about to, and may make an instance.
	Peers  relay.Peers
	Locate func(id world.SpaceID, create bool, done func(life uint64, node grid.NodeID, err error))

	// Endpoint is where clients reach this node.
	Endpoint func() protocol.Endpoint
	// Room reports whether a connection may bring one more avatar into the game. It takes nil for a transfer.
	Room func(*Binding) bool
	// Check, unless it is nil, is called off the loop before each session is claimed, while the name is reserved.
	// A *protocol.Refusal keeps the player out.
	Check func(context.Context, account.Account) error
	// Change carries out Order.Change, off the loop. The record has no stamp, and is nil if there is none.
	// write replaces it, and deletes the character if it is given character.None.
	Change func(ctx context.Context, a account.Account, record, change []byte, write func(record []byte) error) error
}

// Router has the connections of a process, which outlast every world. It takes each to the manager of the space
// that owns its character, on whichever node, and does so again after a move or the end of that world.
// Only the loop may use it.
type Router struct {
	RouterOptions
	rules    *world.Rules
	accounts account.Registry
	// spaces is set if the game has others than the main one. hub is nil otherwise.
	spaces bool
	hub    *relay.Hub

	// open has the managers that take logins, and descriptions what clients are told of each declared space.
	open         map[world.SpaceID]*Manager
	descriptions map[string]*protocol.World
	// connections and parked have the order in which each came. A parked route waits for its space to open.
	connections map[*Binding]uint64
	parked      map[*route]uint64
	serial      uint64

	transfers transfers
	reviews   loop.Job

	// places is what Players returns.
	places int
	// joined is set once a world has opened, and closed once the node drains.
	joined, closed bool
	// complained is when a failing login was last logged.
	complained time.Time
}

// NewRouter must be called before frames of other nodes arrive. Any goroutine may call it.
func NewRouter(options RouterOptions) *Router {
	rules := options.Program.Rules()
	r := &Router{
		RouterOptions: options, rules: rules, accounts: account.Registry{Store: options.Store}, spaces: len(rules.Spaces) > 1,
		open: map[world.SpaceID]*Manager{}, descriptions: map[string]*protocol.World{}, connections: map[*Binding]uint64{}, parked: map[*route]uint64{},
	}
	r.transfers.invitations = map[string]invitation{}
	r.reviews = loop.Job{
		Scope: r.Loop, Period: min(reviewEvery, r.TransferAfter/2), Log: r.Log, What: "transferring connections", Run: r.review,
		Needed: func() bool { return len(r.connections) > 0 },
	}
	if r.spaces {
		r.hub = relay.NewHub(r.Loop, r.Peers, r.Log, r.accept)
	}
	return r
}

// Admit logs a connection in. It calls greet off the loop, with the client's first message, and then done. An
// error that is a *protocol.Refusal is for the client. It may be called again after one. Whatever comes of it,
// call Drop when the connection is gone.
func (r *Router) Admit(b *Binding, c Credential, timeout time.Duration, greet func(context.Context, *protocol.Welcome) error, done func(error)) {
	if !r.joined || !r.spaces && r.open[world.Main] == nil {
		done(errNoWorld)
		return
	}
	r.track(b)
	(&route{Router: r, binding: b, request: request{Credential: c}, greet: greet, done: func(_ Outcome, err error) { done(err) }}).begin(timeout)
}

// Drop notes that a connection is gone. The avatar waits for its player to come back.
func (r *Router) Drop(b *Binding) {
	delete(r.connections, b)
	b.drop()
}

// Players returns how many take a place on this node: those who are connected to it, or are about to be, and
// the avatars that it keeps without a connection.
func (r *Router) Players() int { return r.places }

// Connections returns them in the order in which they came.
func (r *Router) Connections() []*Binding { return inTurn(r.connections) }

// Open lets a world take logins.
func (r *Router) Open(m *Manager) {
	r.open[m.rules.Space], r.joined = m, true
	for _, t := range inTurn(r.parked) {
		if t.space == m.rules.Space {
			t.wake()
		}
	}
}

// End parts the connections from a world that has ended. Once its regions have stopped, and so send to no client,
// resume must be called. It logs each connection in again, wherever its character then is.
func (r *Router) End(m *Manager) (resume func()) {
	if r.open[m.rules.Space] == m {
		delete(r.open, m.rules.Space)
	}
	connected := m.end()
	return func() {
		for _, b := range connected {
			b.goOn(onward{Space: m.rules.Space, Life: m.life()})
		}
	}
}

// Close is for a node that drains. A connection that loses its world or moves is then told to resume elsewhere.
func (r *Router) Close() { r.closed = true }

// Drain tells those to resume elsewhere whom no world of this node has, and so none will hand over.
func (r *Router) Drain() {
	for _, b := range r.Connections() {
		if r.spaces && b.player == nil && b.Name != "" {
			b.Close(r.farewell())
		}
	}
}

// SendAway tells every client to resume on another node.
func (r *Router) SendAway() {
	for _, b := range r.Connections() {
		b.Close(ErrMoved)
	}
}

func (r *Router) farewell() *protocol.Refusal {
	if len(r.Peers.Members()) > 1 {
		return ErrMoved
	}
	return errShuttingDown
}

// welcome returns the message for a player who enters the space of those rules.
func (r *Router) welcome(rules *world.Rules, g greeting) *protocol.Welcome {
	name := rules.Space.Name
	if r.descriptions[name] == nil {
		r.descriptions[name] = protocol.Describe(rules)
	}
	w := &protocol.Welcome{Version: protocol.Version, Player: g.Name, Avatar: g.ID, ResumeToken: g.ResumeToken, Tick: g.Tick, World: r.descriptions[name]}
	if r.spaces {
		w.Space, w.Instance = name, rules.Space.Instance
	}
	return w
}

func (r *Router) next() uint64 {
	r.serial++
	return r.serial
}

// inTurn returns the keys by their serials, so that a simulated run repeats.
func inTurn[T comparable](serials map[T]uint64) []T {
	return slices.SortedFunc(maps.Keys(serials), func(a, b T) int { return cmp.Compare(serials[a], serials[b]) })
}
