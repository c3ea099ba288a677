package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync"
	"time"

	"github.com/quic-go/quic-go"
	"github.com/quic-go/quic-go/http3"

	"github.com/worldmesh/worldmesh/internal/node/network"
	"github.com/worldmesh/worldmesh/internal/ops/certificate"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/internal/admission"
	"github.com/worldmesh/worldmesh/transport/internal/socket"
)

// server is the network.Server.
type server struct {
	options      network.ServerOptions
	address      string
	certificates *certificate.Keeper
	gate         *admission.Gate
	web          *webServer
	// http is nil if the server takes no WebSockets.
	http      *http.Server
	roster    roster
	forwarded forwardQueue
	sockets   []net.PacketConn
	// Each socket has a transport, which is its one reader, and a listener.
	transports []*quic.Transport
	listeners  []*quic.Listener

	ctx    context.Context //nolint:containedctx // it is the server's own lifetime
	cancel context.CancelFunc
	tasks  sync.WaitGroup
}

const (
	// receiveWindow is all that a client can have under way on its stream.
	receiveWindow = 32 << 10
	maxSockets    = 64
	// A browser needs a second stream for its session, and three one-way streams for HTTP/3. The
	// limits are set before the client says which protocol it speaks, so they hold for both.
	maxStreams, maxOneWayStreams = 2, 3
)

// listen is network.Listen.
func listen(options network.ServerOptions) (network.Server, error) {
	certificates, err := certificate.Keep(options.CertFile, options.KeyFile, options.DataDir)
	if err != nil {
		return nil, err
	}
	s := &server{options: options, certificates: certificates, gate: admission.New(options.Limits)}
	var tcp net.Listener
	s.sockets, tcp, err = bind(socket.Listen, socket.Options{
		Address: options.Address, Count: cmp.Or(options.Sockets, min((runtime.GOMAXPROCS(0)+3)/4, maxSockets)),
		Portable: options.PlainSocket, Traffic: options.Traffic, NextTick: options.NextTick,
	}, options.WebSocket)
	if err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	s.address, s.web, s.roster.clients = s.publicAddress(), s.newWebServer(), map[*connection]struct{}{}
	s.Advertise(nil)
	s.forwarded.wake = make(chan struct{}, 1)
	s.tasks.Go(s.forward)
	if tcp != nil {
		s.serveTCP(tcp)
	}
	resetKey := s.resetKey()
	for i := range s.sockets {
		if err := s.serve(i, resetKey); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	s.every(protocol.Heartbeat, s.roster.beat)
	s.every(time.Second, s.refreshCertificates)
	s.every(10*time.Second, s.gate.Sweep)
	return s, nil
}

func (s *server) publicAddress() string {
	_, listening, _ := net.SplitHostPort(s.Addr().String())
	if host, port, _ := net.SplitHostPort(s.options.PublicAddress); port == "0" {
		return net.JoinHostPort(host, listening)
	}
	return cmp.Or(s.options.PublicAddress, s.Addr().String())
}

// serve starts QUIC on one of the sockets.
func (s *server) serve(index int, resetKey *quic.StatelessResetKey) error {
	acceptor := &acceptor{server: s}
	transport := &quic.Transport{
		Conn:                  s.sockets[index],
		ConnectionIDGenerator: socket.IDs{Index: index, Count: len(s.sockets)},
		StatelessResetKey:     resetKey,
		VerifySourceAddress:   s.mustProveAddress,
		ConnContext:           acceptor.allowHandshake,
	}
	settings := socket.Config()
	settings.MaxIncomingStreams, settings.MaxIncomingUniStreams = maxStreams, maxOneWayStreams
	settings.InitialStreamReceiveWindow, settings.MaxStreamReceiveWindow = receiveWindow, receiveWindow
	settings.InitialConnectionReceiveWindow, settings.MaxConnectionReceiveWindow = receiveWindow, receiveWindow
	// WebTransport needs both. Raw QUIC releases no credit, so it cannot open stream after stream.
	settings.EnableStreamResetPartialDelivery, settings.RequireStreamCreditRelease = true, true
	listener, err := socket.ListenQUIC(transport, &tls.Config{
		GetCertificate: s.certificateFor, NextProtos: []string{protocol.ALPN, http3.NextProtoH3},
		MinVersion: tls.VersionTLS13, SessionTicketsDisabled: true,
	}, settings)
	if err != nil {
		return err
	}
	s.transports, s.listeners = append(s.transports, transport), append(s.listeners, listener)
	acceptor.start(listener)
	return nil
}

func (s *server) mustProveAddress(net.Addr) bool {
	must := s.gate.MustProve()
	if must {
		s.options.Refused("unproven_address")
	}
	return must
}

// Addr returns the address that the server listens on.
func (s *server) Addr() net.Addr { return s.sockets[0].LocalAddr() }

// Close tells every client that the server is shutting down, and frees the socket.
func (s *server) Close() error {
	s.cancel()
	err := closeAll(s.listeners)
	if s.http != nil {
		err = errors.Join(err, s.http.Close())
	}
	s.tasks.Wait()
	return errors.Join(err, s.web.Close(), closeAll(s.transports), closeAll(s.sockets))
}

func closeAll[T io.Closer](all []T) (err error) {
	for _, one := range all {
		err = errors.Join(err, one.Close())
	}
	return err
}
