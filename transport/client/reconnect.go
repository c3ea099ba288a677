package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

const (
	defaultReconnectFor = 2 * time.Minute
	// The wait between attempts doubles from firstBackOff to lastBackOff, less up to half at random.
	// A cluster refuses logins while it recovers, so the last is what that can add to an outage.
	firstBackOff, lastBackOff = 50 * time.Millisecond, time.Second
	// loginTimeout is for a node that has shaken hands and then died. A living one says no in time.
	// It starts again with every byte, since a welcome can be large.
	loginTimeout = 15 * time.Second
	// shortLived is how soon after its login a connection must end to count as a failed attempt.
	shortLived = time.Second
)

// backOff waits before another attempt, and reports whether ctx has lasted.
func backOff(ctx context.Context, failures int) bool {
	limit := min(firstBackOff<<min(failures-1, 16), lastBackOff)
	select {
	case <-time.After(limit - rand.N(limit/2)):
		return true
	case <-ctx.Done():
		return false
	}
}

// keep sees the client from one link to the next, until it ends.
func (c *Client) keep(l *link) {
	for failures := 0; ; {
		started := time.Now()
		next, err := c.watch(l)
		l.hangUp()
		l.tasks.Wait()
		if successor := l.successor(); successor != nil {
			l, failures = successor, 0
			continue
		}
		if failures++; time.Since(started) > shortLived {
			failures = 0
		}
		if c.disconnected(err) {
			if next == nil {
				next, err = c.reconnect(err, failures)
			}
		} else if next != nil {
			next.hangUp()
			next = nil
		}
		if next == nil {
			c.Do(func(r *Replica) { r.abandonReliable(err) })
			c.end(err)
			return
		}
		l = next
		c.reconnected(l)
	}
}

// disconnected notes that the link has ended, and reports whether another is wanted.
func (c *Client) disconnected(why error) (again bool) {
	c.Do(func(r *Replica) {
		c.pacer.stop()
		c.offline = true
		again = c.Err() == nil && !c.leaving && !c.options.NoReconnect && c.mayRetry(why)
		r.endReliable()
		// They were sent reliably, and no snapshot will come to release them.
		r.release(len(r.notices.held))
		if !again {
			r.abandonReliable(why)
			c.end(why)
		} else if r.handlers.Disconnect != nil {
			r.handlers.Disconnect(why)
		}
	})
	return again
}

func (c *Client) reconnected(l *link) {
	c.Do(func(r *Replica) {
		c.link, c.offline = l, false
		last := r.welcome
		r.era = 0
		r.reset(l.welcome)
		r.reliable.closed, r.outbox.messages = false, nil
		if r.stats.Reconnects++; r.handlers.Reconnect != nil {
			r.handlers.Reconnect(r)
		}
		r.changeSpace(last)
	})
	l.start()
}

// reconnect tries until it has a link, is refused for good, or its time is up.
func (c *Client) reconnect(lost error, failures int) (*link, error) {
	limit := cmp.Or(c.options.ReconnectFor, defaultReconnectFor)
	ctx, cancel := context.WithTimeout(c.life, limit)
	defer cancel()
	if hasCode(lost, CodeLimit) {
		failures = 16 // the longest wait
	} else if hasCode(lost, CodeMoved) {
		failures = max(failures-1, 0)
	}
	route, last := c.route(true), lost
	for ; ctx.Err() == nil && (failures == 0 || backOff(ctx, failures)); failures++ {
		l, err := c.reach(ctx, route)
		if err == nil {
			if err = c.resume(ctx, l); err == nil {
				return l, nil
			}
			route.demote(l.address)
		}
		if c.isFinal(err) {
			return nil, err
		}
		if ctx.Err() == nil {
			last = err
		}
	}
	return nil, fmt.Errorf("gave up reconnecting after %s: %w", limit, last)
}

// resume logs a link in to the client's session, or to a new one once that is known to have ended.
func (c *Client) resume(ctx context.Context, l *link) (err error) {
	ctx, cancel := context.WithTimeout(ctx, loginTimeout)
	defer cancel()
	c.mu.Lock()
	l.welcome, l.patience = c.replica.welcome, loginTimeout
	c.mu.Unlock()
	hello := protocol.Hello{Resume: l.welcome.ResumeToken}
	if hello.Resume == c.spent && c.options.hasCredentials() {
		if hello, err = c.options.freshCredentials(ctx); err != nil {
			l.hangUp()
			return err
		}
	}
	if err = l.login(c.life, hello); hasCode(err, CodeSessionEnded) && hello.Resume != "" {
		c.spent = hello.Resume
	}
	return err
}

// mayRetry reports whether a connection that has ended for this reason is worth another.
func (c *Client) mayRetry(why error) bool {
	_, refused := errors.AsType[*CloseError](why)
	return !c.isFinal(why) && (refused || isNetworkFailure(why))
}

// isFinal reports whether no further attempt can succeed, or is welcome.
func (c *Client) isFinal(err error) bool {
	closed, refused := errors.AsType[*CloseError](err)
	if refused && closed.Code == CodeSessionEnded {
		return !c.options.hasCredentials()
	}
	return refused && !closed.Retry() || isDialerClosed(err)
}
