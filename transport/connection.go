package transport

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/wire"
)

// connection is one client. It implements door.Peer. This file is its login and its end,
// receive.go the way in, and send.go the way out.
type connection struct {
	server    *server
	datagrams datagrams
	out       outlet
	restarts
	window

	quic *quic.Conn
	// browser is nil for raw QUIC.
	browser *browser
	stay    door.Stay
	// welcomed is set once the login's messages are on the stream.
	welcomed, closing atomic.Bool
	// told and sentAtBeat belong to the server's roster.
	told       *[]byte
	sentAtBeat uint32
}

// datagrams and stream are what raw QUIC and WebTransport have in common.
type (
	datagrams interface {
		SendDatagram([]byte) error
		ReceiveDatagram(context.Context) ([]byte, error)
	}
	stream interface {
		io.ReadWriter
		SetReadDeadline(time.Time) error
	}
)

// serveRaw sees a client of raw QUIC through from its handshake to its end.
func (s *server) serveRaw(conn *quic.Conn) {
	c := &connection{server: s, quic: conn, datagrams: conn}
	defer context.AfterFunc(s.ctx, func() { c.Close(errShutdown) })()
	leave, refusal := s.gate.Enter(conn.RemoteAddr())
	if refusal != nil {
		c.end(c.overLimit(refusal.Limit, "%s", refusal.Reason))
		return
	}
	defer leave()
	login, cancel := context.WithTimeout(conn.Context(), s.options.Limits.LoginTimeout)
	defer cancel()
	opened, err := conn.AcceptStream(login)
	if err == nil && !conn.ConnectionState().SupportsDatagrams.Remote {
		err = errors.New("the client must enable QUIC datagrams")
	}
	if err == nil {
		c.out.direct, c.out.stream = opened, opened
		err = c.play(login, opened)
	}
	c.end(err)
}

var errShutdown = wire.Refuse(wire.CodeShutdown, "the server is shutting down")

// play logs the client in before login ends, serves it, and returns why that is over.
func (c *connection) play(login context.Context, opened stream) error {
	in := inbox{connection: c, stream: bufio.NewReaderSize(opened, 64), meter: c.server.newMeter()}
	deadline, _ := login.Deadline()
	_ = opened.SetReadDeadline(deadline) // it cannot fail
	message, err := in.next()
	if err != nil {
		return err
	}
	_ = opened.SetReadDeadline(time.Time{})
	hello, refusal := wire.ReadHello(message)
	if refusal != nil {
		return refusal
	}
	c.stay, err = c.server.options.Lobby.Admit(login, hello, c, func(welcome []byte) error {
		c.told = c.server.roster.nodes.Load()
		c.announce(welcome)
		c.announce(*c.told)
		c.welcomed.Store(true)
		return context.Cause(c.quic.Context())
	})
	if err != nil {
		return err
	}
	defer c.stay.Drop()
	c.server.roster.add(c)
	defer c.server.roster.remove(c)
	c.server.tasks.Go(c.readDatagrams)
	if err = in.read(); errors.Is(err, errLogout) {
		return c.logout()
	}
	return err
}

// logoutTimeout bounds the wait for a character to be saved.
const logoutTimeout = 10 * time.Second

func (c *connection) logout() error {
	ctx, cancel := context.WithTimeout(c.quic.Context(), logoutTimeout)
	defer cancel()
	if c.stay.Logout(ctx) != nil {
		return wire.Refuse(wire.CodeUnavailable, "logged out, but the store has yet to take the character")
	}
	return wire.Refuse(wire.CodeLoggedOut, "logged out")
}

// end closes the connection for the reason err, and waits until it is gone.
func (c *connection) end(err error) {
	refusal, refused := errors.AsType[*wire.Refusal](err)
	switch {
	case refused:
		c.Close(refusal)
	case errors.Is(err, net.ErrClosed), c.browser != nil && c.browser.hungUp(err):
		// A stream fails a moment before its connection counts as closed, and hanging up is no offence.
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		c.Close(wire.Refuse(wire.CodeTooSlow, "the login took more than %s", c.server.options.Limits.LoginTimeout))
	case errors.Is(err, io.EOF):
		c.Close(wire.Refuse(wire.CodeProtocol, "the stream must stay open"))
	default:
		c.Close(wire.Refuse(wire.CodeProtocol, "%v", err))
	}
	<-c.quic.Context().Done()
}

// overLimit closes the connection of a client that is over the named limit, and returns why.
func (c *connection) overLimit(limit, format string, args ...any) error {
	why := wire.Refuse(wire.CodeLimit, format, args...)
	c.close(why, limit)
	return why
}

// Close implements door.Peer. Only the first reason counts.
func (c *connection) Close(why *wire.Refusal) { c.close(why, why.Code.String()) }

const (
	// maxReason keeps the reason for a close within one packet.
	maxReason = 500
	// farewell is how long a client has to read a close message.
	farewell = time.Second
)

func (c *connection) close(why *wire.Refusal, countAs string) {
	if c.closing.Swap(true) || c.quic.Context().Err() != nil {
		return
	}
	if why.Code != wire.CodeLoggedOut && why.Code != wire.CodeShutdown && why.Code != wire.CodeMoved {
		c.server.options.Refused(countAs)
	}
	go func() {
		c.server.options.Log.Debug("closing a connection", "client", c.quic.RemoteAddr(), "code", why.Code, "reason", why.Reason)
		brief := &wire.Refusal{Code: why.Code, Reason: strings.ToValidUTF8(why.Reason[:min(len(why.Reason), maxReason)], "")}
		if c.browser != nil {
			c.dismissBrowser(brief)
		} else {
			c.dismissRaw(brief)
		}
	}()
}

// dismissRaw first tells a client that is to move so on the stream. QUIC's own close is not
// repeated if it is lost, and a node that has left cannot answer what the client goes on sending.
func (c *connection) dismissRaw(why *wire.Refusal) {
	if why.Code == wire.CodeMoved && c.welcomed.Load() {
		if c.announce(why.Message()); c.hangsUp() {
			return
		}
	}
	_ = c.quic.CloseWithError(quic.ApplicationErrorCode(why.Code), why.Reason) // it cannot fail
}

// hangsUp waits for a client to act on a close message, and reports whether it has.
func (c *connection) hangsUp() bool {
	select {
	case <-c.quic.Context().Done():
		return true
	case <-time.After(farewell):
		return false
	}
}
