package transport

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/worldmesh/worldmesh/internal/protocol"
)

// restarts matches a client's answers with the welcomes that followed its first.
type restarts struct {
	// era counts those welcomes. It changes only under mu.
	era atomic.Uint32
	// answers belongs to the stream's reader.
	answers uint32

	mu sync.Mutex
	// answered is closed when the newest welcome has its answer.
	answered chan struct{}
}

// Restart implements session.Peer.
func (c *connection) Restart(ctx context.Context, welcome *protocol.Welcome) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if _, hash := welcome.World.Encoded(); hash != c.description {
		// The inputs that are under way would be decoded as different inputs.
		return protocol.Refuse(protocol.CodeUnavailable, "the game has changed: connect again")
	}
	answered := make(chan struct{})
	c.mu.Lock()
	c.era.Add(1)
	c.answered = answered
	c.sendWelcome(welcome, c.description)
	c.mu.Unlock()
	select {
	case <-answered:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.quic.Context().Done():
		return fmt.Errorf("the connection has ended: %w", context.Cause(c.quic.Context()))
	}
}

// restarting reports whether the client owes an answer.
func (r *restarts) restarting() bool { return r.answers != r.era.Load() }

// answer takes a ready message.
func (r *restarts) answer() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.restarting() {
		return errors.New("a ready message answers no welcome")
	}
	if r.answers++; !r.restarting() {
		close(r.answered)
	}
	return nil
}
