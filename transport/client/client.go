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
	tasks  sync.WaitGroup

	mu      sync.Mutex
	replica *Replica
	pacer   pacer
	outgoing
}

func (c *Client) start(messages *bufio.Reader) {
	c.wake = make(chan struct{}, 1)
	c.tasks.Go(c.write)
	c.tasks.Go(func() {
		c.read(func() ([]byte, error) { return c.conn.ReceiveDatagram(context.Background()) }, c.receiveDatagram)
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
	if c.apply(fn) {
		c.wakeWriter()
	}
}

// apply calls fn with the lock held, and reports whether there is something to send.
func (c *Client) apply(fn func(r *Replica)) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn(c.replica)
	c.replica.Flush(time.Now(), c.queueDatagram, c.queueMessage)
	return len(c.datagrams)+len(c.frames) > 0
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

// read sends its own answers, which spares waking the writer on every tick.
func (c *Client) read(next func() ([]byte, error), receive func([]byte) error) {
	for {
		data, err := next()
		if err == nil && c.apply(func(*Replica) { err = receive(data) }) && !c.trySend() {
			c.wakeWriter()
		}
		if err != nil {
			c.fail(err)
			return
		}
	}
}
