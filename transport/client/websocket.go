package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/worldmesh/worldmesh/internal/base/wait"
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/internal/websock"
)

const (
	// handshakeTimeout is as long as QUIC's.
	handshakeTimeout = 10 * time.Second
	pingEvery        = 2 * time.Second
)

func isURL(address string) bool { return strings.Contains(address, "://") }

func (o *Options) usesWebSocket() bool { return o.Transport == WebSocket || isURL(o.Address) }

func (o *Options) checkAddress() error {
	switch scheme, _, _ := strings.Cut(o.Address, "://"); {
	case isURL(o.Address) && scheme != "ws" && scheme != "wss":
		return errors.New("the address must be HOST:PORT, or a URL that starts with ws:// or wss://")
	case scheme == "ws" && o.CertificateSHA256 != "":
		return errors.New("a ws:// address has no certificate to pin: use wss://, or leave CertificateSHA256 out")
	}
	_, err := o.Transport.MarshalText()
	return err
}

// dialWebSocket takes a URL, or a HOST:PORT.
func (o *Options) dialWebSocket(ctx context.Context, address string, pins []string) (connection, error) {
	options, url := *o, address
	if !isURL(address) {
		url = "wss://" + address + protocol.WebPath
		host, _, _ := net.SplitHostPort(address)
		if o.CertificateSHA256 == "" && o.TLS == nil && (host == "localhost" || net.ParseIP(host).IsLoopback()) {
			url = "ws://" + address + protocol.WebPath
		}
	} else if address != o.Address {
		options.CertificateSHA256 = "" // it is a node's proxy, which has a certificate of its own
	}
	config := options.tlsConfig("", pins)
	if config.NextProtos = nil; o.TLS == nil {
		config.MinVersion = tls.VersionTLS12 // a proxy may have no later one
	}
	var raw atomic.Pointer[net.Conn]
	transport := &http.Transport{
		TLSClientConfig: config, Proxy: http.ProxyFromEnvironment, TLSHandshakeTimeout: handshakeTimeout,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := new(net.Dialer).DialContext(ctx, network, address)
			raw.Store(&conn)
			return conn, err
		},
	}
	defer transport.CloseIdleConnections()
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	socket, response, err := websocket.Dial(ctx, url, &websocket.DialOptions{ //nolint:bodyclose // the library does
		Subprotocols: []string{protocol.ALPN},
		HTTPClient: &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error {
			return http.ErrUseLastResponse // another place might have no TLS
		}},
	})
	if err != nil {
		return nil, explainHandshake(response, err)
	}
	w := &webSocketConnection{Conn: websock.New(socket, *raw.Load(), websock.Options{Window: websock.MaxMessage, Traffic: new(protocol.Traffic)})}
	go func() { _ = w.Receive(func() error { return nil }) }() // Read reports it, after a close message that came before
	go func() { _ = w.Transmit() }()                           // so it does if this fails, or else ping
	go w.ping(socket)
	return w, nil
}

func explainHandshake(response *http.Response, err error) error {
	if response == nil || response.StatusCode != http.StatusForbidden {
		return err
	}
	reason, _ := io.ReadAll(response.Body) // it is in memory
	return &CloseError{Code: CodeDenied, Reason: "the WebSocket was refused: " + strings.TrimSpace(string(reason))}
}

type webSocketConnection struct {
	*websock.Conn
	// smoothed is the round-trip time.
	smoothed atomic.Int64
}

// ping measures the round trip, and ends a connection that stays silent.
func (w *webSocketConnection) ping(socket *websocket.Conn) {
	for again := true; again; again = wait.Sleep(w.Context(), pingEvery) {
		ctx, cancel := context.WithTimeout(w.Context(), websock.Timeout)
		began, heard := time.Now(), w.Received()
		err := socket.Ping(ctx)
		if err == nil {
			took := int64(time.Since(began))
			if old := w.smoothed.Load(); old != 0 {
				took = (3*old + took) / 4
			}
			w.smoothed.Store(took)
		} else if <-ctx.Done(); w.Received() == heard {
			w.Close(ErrSilent)
		}
		cancel()
	}
}

// Read ends the connection once the stream is read to its end.
func (w *webSocketConnection) Read(p []byte) (int, error) {
	n, err := w.Conn.Read(p)
	if errors.Is(err, net.ErrClosed) {
		w.Close(err)
	}
	return n, err
}

var errHungUp = errors.New("the client has ended the connection")

func (w *webSocketConnection) close(_ protocol.Code, reason string) {
	if reason == "" {
		w.Close(errHungUp)
	} else {
		w.Close(fmt.Errorf("%w: %s", errHungUp, reason))
	}
}

func (w *webSocketConnection) roundTrip() time.Duration { return time.Duration(w.smoothed.Load()) }
func (*webSocketConnection) openStream() error          { return nil }
func (*webSocketConnection) acknowledge()               {}
