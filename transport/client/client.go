// Package client connects to a world, and keeps a replica of what the player sees.
//
// [Dial] logs in. From then on the [Replica] follows the server by itself: read it and send inputs
// inside [Client.Do], or from [Handlers], whose Tick paces per-tick inputs. Fields and inputs go by name, as the server describes
// them at login, so one client works with any game.
//
// To draw smoothly, place other entities with [Entity.At] at [Replica.ScreenTick], and the avatar
// with [Replica.Predict] and [Replica.Smoothed].
//
// If the connection is lost, dial again with the [Client.ResumeToken] to get the same avatar back.
package client

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/quic-go/quic-go"

	"github.com/worldmesh/worldmesh/internal/wire"
)

// Client is a connection to a world. Any goroutine may use it, but a handler must use the replica
// that it has and call no method of the client.
type Client struct {
	conn   *quic.Conn
	stream *quic.Stream
	// outgoing decouples the caller from QUIC, which blocks a sender when the path is full.
	outgoing chan []byte
	tasks    sync.WaitGroup

	mu      sync.Mutex
	replica *Replica
	pacer   pacer
	// frames are waiting for the stream, and wake tells the writer so.
	frames []byte
	wake   chan struct{}
}

const (
	// outgoingQueue is short, since a late input is worth less than the next, which repeats it.
	outgoingQueue = 16
	// maxUnsent bounds the reliable inputs that the server has not made room for.
	maxUnsent = 1 << 20
)

func (c *Client) start(messages *bufio.Reader) {
	c.outgoing, c.wake = make(chan []byte, outgoingQueue), make(chan struct{}, 1)
	c.tasks.Go(c.write)
	c.tasks.Go(func() {
		c.read(func() ([]byte, error) { return c.conn.ReceiveDatagram(context.Background()) },
			c.receiveDatagram)
	})
	c.tasks.Go(func() {
		c.read(func() ([]byte, error) { return wire.ReadFrame(messages, wire.MaxServerMessage) }, c.replica.ReceiveMessage)
	})
}

func (c *Client) receiveDatagram(datagram []byte) error {
	now := time.Now()
	err := c.replica.ReceiveDatagram(datagram, now)
	if err == nil && c.replica.handlers.Tick != nil && c.replica.Self() != nil {
		c.tickOnSnapshot(now)
	}
	return err
}

// Do calls fn with the replica, which does not change meanwhile, and then sends what fn queued.
func (c *Client) Do(fn func(r *Replica)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn(c.replica)
	c.replica.Flush(time.Now(), c.queueDatagram, c.queueMessage)
}

// Send is Replica.Send. It does not block.
func (c *Client) Send(input string, value any) (err error) {
	c.Do(func(r *Replica) { err = r.Send(input, value) })
	return errors.Join(err, c.Err())
}

// ResumeToken returns the token that gets this session back, once. Keep it secret.
func (c *Client) ResumeToken() string { return c.replica.welcome.ResumeToken }

// RoundTrip returns the smoothed round-trip time of the connection.
func (c *Client) RoundTrip() time.Duration { return c.conn.ConnectionStats().SmoothedRTT }

// Done is closed when the connection has ended.
func (c *Client) Done() <-chan struct{} { return c.conn.Context().Done() }

// Err returns why the connection has ended, or nil. If the server ended it, that is a *Closed.
func (c *Client) Err() error { return explain(context.Cause(c.conn.Context())) }

// Logout takes the avatar out of the world, waits until the server has saved it, and closes.
func (c *Client) Logout(ctx context.Context) error {
	defer c.Close()
	c.Do(func(*Replica) { c.queueMessage([]byte{wire.LogoutMessage}) })
	// The server repeats a close that was lost only in answer to a packet.
	nudge := time.NewTicker(c.replica.Period())
	defer nudge.Stop()
	for c.Err() == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-nudge.C:
			c.Do(func(*Replica) { c.queueMessage(nil) })
		case <-c.Done():
		}
	}
	if closed, ok := errors.AsType[*Closed](c.Err()); ok && closed.Code == CodeLoggedOut {
		return nil
	}
	return c.Err()
}

// Close drops the connection. The avatar stays in the world for the server's grace period.
// No handler runs after it has returned.
func (c *Client) Close() {
	c.fail(errors.New("the client has closed"))
	c.tasks.Wait()
	c.Do(func(*Replica) { c.pacer.stop() })
}

func (c *Client) fail(err error) {
	_ = c.conn.CloseWithError(quic.ApplicationErrorCode(wire.CodeProtocol), err.Error()) // it cannot fail
}

func (c *Client) read(next func() ([]byte, error), apply func([]byte) error) {
	for {
		data, err := next()
		if err == nil {
			c.Do(func(*Replica) { err = apply(data) })
		}
		if err != nil {
			c.fail(err)
			return
		}
	}
}

func (c *Client) queueDatagram(datagram []byte) {
	select {
	case c.outgoing <- bytes.Clone(datagram):
	default:
	}
}

func (c *Client) queueMessage(message []byte) {
	if len(c.frames) > maxUnsent {
		go c.fail(errors.New("reliable inputs are being sent faster than the server takes them"))
		return
	}
	c.frames = wire.AppendFrame(c.frames, message)
	select {
	case c.wake <- struct{}{}:
	default:
	}
}

// streamChunk is well within the server's receive window.
const streamChunk = 4 << 10

// write sends until the connection ends, which the readers notice too.
func (c *Client) write() {
	nothing, none := []byte{0}, func(int) int { return 0 }
	var retry <-chan time.Time
	for {
		select {
		case datagram := <-c.outgoing:
			_ = c.conn.SendDatagram(datagram)
			// quic-go adds an ACK that is not yet due only if a stream wants to send. This makes one
			// want to, and lets it send nothing, which saves both ends a packet on every tick.
			_, _ = c.stream.WriteWithLimit(nothing, none)
			continue
		case <-c.wake:
		case <-retry:
		case <-c.Done():
			return
		}
		if retry = nil; !c.writeFrames() {
			retry = time.After(c.replica.Period())
		}
	}
}

// writeFrames reports whether the stream had room for all that was waiting.
func (c *Client) writeFrames() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.frames) > 0 {
		n := min(len(c.frames), streamChunk)
		if c.stream.TryWriteAll(c.frames[:n]) != nil {
			return false
		}
		c.frames = c.frames[n:]
	}
	return true
}
