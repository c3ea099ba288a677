package adminapi

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const (
	// PathCommands takes POST, with the name of one of the game's commands after it.
	PathCommands = "/v1/commands/"
	// KeyHeader carries a command's idempotency key.
	KeyHeader = "Idempotency-Key"

	maxKeyBytes = 255
	// commandTime is longer than the server waits, so that it can say why.
	commandTime = time.Minute
)

// Command is a request to run one of the game's commands.
type Command struct {
	Name string
	// To is a player's name, an entity's id, or empty. Key is the idempotency key.
	To, Key string
	// Record is "NAME/KEY", in place of To.
	Record  string
	Request json.RawMessage
}

// Waiting is the body of the answer to a command whose player is offline.
type Waiting struct {
	Waiting bool `json:"waiting"`
}

// Refusal is an error that a server has answered with.
type Refusal struct {
	Status  int
	Message string
}

// Error returns the message.
func (r *Refusal) Error() string { return r.Message }

// CheckKey refuses an idempotency key that an HTTP header could not carry as it is.
func CheckKey(key string) error {
	if key == "" || len(key) > maxKeyBytes || strings.TrimSpace(key) != key || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return fmt.Errorf("an idempotency key is 1 to %d characters of ASCII, with no space at either end: use one such as order-1234", maxKeyBytes)
	}
	return nil
}

// Command returns the game's reply, or reports that the command waits for a player. After any error but a
// Refusal with a status below 500, it may or may not run: send it again with the same key.
func (c *Client) Command(ctx context.Context, command Command) (reply json.RawMessage, waiting bool, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, commandTime, c.errSilent(commandTime))
	defer cancel()
	r := request{method: http.MethodPost, path: PathCommands + command.Name, body: command.Request, key: command.Key}
	if command.To != "" {
		r.query = url.Values{"to": {command.To}}
	} else if command.Record != "" {
		r.query = url.Values{"record": {command.Record}}
	}
	response, err := c.send(ctx, r)
	if err != nil {
		return nil, false, err
	}
	defer func() { _ = response.Body.Close() }()
	if reply, err = io.ReadAll(response.Body); err != nil {
		return nil, false, orCause(ctx, fmt.Errorf("cannot read the answer from %s: %w", c.address, err))
	}
	return reply, response.StatusCode == http.StatusAccepted, nil
}
