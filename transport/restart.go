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
	// descriptions has the hash of each space's that the client has had on this connection.
	descriptions map[string]string
}

// Restart implements session.Peer.
func (c *connection) Restart(ctx context.Context, welcome *protocol.Welcome) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	_, hash := welcome.World.Encoded()
	answered := make(chan struct{})
	c.mu.Lock()
	known := c.descriptions[welcome.Space]
	if known != "" && known != hash {
		c.mu.Unlock()
		// The inputs that are under way would be decoded as different inputs.
		return protocol.Refuse(protocol.CodeUnavailable, "the game has changed: connect again")
	}
	c.era.Add(1)
	c.answered, c.descriptions[welcome.Space] = answered, hash
	c.sendWelcome(welcome, known)
	c.mu.Unlock()
	select {
	case <-answered:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.carrier.Context().Done():
		return fmt.Errorf("the connection has ended: %w", context.Cause(c.carrier.Context()))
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
