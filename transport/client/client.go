package client

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// Client is a player's presence in a world, through any number of connections. Any goroutine may
// use it, but a handler must use the replica that it has and call no method of the client.
type Client struct {
	options Options
	dial    dialFunc
	// life ends with the client, and its cause is Err. keeper is the goroutine of keep.
	life   context.Context //nolint:containedctx // it is the client's own lifetime
	end    context.CancelCauseFunc
	keeper sync.WaitGroup
	// spent is a resume token that the server has refused. It belongs to the keeper.
	spent string

	mu      sync.Mutex
	replica *Replica
	pacer   pacer
	// link is the newest connection. It has ended if offline is set.
	link             *link
	offline, leaving bool
}

// Do calls fn with the replica, which does not change meanwhile, and then sends what fn queued.
// While the client is reconnecting, the replica stands still, and reliable inputs wait for the next
// connection.
func (c *Client) Do(fn func(r *Replica)) {
	if waiting := c.apply(fn); waiting != nil {
		waiting.wakeWriter()
	}
}

// apply calls fn with the lock held, and returns the link if that has something to send.
func (c *Client) apply(fn func(r *Replica)) *link {
	c.mu.Lock()
	defer c.mu.Unlock()
	fn(c.replica)
	l := c.link
	c.replica.flush(time.Now(), l.queueDatagram, l.queueMessage)
	if c.offline {
		l.datagrams, l.frames = nil, nil
	}
	if len(l.datagrams)+len(l.frames) == 0 {
		return nil
	}
	return l
}

// Send is Replica.Send. It does not block. Between two connections it returns ErrReconnecting.
func (c *Client) Send(input string, value any) (err error) {
	c.Do(func(r *Replica) {
		if err = c.unusable(); err == nil {
			err = r.Send(input, value)
		}
	})
	return err
}

// unusable returns why nothing can be sent, or nil. The lock must be held.
func (c *Client) unusable() error {
	if err := c.Err(); err != nil || !c.offline {
		return err
	}
	return ErrReconnecting
}

// Connected reports whether the client has a connection: it has not ended, and is not reconnecting.
func (c *Client) Connected() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.unusable() == nil
}

// ResumeToken returns the token that gets this session back, once. It changes with every
// reconnection and restart. Keep it secret.
func (c *Client) ResumeToken() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.replica.welcome.ResumeToken
}

// RoundTrip returns the smoothed round-trip time of the connection.
func (c *Client) RoundTrip() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.link.conn.roundTrip()
}

// Done is closed when the client has ended for good.
func (c *Client) Done() <-chan struct{} { return c.life.Done() }

// Err returns why the client has ended, or nil. If the server ended it, that wraps a *CloseError.
func (c *Client) Err() error { return context.Cause(c.life) }

// Logout takes the avatar out of the world, waits until the server has saved it, and closes.
// Between two connections it only closes, and returns ErrReconnecting.
func (c *Client) Logout(ctx context.Context) (err error) {
	defer c.Close()
	var period time.Duration
	c.Do(func(r *Replica) {
		err, period, c.leaving = c.unusable(), r.Period(), true
		c.link.queueMessage([]byte{protocol.LogoutMessage})
	})
	// The server repeats a close that was lost only in answer to a packet.
	for nudge := time.Tick(period); err == nil; {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-nudge:
			c.Do(func(*Replica) { c.link.queueMessage(nil) })
		case <-c.Done():
			err = c.Err()
		}
	}
	if hasCode(err, CodeLoggedOut) {
		return nil
	}
	return err
}

// Close drops the connection. The avatar stays in the world for the server's grace period.
// No handler runs after it has returned.
func (c *Client) Close() {
	c.end(errors.New("the client has closed"))
	c.keeper.Wait()
}
