package protocol

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"
)

const (
	// QueueCapability is listed by a client that waits when the server is full. Any other is refused.
	QueueCapability = "queue"
	// QueueEvery is the longest time between two queue messages.
	QueueEvery = 2 * time.Second
)

// Can reports whether the client has listed a capability.
func (h *Hello) Can(capability string) bool { return slices.Contains(h.Capabilities, capability) }

// Queued is the message that tells a client its place in the queue. It is a plain value.
type Queued struct {
	// Place is 1 for the next to get in, and Length counts all who wait.
	Place  int `json:"place"`
	Length int `json:"length"`
}

// Message returns it as it is sent.
func (q Queued) Message() []byte { return jsonMessage(QueueMessage, q) }

// ReadQueued decodes such a message, after its first byte.
func ReadQueued(body []byte) (q Queued, err error) {
	if err := json.Unmarshal(body, &q); err != nil {
		return q, fmt.Errorf("reading the place in the queue: %w", err)
	}
	return q, nil
}
