// Package transport is the server's end of QUIC: it accepts connections, has them admitted, feeds
// their inputs to their lines and carries their snapshots.
//
// A game never needs this package. To write a client, see package client.
package transport

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"runtime"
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
	// Sockets is how many sockets share the address, each with a reader of its own.
	// Zero means one for every four cores. PlainSocket does without the fast paths of Linux.
	Sockets     int
	PlainSocket bool
	// NextTick, if not nil, returns when the first tick after a moment is due.
	NextTick func(after time.Time) time.Time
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
	sockets     []net.PacketConn
	// Each socket has a transport, which is its one reader, and a listener.
	transports []*quic.Transport
	listeners  []*quic.Listener

	ctx    context.Context //nolint:containedctx // it is the server's own lifetime
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

const (
	// loginTimeout is how long a client has from connecting until it is admitted.
	loginTimeout = 10 * time.Second
	// receiveWindow is all that a client can have under way on its stream.
	receiveWindow = 32 << 10
	maxSockets    = 64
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
	s.sockets, err = socket.Listen(socket.Options{
		Address: options.Address, Count: cmp.Or(options.Sockets, min((runtime.GOMAXPROCS(0)+3)/4, maxSockets)),
		Portable: options.PlainSocket, Traffic: options.Traffic, NextTick: options.NextTick,
	})
	if err != nil {
		return nil, fmt.Errorf("%w: stop what uses that address, or choose another with --listen", err)
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	for i := range s.sockets {
		if err := s.serve(i, identity); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	return s, nil
}

// serve starts QUIC on one of the sockets.
func (s *Server) serve(index int, identity tls.Certificate) error {
	transport := &quic.Transport{
		Conn:                  s.sockets[index],
		ConnectionIDGenerator: socket.IDs{Index: index, Count: len(s.sockets)},
		StatelessResetKey:     new(quic.StatelessResetKey(sha256.Sum256(append([]byte("stateless reset\x00"), s.options.Secret...)))),
	}
	config := socket.Config()
	config.MaxIncomingStreams = 1
	config.InitialStreamReceiveWindow, config.MaxStreamReceiveWindow = receiveWindow, receiveWindow
	config.InitialConnectionReceiveWindow, config.MaxConnectionReceiveWindow = receiveWindow, receiveWindow
	listener, err := transport.Listen(&tls.Config{
		Certificates: []tls.Certificate{identity}, NextProtos: []string{wire.ALPN}, MinVersion: tls.VersionTLS13,
		SessionTicketsDisabled: true,
	}, config)
	if err != nil {
		return err
	}
	s.transports, s.listeners = append(s.transports, transport), append(s.listeners, listener)
	s.tasks.Go(func() { s.accept(listener) })
	return nil
}

// Addr returns the address that the server listens on.
func (s *Server) Addr() net.Addr { return s.sockets[0].LocalAddr() }

// CertificateSHA256 returns, in hexadecimal, the hash that clients pin.
func (s *Server) CertificateSHA256() string { return s.fingerprint }

// Close tells every client that the server is shutting down, and frees the socket.
func (s *Server) Close() error {
	s.cancel()
	err := closeAll(s.listeners)
	s.tasks.Wait()
	return errors.Join(err, closeAll(s.transports), closeAll(s.sockets))
}

func closeAll[T io.Closer](all []T) (err error) {
	for _, one := range all {
		err = errors.Join(err, one.Close())
	}
	return err
}

// accept does nothing else, since QUIC refuses clients while 32 wait to be accepted.
func (s *Server) accept(listener *quic.Listener) {
	for {
		accepted, err := listener.Accept(context.Background())
		if err != nil {
			return
		}
		s.tasks.Go(func() { newConnection(s, accepted).serve() })
	}
}
