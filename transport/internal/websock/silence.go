package websock

import (
	"context"
	"errors"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/wait"
)

// quietAfter is how long a peer may say nothing before it is pinged. One that plays never is.
const quietAfter = 5 * time.Second

var errSilent = errors.New("the peer has gone silent")

// CloseWhenSilent ends the connection once the peer has sent no message and answered no ping for Timeout. TCP alone
// takes a quarter of an hour to give up on a peer that has lost its network, and never does while a proxy answers for it.
func (c *Conn) CloseWhenSilent() {
	heard := c.Received()
	time.AfterFunc(quietAfter, func() {
		if c.ctx.Err() == nil && (c.Received() != heard || c.answersPing() || c.Received() != heard) {
			c.CloseWhenSilent()
		} else {
			c.Close(lost(errSilent))
		}
	})
}

func (c *Conn) answersPing() bool {
	ctx, cancel := context.WithTimeout(c.ctx, Timeout-quietAfter)
	defer cancel()
	// A ping also fails if a slow download keeps it from the socket.
	for c.socket.Ping(ctx) != nil {
		if !wait.Sleep(ctx, time.Second) {
			return false
		}
	}
	return true
}
