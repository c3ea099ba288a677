package node

import (
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/store"
	"github.com/worldmesh/worldmesh/internal/world"
	"github.com/worldmesh/worldmesh/internal/world/grid"
)

var errNoWorld = errors.New("the node is joining or recovering the world")

func (n *Node) routerOptions() login.RouterOptions {
	o := &n.options
	return login.RouterOptions{
		Settings: o.Login, Loop: n.loop, Program: o.Program, Store: o.Store, Metrics: o.Metrics, Log: n.log,
		FailureTimeout: o.Membership.Timeout, Peers: n.peers, Endpoint: o.Host.Endpoint,
		Locate: func(id world.SpaceID, create bool, done func(uint64, grid.NodeID, error)) {
			n.Locate(id, create, func(at Location, err error) { done(at.Life, at.Node, err) })
		},
	}
}

// Admit logs a new connection in: see access.Gate.Admit. Whatever comes of that, call Drop when
// the connection is gone.
func (n *Node) Admit(b *login.Binding, hello protocol.Hello, timeout time.Duration, greet func(context.Context, *protocol.Welcome) error, done func(error)) {
	n.loop.Post(func() { n.gate.Admit(b, hello, timeout, greet, done) })
}

// Drop notes that a connection is gone. The avatar waits for its player to come back.
func (n *Node) Drop(b *login.Binding) {
	n.loop.Post(func() {
		n.gate.Drop(b)
		n.router.Drop(b)
	})
}

// Logout takes a connection's avatar out of the world, and calls done once the character is stored.
// A recovery meanwhile makes that fail, although the avatar may have left.
func (n *Node) Logout(b *login.Binding, done func(error)) { n.loop.Post(func() { b.Logout(done) }) }

// Intervene carries out a game master's order: see login.Router.Intervene. done is called on the loop.
func (n *Node) Intervene(name string, order login.Order, timeout time.Duration, done func(login.Outcome, error)) {
	n.loop.Post(func() { n.router.Intervene(name, order, timeout, done) })
}

// characters returns the store as the logins of one generation use it.
func (s *space) characters(lease store.WorldLease) store.Store {
	if s.id == world.Main {
		return s.store.Under(lease)
	}
	return leaseChecker{s.store, lease}
}

// leaseChecker keeps a generation that has been replaced from claiming characters, in a space whose lease the
// store does not check itself. If the lease is still there after a claim, then every claim of a later generation
// comes later, and the store refuses what this one writes after that.
type leaseChecker struct {
	store.Store
	lease store.WorldLease
}

var errReplaced = errors.New("the space has gone on without this process")

func (c leaseChecker) check(ctx context.Context) error {
	stored, _, err := c.ReadMembership(ctx)
	if err == nil && stored.WorldLease != c.lease {
		return errReplaced
	}
	return err
}

func (c leaseChecker) Claim(ctx context.Context, claim store.Claim) (store.Lease, []byte, error) {
	if err := c.check(ctx); err != nil { // or it would end the session of a player in the later generation
		return store.Lease{}, nil, err
	}
	lease, record, err := c.Store.Claim(ctx, claim)
	if err == nil {
		err = c.check(ctx)
	}
	if err != nil {
		return store.Lease{}, nil, err
	}
	return lease, record, nil
}
