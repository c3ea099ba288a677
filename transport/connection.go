package transport

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/session"
)

// connection is one client. It implements session.Peer. This file is its start and its end,
// login.go its welcome, receive.go the way in, and send.go the way out.
type connection struct {
	server    *server
	datagrams datagrams
	out       sendQueue
	restarts
	window
	inputs inputCounter
	transferState
	// mayRest is set for a client with protocol.RestCapability.
	mayRest bool

	carrier carrier
	binding session.Binding
	// cleanups run, last first, once the connection is gone.
	cleanups []func()
	// loginTimer is set if the client may wait in the queue.
	loginTimer atomic.Pointer[time.Timer]
	// welcomed is set once the login's messages are on the stream.
	welcomed, closing atomic.Bool
	// awaitedEnd is where in the sendQueue's queue the last welcome or state message ends.
	awaitedEnd atomic.Uint64
	refusals   refusalLimit
	// told, sentAtBeat, wasQuiet and confirmed belong to the server's roster.
	told       *[]byte
	sentAtBeat uint32
	wasQuiet   bool
	confirmed  uint64
}

// serveRaw logs a raw QUIC client in.
func (s *server) serveRaw(conn *quic.Conn) {
	c := &connection{server: s, carrier: rawQUIC{conn}, datagrams: conn}
	c.serve(func(login context.Context) (stream, error) {
		opened, err := conn.AcceptStream(login)
		if err == nil {
			err = checkDatagrams(conn)
		}
		if err != nil {
			return nil, err
		}
		c.out.direct, c.out.stream = opened, opened
		return opened, nil
	})
}

// serve logs the client in on the stream that open returns, unless it is over a limit.
func (c *connection) serve(open func(login context.Context) (stream, error)) {
	s := c.server
	c.untilGone(s.ctx, func() { c.Close(errShutdown) })
	leave, refusal := s.gate.Enter(c.carrier.RemoteAddr())
	if refusal != nil {
		c.end(c.overLimit(refusal.Limit, "%s", refusal.Reason))
		return
	}
	c.cleanups = append(c.cleanups, leave)
	login, cancel := context.WithTimeout(c.carrier.Context(), s.options.Limits.LoginTimeout)
	defer cancel()
	opened, err := open(login)
	if err == nil {
		err = c.play(login, opened)
	}
	if err != nil {
		c.end(err)
	}
}

// untilGone calls do if ctx ends before the connection does.
func (c *connection) untilGone(ctx context.Context, do func()) {
	stop := context.AfterFunc(ctx, do)
	c.cleanups = append(c.cleanups, func() { stop() })
}

// oversized is more than any QUIC packet of the server holds.
var oversized = make([]byte, 2*protocol.MaxDatagram)

// checkDatagrams refuses a client that would silently miss every large snapshot.
func checkDatagrams(conn *quic.Conn) error {
	if !conn.ConnectionState().SupportsDatagrams.Remote {
		return errors.New("the client must enable QUIC datagrams")
	}
	// quic-go tells the limit only by refusing what is over it.
	if limit, ok := errors.AsType[*quic.DatagramTooLargeError](conn.SendDatagram(oversized)); ok && limit.MaxDatagramPayloadSize < protocol.MaxDatagram {
		return fmt.Errorf("the client takes datagrams of only %d bytes: set its max_datagram_frame_size to %d or more",
			limit.MaxDatagramPayloadSize, protocol.MinDatagramFrame)
	}
	return nil
}

var errShutdown = protocol.Refuse(protocol.CodeShutdown, "the server is shutting down")

// play logs the client in before login ends, and starts its readers. If it fails, the caller must end the connection.
//
// A login grows its goroutine's stack, which would never shrink back, so the readers get new ones.
func (c *connection) play(login context.Context, opened stream) error {
	in := &inbox{connection: c, stream: bufio.NewReaderSize(opened, 64), meter: c.server.newMeter()}
	deadline, _ := login.Deadline()
	_ = opened.SetReadDeadline(deadline) // it cannot fail
	message, err := in.next(protocol.MaxHello)
	if err != nil {
		return err
	}
	_ = opened.SetReadDeadline(time.Time{})
	hello, refusal := protocol.ReadHello(message)
	if refusal != nil {
		return refusal
	}
	if c.server.options.OnlyLocalGuests && hello.Token == "" && hello.Resume == "" && hello.Ticket == "" && !c.isLocal() {
		return protocol.Refuse(protocol.CodeDenied, "guests may play only from the server's own machine, and through no proxy: log in with a token")
	}
	c.mayRest = hello.Can(protocol.RestCapability)
	if hello.Can(protocol.QueueCapability) {
		var release func()
		login, release = c.allowQueue(deadline)
		defer release()
	}
	binding, err := c.server.options.Login.Admit(login, hello, c, func(welcome *protocol.Welcome) error {
		return c.greet(welcome, &hello)
	})
	if err != nil {
		return err
	}
	c.binding = binding
	c.carrier.admitted()
	c.server.roster.add(c)
	c.server.tasks.Go(c.readDatagrams)
	c.server.tasks.Go(func() { c.leave(in.read()) })
	return nil
}

