package transport

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// expectFor is how long a goroutine waits for the handshake that it was started for.
const expectFor = 10 * time.Second

// acceptor takes the connections of one listener.
//
// quic-go refuses clients while 32 wait to be accepted, and in a rush hundreds of handshakes end
// before any one goroutine has its next turn. So each handshake gets a goroutine that is already
// waiting when it ends.
type acceptor struct {
	server   *server
	listener atomic.Pointer[quic.Listener]
}

// start also keeps one goroutine waiting for good, for handshakes that have outlasted their own.
func (p *acceptor) start(listener *quic.Listener) {
	p.server.tasks.Go(func() {
		p.listener.Store(listener)
		for p.accept(context.Background()) {
		}
	})
}

func (p *acceptor) allowHandshake(ctx context.Context, client *quic.ClientInfo) (context.Context, error) {
	s := p.server
	if !s.gate.Handshake(client.RemoteAddr, client.AddrVerified) {
		s.options.Refused("handshakes")
		return nil, errors.New("too many handshakes")
	}
	if p.listener.Load() != nil {
		s.tasks.Go(func() {
			expecting, cancel := context.WithTimeout(ctx, expectFor)
			defer cancel()
			p.accept(expecting)
		})
	}
	return ctx, nil
}

// accept starts to serve the next connection, and reports whether there was one.
func (p *acceptor) accept(ctx context.Context) bool {
	s := p.server
	accepted, err := p.listener.Load().Accept(ctx)
	if err != nil {
		return false
	}
	s.tasks.Go(func() {
		if accepted.ConnectionState().TLS.NegotiatedProtocol == protocol.ALPN {
			s.serveRaw(accepted)
		} else {
			s.serveBrowser(accepted)
		}
	})
	return true
}
