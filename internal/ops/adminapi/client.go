package adminapi

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/worldmesh/worldmesh/internal/audit"
)

const (
	// answerTime is how long a server may take over what it has at hand.
	answerTime = 15 * time.Second
	// agreementTime is for requests that wait for a tick. The server gives up sooner, and says why.
	agreementTime = 5 * time.Minute
)

// Status describes the server.
func (c *Client) Status(ctx context.Context) (Status, error) {
	return fetch[Status](ctx, c, answerTime, request{path: PathStatus})
}

// Token returns a login token for a player.
func (c *Client) Token(ctx context.Context, name string) (string, error) {
	return c.mint(ctx, TokenRequest{Name: name})
}

// BotToken returns a login token for a bot.
func (c *Client) BotToken(ctx context.Context, name string) (string, error) {
	return c.mint(ctx, TokenRequest{Name: name, Bot: true})
}

func (c *Client) mint(ctx context.Context, wanted TokenRequest) (string, error) {
	response, err := fetch[TokenResponse](ctx, c, answerTime, request{method: http.MethodPost, path: PathToken, body: wanted})
	return response.Token, err
}

// Overview describes the whole world.
func (c *Client) Overview(ctx context.Context) (Overview, error) {
	return fetch[Overview](ctx, c, answerTime, request{path: PathOverview})
}

// Nodes describes every node, the leader first.
func (c *Client) Nodes(ctx context.Context) ([]Node, error) {
	return fetch[[]Node](ctx, c, answerTime, request{path: PathNodes})
}

// Drain moves the node's regions and players to the others, and waits until that is done.
func (c *Client) Drain(ctx context.Context) (Drained, error) {
	return fetch[Drained](ctx, c, agreementTime, request{method: http.MethodPost, path: PathDrain})
}

// Regions describes every region.
func (c *Client) Regions(ctx context.Context) ([]Region, error) {
	return fetch[[]Region](ctx, c, answerTime, request{path: PathRegions})
}

// Layout returns the pins and the recent changes of layout.
func (c *Client) Layout(ctx context.Context) (Layout, error) {
	return fetch[Layout](ctx, c, answerTime, request{path: PathLayout})
}

// Order sends an order to PathSplit, PathMerge, PathPin or PathUnpin, and waits until it is in force.
func (c *Client) Order(ctx context.Context, path string, order Order) (Outcome, error) {
	return fetch[Outcome](ctx, c, agreementTime, request{method: http.MethodPost, path: path, body: order})
}

// Handoffs returns recent handoffs, oldest first.
func (c *Client) Handoffs(ctx context.Context, q Query) ([]Handoff, error) {
	return fetch[[]Handoff](ctx, c, answerTime, request{path: PathHandoffs, query: q.values()})
}

// Summary adds up recent handoffs by border.
func (c *Client) Summary(ctx context.Context, q Query) (Summary, error) {
	return fetch[Summary](ctx, c, answerTime, request{path: PathSummary, query: q.values()})
}

// Entity describes the entity with that id, or the avatar of the player with that name.
// Numbers in its state are json.Number.
func (c *Client) Entity(ctx context.Context, idOrName string) (Entity, error) {
	return fetch[Entity](ctx, c, agreementTime, request{path: PathEntity, query: url.Values{"id": {idOrName}}})
}

// Audit checks the whole world at one tick. A violation is no error.
func (c *Client) Audit(ctx context.Context) (audit.Result, error) {
	return fetch[audit.Result](ctx, c, agreementTime, request{path: PathAudit})
}

// CPUProfile returns a profile of the server's next seconds, in pprof's format.
func (c *Client) CPUProfile(ctx context.Context, seconds int) ([]byte, error) {
	limit := time.Duration(seconds)*time.Second + answerTime
	ctx, cancel := context.WithTimeoutCause(ctx, limit, c.errSilent(limit))
	defer cancel()
	response, err := c.send(ctx, request{path: "/debug/pprof/profile", query: url.Values{"seconds": {strconv.Itoa(seconds)}}})
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	return io.ReadAll(response.Body)
}

// Follow calls started once the server is tracing, and then each with every handoff as it
// happens. It returns the error of each, of ctx, or of the connection, and never nil.
func (c *Client) Follow(ctx context.Context, q Query, started func(), each func(Event) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := time.AfterFunc(answerTime, func() { cancel(c.errSilent(answerTime)) })
	response, err := c.send(ctx, request{path: PathFollow, query: q.values()})
	patience.Stop()
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	started()
	for lines := newDecoder(response.Body); ; {
		var event Event
		if lines.Decode(&event) != nil {
			return orCause(ctx, fmt.Errorf("the server at %s ended the stream; check that it is still running", c.address))
		}
		if err := each(event); err != nil {
			return err
		}
	}
}
