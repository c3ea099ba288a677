// Package access decides who may log in, and when. It stands in front of package login.
//
// A login has its credential checked and is shown to the game's hook (screen.go). If the node is full,
// it waits for its turn (queue.go). A ban (bans.go) is looked up last, while login holds the name, so
// that a login and a ban at the same moment cannot miss each other.
package access

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/worldmesh/worldmesh/internal/node/account"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/loop"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
)

// Settings say whom a node admits. They are a plain value.
type Settings struct {
	Tokens token.Verifier
	// Guests admits players without a token.
	Guests bool
	// MaxPlayers is when the node is full, and MaxQueue how many may then wait.
	MaxPlayers, MaxQueue int
}

// Greeter sends a client its first message.
type Greeter = func(context.Context, *protocol.Welcome) error

// Options configure a gate. All but Hook are required.
type Options struct {
	Settings
	Loop  *loop.Scope
	Store store.Store
	Log   *slog.Logger
	Hook  world.LoginHook
}

// Gate has the logins of one node that are under way. Only the loop may use it, but where a method says otherwise.
type Gate struct {
	Options
	// Router must be set before the first login, and must ask Room and Check.
	Router   *login.Router
	bans     Bans
	requests map[*login.Binding]*request
	queue    queue
	// hooks counts the calls of the hook that have not returned.
	hooks    atomic.Int64
	complain rate.Sometimes
}

// New returns a gate.
func New(options Options) *Gate {
	return &Gate{
		Options: options, bans: Bans{options.Store, options.Loop.Now}, requests: map[*login.Binding]*request{},
		queue: queue{byName: map[string]*request{}}, complain: rate.Sometimes{Interval: time.Minute},
	}
}

// request is one connection's login.
type request struct {
	binding    *login.Binding
	credential login.Credential
	timeout    time.Duration
	greet      Greeter
	done       func(error)
	// waits is set if the client can wait in the queue, and skips if the game says that it need not.
	waits, skips bool
	// number orders the queue.
	number uint64
	// called is set while a place is kept for it. calledAt is when its turn first came.
	called   bool
	calledAt time.Time
	greeted  atomic.Bool
}

// Admit logs a connection in. It calls greet off the loop, with the client's first message, and then
// done. An error that is a *protocol.Refusal is for the client. The timeout does not run in the queue.
func (g *Gate) Admit(b *login.Binding, hello protocol.Hello, timeout time.Duration, greet Greeter, done func(error)) {
	if hello.Can(protocol.TransferCapability) {
		b.AllowTransfer()
	}
	if hello.Ticket != "" { // the player is in the world already
		g.Router.Arrive(b, hello.Ticket, timeout, done)
		return
	}
	r := &request{binding: b, timeout: timeout, greet: greet, done: done, waits: hello.Can(protocol.QueueCapability)}
	g.requests[b] = r
	began := g.Loop.Now()
	g.screen(r, hello, func() { g.enter(r, timeout-g.Loop.Now().Sub(began)) })
}

func (g *Gate) pending(r *request) bool { return g.requests[r.binding] == r }

func (g *Gate) enter(r *request, timeout time.Duration) {
	greet := func(ctx context.Context, welcome *protocol.Welcome) error {
		r.greeted.Store(true)
		return r.greet(ctx, welcome)
	}
	g.Router.Admit(r.binding, r.credential, timeout, greet, func(err error) {
		switch called := g.queue.giveBack(r); {
		case !g.pending(r):
		case called && hasCode(err, protocol.CodeUnavailable) && !r.greeted.Load() && g.Loop.Now().Sub(r.calledAt) < keepTurnFor:
			g.wait(r, g.queue.placeOfReturning(r))
		case hasCode(err, protocol.CodeFull) && r.waits && r.credential.Presented != "":
			g.finish(r, errSessionOver)
		case hasCode(err, protocol.CodeFull) && r.waits:
			g.enqueue(r, err)
		default:
			g.finish(r, err)
		}
	})
}

// errSessionOver sends a client back for its login token. A resume token is checked only at the end of a login, and
// anyone can make one up, so it must neither reveal a ban nor take a place in the queue.
var errSessionOver = protocol.Refuse(protocol.CodeSessionEnded, "%v", store.ErrNoSession)

func (g *Gate) finish(r *request, err error) {
	if !g.pending(r) {
		return
	}
	if hasCode(err, protocol.CodeBanned) && r.credential.Presented != "" {
		err = errSessionOver
	}
	delete(g.requests, r.binding)
	g.queue.remove(r)
	done := r.done
	r.binding, r.done = nil, nil // or a timer would keep a closed connection in memory
	done(err)
}

// Drop notes that a connection is gone.
func (g *Gate) Drop(b *login.Binding) {
	if r := g.requests[b]; r != nil {
		g.finish(r, errSessionOver)
	}
}

// Check refuses a player who is banned. It asks the store, so it is for any goroutine but the loop.
func (g *Gate) Check(ctx context.Context, who account.Account) error {
	ban, err := g.bans.Find(ctx, who.Name)
	if ban != nil {
		return ban.Refusal()
	}
	return err
}

func hasCode(err error, code protocol.Code) bool {
	refusal, refused := errors.AsType[*protocol.Refusal](err)
	return refused && refusal.Code == code
}
