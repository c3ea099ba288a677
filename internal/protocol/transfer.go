package protocol

import (
	"encoding/json"
	"fmt"
	"time"
)

const (
	// TransferCapability is listed by a client that can continue its connection on another node.
	TransferCapability = "transfer"
	// TransferTimeout is how long a ticket is good for, and so how long a client keeps the connection that presents it.
	TransferTimeout = 15 * time.Second
)

// Transfer is the message that asks a client to connect to its avatar's node. It is a plain value.
type Transfer struct {
	To Endpoint `json:"to"`
	// Ticket is the secret for the hello there. It works once.
	Ticket string `json:"ticket"`
}

// Message returns it as it is sent.
func (t *Transfer) Message() []byte { return jsonMessage(TransferMessage, t) }

// ReadTransfer decodes such a message, after its first byte.
func ReadTransfer(body []byte) (t Transfer, err error) {
	if err := json.Unmarshal(body, &t); err != nil {
		return t, fmt.Errorf("reading a transfer: %w", err)
	}
	return t, nil
}

// SwitchMessage returns the last message of a connection that another continues. ReadTaken decodes it.
func (t Taken) SwitchMessage() []byte {
	t.Final = true
	return append([]byte{SwitchMessage}, t.Message()[1:]...)
}
