package transport

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/wire"
)

// connection is one client. It implements door.Peer. This file is the way in; send.go the way out.
type connection struct {
	server *Server
	quic   *quic.Conn
	stream *quic.Stream
	line   *door.Line
	// writing is held only across calls that do not block.
	writing sync.Mutex
	closing atomic.Bool
	window
}

func newConnection(s *Server, accepted *quic.Conn) *connection {
	c := &connection{server: s, quic: accepted}
	c.sent.Store(wire.FirstSeq - 1)
	c.proven.Store(wire.FirstSeq - 1)
	return c
}

// serve sees the client through from its hello to its end.
func (c *connection) serve() {
	defer context.AfterFunc(c.server.ctx, func() {
		c.Close(wire.Refuse(wire.CodeShutdown, "the server is shutting down"))
	})()
	stay, messages, err := c.login()
	if err == nil {
		c.line = stay.Line()
		c.server.tasks.Go(c.readDatagrams)
		if err = c.readMessages(messages); err == nil {
			err = c.logout(stay)
		}
		stay.Drop()
	}
	// A stream fails a moment before its connection counts as closed, and hanging up is no offence.
	if !errors.Is(err, net.ErrClosed) {
		c.Close(refusalFor(err))
	}
	<-c.quic.Context().Done()
}

func refusalFor(err error) *wire.Refusal {
	if refusal, ok := errors.AsType[*wire.Refusal](err); ok {
		return refusal
	}
	switch {
	case errors.Is(err, context.DeadlineExceeded), errors.Is(err, os.ErrDeadlineExceeded):
		return wire.Refuse(wire.CodeTooSlow, "the login took more than %s", loginTimeout)
	case errors.Is(err, io.EOF):
		return wire.Refuse(wire.CodeProtocol, "the stream must stay open")
	}
	return wire.Refuse(wire.CodeProtocol, "%v", err)
}

func (c *connection) login() (door.Stay, *bufio.Reader, error) {
	deadline := time.Now().Add(loginTimeout)
	ctx, cancel := context.WithDeadline(c.quic.Context(), deadline)
	defer cancel()
	var err error
	if c.stream, err = c.quic.AcceptStream(ctx); err != nil {
		return nil, nil, err
	}
	if !c.quic.ConnectionState().SupportsDatagrams.Remote {
		return nil, nil, errors.New("the client must enable QUIC datagrams")
	}
	_ = c.stream.SetDeadline(deadline) // it cannot fail
	defer func() { _ = c.stream.SetDeadline(time.Time{}) }()
	messages := bufio.NewReaderSize(c.stream, 64)
	message, err := wire.ReadFrame(messages, wire.MaxClientMessage)
	if err != nil {
		return nil, nil, err
	}
	hello, refusal := wire.ReadHello(message)
	if refusal != nil {
		return nil, nil, refusal
	}
	stay, err := c.server.options.Lobby.Admit(ctx, hello, c, func(welcome []byte) error {
		c.server.options.Traffic.MessageBytes.Add(uint64(len(welcome)))
		_, err := c.stream.Write(wire.AppendFrame(nil, welcome))
		return err
	})
	return stay, messages, err
}

// readMessages returns nil when the client logs out.
func (c *connection) readMessages(messages *bufio.Reader) error {
	for {
		message, err := wire.ReadFrame(messages, wire.MaxClientMessage)
		if err != nil {
			return err
		}
		switch message[0] {
		case wire.LogoutMessage:
			return nil
		case wire.InputMessage:
			c.server.options.Traffic.RequestBytes.Add(uint64(len(message)))
			if err := c.request(message[1:]); err != nil {
				return err
			}
		default:
			return errors.New("a message is of an unknown type")
		}
	}
}

// requestRetry is how often a reliable input is offered again while the player's queue is full.
// Meanwhile the stream is not read, so flow control holds the client back and nothing is lost.
const requestRetry = 10 * time.Millisecond

func (c *connection) request(body []byte) error {
	seen, item, err := wire.ReadInputMessage(body)
	if err != nil {
		return err
	}
	for {
		if err := c.line.ReceiveRequest(seen, item); !errors.Is(err, door.ErrQueueFull) {
			c.count(err, "")
			return nil
		}
		select {
		case <-time.After(requestRetry):
		case <-c.quic.Context().Done():
			return context.Cause(c.quic.Context())
		}
	}
}

func (c *connection) logout(stay door.Stay) error {
	ctx, cancel := context.WithTimeout(c.quic.Context(), loginTimeout)
	defer cancel()
	// An avatar that is leaving takes no more inputs, and these were sent before the logout.
	for c.line.HasRequests() && ctx.Err() == nil {
		time.Sleep(requestRetry)
	}
	if stay.Logout(ctx) != nil {
		return wire.Refuse(wire.CodeUnavailable, "logged out, but the store has yet to take the character")
	}
	return wire.Refuse(wire.CodeLoggedOut, "logged out")
}

func (c *connection) readDatagrams() {
	for {
		datagram, err := c.quic.ReceiveDatagram(context.Background())
		if err != nil {
			return
		}
		c.receive(datagram)
	}
}

func (c *connection) receive(datagram []byte) {
	traffic := c.server.options.Traffic
	switch {
	case len(datagram) > 0 && datagram[0] == wire.InputsDatagram:
		traffic.InputBytes.Add(uint64(len(datagram)))
		var inputs wire.Inputs
		if err := inputs.Read(datagram[1:]); err != nil {
			c.count(err, "")
		} else if c.prove(inputs.Ack) {
			c.count(c.line.ReceiveInputs(&inputs), "input_queue_full")
		} else {
			c.Close(wire.Refuse(wire.CodeProtocol, "the client acknowledged a snapshot that it did not receive"))
		}
	case len(datagram) > 0 && datagram[0] == wire.RelayDatagram:
		traffic.RelayBytes.Add(uint64(len(datagram)))
		c.count(c.line.ReceiveRelay(datagram[1:]), "relay_queue_full")
	default:
		c.count(door.ErrInvalid, "")
	}
}

// count notes a refused input. full is the reason to give if that was for lack of room.
func (c *connection) count(err error, full string) {
	switch {
	case err == nil:
	case errors.Is(err, door.ErrQueueFull):
		c.server.options.Refused(full)
	default:
		c.server.options.Refused("invalid_input")
		c.server.options.Log.Debug("refused an input", "client", c.quic.RemoteAddr(), "error", err)
	}
}

// maxReason keeps the reason for a close within one packet.
const maxReason = 500

// Close implements door.Peer. Only the first reason counts.
func (c *connection) Close(why *wire.Refusal) {
	if c.closing.Swap(true) || c.quic.Context().Err() != nil {
		return
	}
	if why.Code != wire.CodeLoggedOut && why.Code != wire.CodeShutdown {
		c.server.options.Refused(why.Code.String())
	}
	go func() {
		c.server.options.Log.Debug("closing a connection", "client", c.quic.RemoteAddr(), "code", why.Code, "reason", why.Reason)
		reason := strings.ToValidUTF8(why.Reason[:min(len(why.Reason), maxReason)], "")
		_ = c.quic.CloseWithError(quic.ApplicationErrorCode(why.Code), reason) // it cannot fail
	}()
}
