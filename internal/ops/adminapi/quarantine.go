package adminapi

import (
	"context"
	"net/http"
	"net/url"

	"github.com/worldmesh/worldmesh/internal/node/quarantine"
)

// The routes about game code that did not return. The first takes GET, and the others POST.
const (
	PathQuarantine = "/v1/quarantine"
	PathRelease    = "/v1/quarantine/release"
	PathDiscard    = "/v1/quarantine/discard"
)

// Quarantined is a call of game code that did not return.
type Quarantined struct {
	quarantine.Record
	// Entity is set if one was asked for by its id, once it has been taken out of play.
	Entity *HeldEntity `json:"entity,omitempty"`
}

// HeldEntity is an entity as it was when it was taken out of play.
type HeldEntity struct {
	Body Body `json:"body"`
	GameData
}

// QuarantineRequest names an entity by its id, or an avatar by its player.
type QuarantineRequest struct {
	ID string `json:"id"`
}

// Quarantine returns what awaits the operator, oldest first: all of it, or that of one id or player.
func (c *Client) Quarantine(ctx context.Context, idOrName string) ([]Quarantined, error) {
	return fetch[[]Quarantined](ctx, c, answerTime, request{path: PathQuarantine, query: url.Values{"id": {idOrName}}})
}

// Decide sends an id or a player's name to PathRelease or PathDiscard, and returns the records that this has closed.
func (c *Client) Decide(ctx context.Context, path, idOrName string) ([]Quarantined, error) {
	return fetch[[]Quarantined](ctx, c, answerTime, request{method: http.MethodPost, path: path, body: QuarantineRequest{idOrName}})
}