// leave ends a connection whose stream has ended for the reason err.
func (c *connection) leave(err error) {
	if errors.Is(err, errLogout) {
		err = c.logout()
	}
	c.server.roster.remove(c)
	c.binding.Drop()
	c.end(err)
}

// logoutTimeout bounds the wait for a character to be saved.
const logoutTimeout = 10 * time.Second

func (c *connection) logout() error {
	ctx, cancel := context.WithTimeout(c.carrier.Context(), logoutTimeout)
	defer cancel()
	if c.binding.Logout(ctx) != nil {
		return protocol.Refuse(protocol.CodeUnavailable, "logged out, but the store has yet to take the character")
	}
	return protocol.Refuse(protocol.CodeLoggedOut, "logged out")
}

// end closes the connection for the reason err, waits until it is gone, and cleans up.
func (c *connection) end(err error) {
	if c.carrier.hungUp(err) {
		err = fmt.Errorf("%w: %w", net.ErrClosed, err)
	}
	if c.binding == nil || c.proven.Load() == 0 && c.isDownloading() {
		c.server.loginFailed(c.carrier.RemoteAddr(), err)
	}
	if why := c.server.refusalFor(err); why != nil {
		c.Close(why)
	}
	<-c.carrier.Context().Done()
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup()
	}
}

// refusalFor returns what to tell a client whose connection ends for the reason err, or nil if it is gone.
func (s *server) refusalFor(err error) *protocol.Refusal {
	refusal, refused := errors.AsType[*protocol.Refusal](err)
	switch {
	case refused:
		return refusal
	case errors.Is(err, net.ErrClosed):
		// A stream fails a moment before its connection counts as closed, and a client that hangs up
		// has broken no rule.
		return nil
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return protocol.Refuse(protocol.CodeTooSlow, "the login took more than %s", s.options.Limits.LoginTimeout)
	case errors.Is(err, io.EOF):
		return protocol.Refuse(protocol.CodeProtocol, "the stream must stay open")
	}
	return protocol.Refuse(protocol.CodeProtocol, "%v", err)
}

// overLimit closes the connection of a client that is over the named limit, and returns why.
func (c *connection) overLimit(limit, format string, args ...any) error {
	why := protocol.Refuse(protocol.CodeLimit, format, args...)
	c.close(why, limit)
	return why
}

// Close implements session.Peer. Only the first reason counts.
func (c *connection) Close(why *protocol.Refusal) { c.close(why, why.Code.String()) }

const (
	// maxReason keeps the reason for a close within one packet.
	maxReason = 500
	// farewell is how long a client has to read a close message, and longFarewell how long while it
	// is still working through what came before that.
	farewell, longFarewell = time.Second, 8 * time.Second
)

func (c *connection) close(why *protocol.Refusal, countAs string) {
	if c.closing.Swap(true) || c.carrier.Context().Err() != nil {
		return
	}
	if why.Code != protocol.CodeLoggedOut && why.Code != protocol.CodeShutdown && why.Code != protocol.CodeMoved {
		c.server.options.Refused(countAs)
	}
	go func() {
		c.closeInputs()
		c.server.options.Log.Debug("closing a connection", "client", c.carrier.RemoteAddr(), "code", why.Code, "reason", why.Reason)
		brief := &protocol.Refusal{Code: why.Code, Reason: strings.ToValidUTF8(why.Reason[:min(len(why.Reason), maxReason)], "")}
		c.carrier.dismiss(c, brief)
	}()
}

// dismiss sends a client that has broken no rule a close message first, on the stream behind its notices.
// QUIC's own close discards those, and is not repeated if it is lost.
func (q rawQUIC) dismiss(c *connection, why *protocol.Refusal) {
	orderly := slices.Contains([]protocol.Code{
		protocol.CodeMoved, protocol.CodeShutdown, protocol.CodeUnavailable, protocol.CodeLoggedOut, protocol.CodeKicked, protocol.CodeBanned,
	}, why.Code)
	if orderly && c.welcomed.Load() {
		if c.announce(why.Message()); c.hangsUp() {
			return
		}
	}
	_ = q.CloseWithError(quic.ApplicationErrorCode(why.Code), why.Reason) // it cannot fail
}

// hangsUp waits for a client to act on a close message, and reports whether it has.
func (c *connection) hangsUp() bool {
	for range longFarewell / farewell {
		heard := c.carrier.Received()
		_, waiting := c.out.progress()
		select {
		case <-c.carrier.Context().Done():
			return true
		case <-time.After(farewell):
		}
		// QUIC may still be at work on what it has taken.
		awaited := c.welcomed.Load() && c.carrier.Received() != heard
		if waiting == 0 && !awaited {
			break
		}
	}
	return false
}
