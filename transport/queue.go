package transport

import (
	"context"
	"time"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// allowQueue returns the context of a login that may wait in the server's queue. It ends at the
// deadline, which each queue message puts off.
func (c *connection) allowQueue(deadline time.Time) (login context.Context, release func()) {
	login, cancel := context.WithCancelCause(c.carrier.Context())
	timer := time.AfterFunc(time.Until(deadline), func() { cancel(context.DeadlineExceeded) })
	c.loginTimer.Store(timer)
	return login, func() { timer.Stop(); cancel(nil) }
}

func (c *connection) sendQueued(message []byte) {
	if timer := c.loginTimer.Load(); timer != nil {
		timer.Reset(protocol.QueueEvery + c.server.options.Limits.LoginTimeout)
		c.announce(message)
	}
}
