package local

import (
	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/transport/client"
)

// Client is a replica that is fed by hand. One goroutine at a time may use it.
type Client struct {
	*client.Replica
	protocol.Feed
}

// NewClient returns the empty view that follows a welcome message.
func NewClient(welcome []byte, handlers client.Handlers) (c Client, err error) {
	decoded, err := protocol.ReadWelcome(welcome)
	if err == nil {
		c.Replica, c.Feed = protocol.Offline[client.Replica](decoded, handlers)
	}
	return c, err
}
