package shard

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// gateway implements session.Login. It has a connection's goroutine wait for the node's answers.
type gateway struct{ shard *server }

// binding implements session.Binding.
type binding struct {
	login.Binding
	node *node.Node
}

// Admit implements session.Login.
func (g gateway) Admit(ctx context.Context, hello protocol.Hello, peer session.Peer, welcome func(*protocol.Welcome) error) (session.Binding, error) {
	b := &binding{Binding: login.Binding{Peer: peer}, node: g.shard.node}
	// The node gives up first, since it can tell the client why.
	deadline, _ := ctx.Deadline()
	err := await(ctx, func(done func(error)) {
		b.node.Admit(&b.Binding, hello, time.Until(deadline)*9/10, func(_ context.Context, w *protocol.Welcome) error { return welcome(w) }, done)
	})
	if err != nil {
		b.Drop()
		return nil, err
	}
	return b, nil
}

func (b *binding) InputQueue() *session.InputQueue { return b.Queue() }
func (b *binding) Drop()                           { b.node.Drop(&b.Binding) }

func (b *binding) Logout(ctx context.Context) error {
	return await(ctx, func(done func(error)) { b.node.Logout(&b.Binding, done) })
}

func await(ctx context.Context, start func(done func(error))) error {
	result := make(chan error, 1)
	start(func(err error) { result <- err })
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
