package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/coder/websocket"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/internal/websock"
)

// playWindow has room for all the reliable inputs that a client may have under way, with their frames. A
// stream that filled it would hold up the acknowledgements behind it.
const playWindow = 2 * protocol.MaxUntaken

type tcpConnKey struct{}

// serveTCP starts to take WebSockets.
func (s *server) serveTCP(listener net.Listener) {
	timeout := s.options.Limits.LoginTimeout
	s.http = &http.Server{
		Handler: http.HandlerFunc(s.upgradeTCP), DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout: timeout, ReadTimeout: timeout, WriteTimeout: timeout, MaxHeaderBytes: maxRequestBytes,
		ErrorLog: slog.NewLogLogger(s.options.Log.Handler(), slog.LevelWarn),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, tcpConnKey{}, conn)
		},
		// A connection is a task from here until it is closed, or upgradeTCP is done with its WebSocket.
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.tasks.Add(1)
			case http.StateClosed:
				s.tasks.Done()
			default:
			}
		},
	}
	config := &tls.Config{
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return s.certificates.Current().Raw, nil },
		// Mono, and so Unity, has no TLS 1.3.
		MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true,
	}
	s.tasks.Go(func() { _ = s.http.Serve(tcpListener{listener, s, config}) }) // it ends only with Close
}

// maxRequestBytes leaves room for the cookies of the host, which a browser sends with a WebSocket.
const maxRequestBytes = 32 << 10

func (s *server) upgradeTCP(w http.ResponseWriter, r *http.Request) {
	conn, _ := r.Context().Value(tcpConnKey{}).(*tcpConn)
	client := s.clientOf(conn.RemoteAddr(), r.Header)
	w.Header().Set("Connection", "close") // so that each request counts as a handshake
	switch {
	case r.URL.Path != protocol.WebPath:
		http.Error(w, "players connect with WebSocket at "+protocol.WebPath, http.StatusNotFound)
	case !conn.secure && !s.isProxy(ipOf(conn.RemoteAddr())):
		const why = "plain ws:// would show the player's token to the network: use wss://, or list a TLS proxy in server.trusted_proxies"
		s.options.Refused("plaintext")
		s.roster.failures.note(s, "refused a WebSocket", conn.RemoteAddr(), protocol.Refuse(protocol.CodeDenied, why))
		http.Error(w, why, http.StatusForbidden)
	case s.refusesPage(w, r, client):
	case !offersSubprotocol(r.Header):
		http.Error(w, "players connect with WebSocket and the subprotocol "+protocol.ALPN, http.StatusBadRequest)
	case s.isProxy(ipOf(conn.RemoteAddr())) && !s.allowsHandshake(client):
		http.Error(w, "too many handshakes: try again shortly", http.StatusTooManyRequests)
	default:
		s.acceptWebSocket(w, r, conn, client)
	}
}

func offersSubprotocol(header http.Header) bool {
	offers := strings.Split(strings.Join(header.Values("Sec-WebSocket-Protocol"), ","), ",")
	return slices.ContainsFunc(offers, func(offer string) bool { return strings.TrimSpace(offer) == protocol.ALPN })
}

// webSocket is the carrier of that name.
type webSocket struct {
	*websock.Conn
	client net.Addr
	// proxied is set if there is any sign of a proxy.
	proxied bool
}

// isLocal reports whether the client is on the server's machine. A proxy that does not say whom it
// forwards makes everyone seem so, and passes on a header that the client has made up.
func (c *connection) isLocal() bool {
	socket, _ := c.carrier.(webSocket)
	return !socket.proxied && ipOf(c.carrier.RemoteAddr()).IsLoopback()
}

// acceptWebSocket logs a client in.
func (s *server) acceptWebSocket(w http.ResponseWriter, r *http.Request, conn *tcpConn, client net.Addr) {
	c := &connection{server: s}
	// It counts the datagrams and the messages together, and what the library answers by itself.
	meter := s.newMeter()
	meter.perSecond *= 2
	check := func() error {
		if meter.allow() {
			return nil
		}
		return c.overLimit("flood", "the client sent more than %d WebSocket messages in a second", meter.perSecond)
	}
	accepted, err := websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols:       []string{protocol.ALPN},
		InsecureSkipVerify: true, // refusesPage has checked the origin
		OnPingReceived:     func(context.Context, []byte) bool { return check() == nil },
		OnPongReceived:     func(context.Context, []byte) { _ = check() },
	})
	if err != nil {
		return // it has answered
	}
	defer s.tasks.Done()
	socket := webSocket{websock.New(accepted, conn, websock.Options{Window: receiveWindow, Traffic: s.options.Traffic}), client, s.mayBeProxied(r)}
	socket.CloseWhenSilent()
	c.carrier, c.datagrams, c.out.stream = socket, socket, socket
	s.tasks.Go(func() { socket.Close(socket.Transmit()) })
	s.tasks.Go(func() {
		if err := socket.Receive(check); errors.Is(err, net.ErrClosed) {
			socket.Close(err)
		} else {
			c.Close(s.refusalFor(err))
		}
	})
	c.serve(func(context.Context) (stream, error) { return socket, nil })
}

func (w webSocket) RemoteAddr() net.Addr { return w.client }
func (w webSocket) admitted()            { w.SetWindow(playWindow) }
func (webSocket) hungUp(error) bool      { return false }

// dismiss says why on the stream, since a WebSocket's own close has room for only 123 bytes.
func (w webSocket) dismiss(c *connection, why *protocol.Refusal) {
	c.announce(why.Message())
	c.hangsUp()
	w.Close(net.ErrClosed)
}
