// Package transport is the server's end of QUIC: it accepts connections, has them admitted, feeds
// their inputs to their lines and carries their snapshots.
//
// A game never needs this package. To write a client, see package client.
package transport

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/wire"
	"github.com/worldmesh/worldmesh/transport/internal/certificate"
	"github.com/worldmesh/worldmesh/transport/internal/socket"
)

// Options configure a server.
type Options struct {
	// Address is the UDP address to listen on.
	Address string
	// Without CertFile and KeyFile, a certificate is generated and kept in DataDir.
	CertFile, KeyFile, DataDir string
	// Secret must be the same after a restart, so that clients can be told at once that their old
	// connections are gone.
	Secret []byte

	Lobby   door.Lobby
	Traffic *wire.Traffic
	// Refused counts something that was turned away.
	Refused func(reason string)
	Log     *slog.Logger
}

// Server accepts clients. Any goroutine may use it.
type Server struct {
	options     Options
	fingerprint string
	socket      net.PacketConn
	transport   *quic.Transport
	listener    *quic.Listener

	ctx    context.Context //nolint:containedctx // it is the server's own lifetime
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

const (
	// loginTimeout is how long a client has from connecting until it is admitted.
	loginTimeout = 10 * time.Second
	// receiveWindow is all that a client can have under way on its stream.
	receiveWindow = 32 << 10
)

// Listen starts a server.
func Listen(options Options) (*Server, error) {
	identity, err := certificate.Load(options.CertFile, options.KeyFile, options.DataDir)
	if err != nil {
		return nil, err
	}
	s := &Server{options: options}
	hash := sha256.Sum256(identity.Certificate[0])
	s.fingerprint = hex.EncodeToString(hash[:])
	if s.socket, err = socket.Listen(options.Address, options.Traffic); err != nil {
		return nil, fmt.Errorf("%w: stop what uses that address, or choose another with --listen", err)
	}
	resetKey := quic.StatelessResetKey(sha256.Sum256(append([]byte("stateless reset\x00"), options.Secret...)))
	s.transport = &quic.Transport{Conn: s.socket, StatelessResetKey: &resetKey}

	config := socket.Config()
	config.MaxIncomingStreams = 1
	config.InitialStreamReceiveWindow, config.MaxStreamReceiveWindow = receiveWindow, receiveWindow
	config.InitialConnectionReceiveWindow, config.MaxConnectionReceiveWindow = receiveWindow, receiveWindow
	s.listener, err = s.transport.Listen(&tls.Config{
		Certificates: []tls.Certificate{identity}, NextProtos: []string{wire.ALPN}, MinVersion: tls.VersionTLS13,
		SessionTicketsDisabled: true,
	}, config)
	if err != nil {
		return nil, errors.Join(err, s.socket.Close())
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.tasks.Go(s.accept)
	return s, nil
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.socket.LocalAddr() }

// CertificateSHA256 returns, in hexadecimal, the hash that clients pin.
func (s *Server) CertificateSHA256() string { return s.fingerprint }

// Close tells every client that the server is shutting down, and frees the socket.
func (s *Server) Close() error {
	s.cancel()
	err := s.listener.Close()
	s.tasks.Wait()
	return errors.Join(err, s.transport.Close(), s.socket.Close())
}

// accept does nothing else, since QUIC refuses clients while 32 wait to be accepted.
func (s *Server) accept() {
	for {
		accepted, err := s.listener.Accept(context.Background())
		if err != nil {
			return
		}
		s.tasks.Go(func() { newConnection(s, accepted).serve() })
	}
}
