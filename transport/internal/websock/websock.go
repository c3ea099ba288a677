// Package websock carries the protocol's stream and datagrams over one WebSocket, for the server and the client.
//
// TCP has one order for both, so neither direction may stop for one of them: a reader takes every
// message as it comes, and a writer drops the datagrams that have grown old while it was blocked.
package websock

import (
	"context"
	"fmt"
	"net"
	"sync/atomic"

	"github.com/coder/websocket"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// A message's first byte says what the rest is.
const (
	StreamMessage   = 0
	DatagramMessage = 1
)

// MaxMessage is the largest that is read, with its first byte.
const MaxMessage = 64 << 10

// Options configure a Conn. They are a plain value.
type Options struct {
	// Window is how much of the stream may wait to be read, until SetWindow. Beyond it, nothing more is received.
	Window  int
	Traffic *protocol.Traffic
}

// Conn is a WebSocket. Any goroutine may use it, but only one at a time may read the stream, and one write it.
type Conn struct {
	socket *websocket.Conn
	// raw is what socket runs on. Closing it never blocks, and ends all that is blocked on it.
	raw     net.Conn
	traffic *protocol.Traffic
	ctx     context.Context //nolint:containedctx // it is the connection's own lifetime
	cancel  context.CancelCauseFunc

	received atomic.Uint64
	in       incoming
	out      outgoing
}

// New takes socket over. The caller must run Receive and Transmit, and call Close.
func New(socket *websocket.Conn, raw net.Conn, options Options) *Conn {
	socket.SetReadLimit(MaxMessage)
	c := &Conn{socket: socket, raw: raw, traffic: options.Traffic}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.in.window, c.in.datagrams = options.Window, make(chan []byte, maxReceived)
	c.in.arrived, c.in.room, c.out.wake, c.out.room = newSignal(), newSignal(), newSignal(), newSignal()
	return c
}

// Context ends with the connection, and its cause is the one given to Close.
func (c *Conn) Context() context.Context { return c.ctx }

// Received counts the messages that have come.
func (c *Conn) Received() uint64 { return c.received.Load() }

// Close drops the connection at once. Only the first cause counts.
func (c *Conn) Close(cause error) {
	c.cancel(cause)
	_ = c.raw.Close() // it may be closed already
}

// lost makes a socket's error a net.ErrClosed, and hides an io.EOF, which would mean the end of only the stream.
func lost(err error) error { return fmt.Errorf("%w: %s", net.ErrClosed, err.Error()) }

// signal wakes one goroutine, now or when it next waits.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (c *Conn) await(s signal) error {
	select {
	case <-s:
		return nil
	case <-c.ctx.Done():
		return context.Cause(c.ctx)
	}
}
