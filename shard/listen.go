package shard

import (
	"cmp"
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/node"
	"github.com/worldmesh/worldmesh/internal/node/login"
	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/node/token"
	"github.com/worldmesh/worldmesh/internal/ops/config"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
	_ "github.com/worldmesh/worldmesh/transport" // sets network.Listen and network.Link
)

// spareConnections is room in a full world for those who resume, or are to be told that it is full.
const spareConnections = 1000

// listen opens the players' address. It lasts through every generation of the world.
func (s *server) listen() (err error) {
	server, limits := s.config.Server, network.Limits(s.config.Limits)
	limits.Connections = cmp.Or(limits.Connections, server.MaxPlayers+server.MaxQueue+spareConnections)
	name := "" // players have no use for the name of a machine that runs alone
	if s.config.Cluster.Peer != "" {
		name = s.name
	}
	s.transport, err = network.Listen(network.ServerOptions{
		Address: server.Listen, CertFile: server.CertFile, KeyFile: server.KeyFile, DataDir: s.config.Store.Data,
		WebSocket: server.WebSocket, WebSocketURL: server.WebSocketURL, TrustedProxies: server.Proxies(),
		OnlyLocalGuests: s.admitsGuests() && s.config.Login.Guests == "loopback",
		Sockets:         server.Sockets, PlainSocket: server.PlainSocket, NextTick: s.nextTick,
		PublicAddress: s.config.PublicAddress(), Node: name, Patience: s.config.Cluster.FailureTimeout,
		Origins: server.Origins, AdminAddress: s.config.Admin.Listen, Limits: limits, Tick: s.rules.Period,
		Secret: s.secret, Login: gateway{s}, Traffic: &s.traffic, Refused: s.metrics.Refused, Log: s.log,
	})
	if err == nil {
		s.metrics.CertificateExpiry = s.transport.CertificateExpiry
		// It closes after the node has saved, since slow clients can take seconds to read what they have been sent.
		s.onClose(s.transport.Close)
	}
	return err
}

func (s *server) nextTick(after time.Time) time.Time {
	if r := s.runtime(); r != nil {
		return r.clock.NextTick(after)
	}
	return after.Add(s.rules.Period)
}

// admitsGuests takes a login service for a sign of real players, whom a tunnel may bring to loopback.
func (s *server) admitsGuests() bool {
	guests := s.config.Login.Guests
	return guests == "always" || guests == "loopback" && !s.config.Login.HasService() && config.IsLoopback(s.config.Server.Listen)
}

// verifier starts to follow the keys of the identity service, if there is one.
func (s *server) verifier() (v token.Verifier, err error) {
	l := s.config.Login
	v = token.Verifier{Secret: s.secret, Audience: s.config.World.Name}
	if l.JWKSURL == "" {
		return v, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	s.onClose(func() error { cancel(); return nil })
	service := token.IdentityService{URL: l.JWKSURL, Audience: cmp.Or(l.Audience, v.Audience), Issuer: l.Issuer, NameClaim: l.NameClaim}
	v.Keys, err = token.FetchKeys(ctx, service, s.log)
	return v, err
}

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
	timeout := g.shard.config.Limits.LoginTimeout
	if deadline, has := ctx.Deadline(); has { // a client that can wait in the queue has none
		timeout = time.Until(deadline)
	}
	err := await(ctx, func(done func(error)) {
		b.node.Admit(&b.Binding, hello, timeout*9/10, func(_ context.Context, w *protocol.Welcome) error { return welcome(w) }, done)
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
	outcome, err := wait.For(ctx, result)
	return cmp.Or(err, outcome)
}
