package adminapi

import (
	"context"
	"net/http"
	"net/url"
	"time"
)

// The routes of a game master. The first three take GET, and the rest POST with a PlayerRequest.
const (
	PathCharacters      = "/v1/characters"
	PathCharacter       = "/v1/character"
	PathBans            = "/v1/bans"
	PathSetCharacter    = "/v1/character/set"
	PathDeleteCharacter = "/v1/character/delete"
	PathKick            = "/v1/kick"
	PathBan             = "/v1/ban"
	PathUnban           = "/v1/unban"
)

// PlayerRequest is the body of a request about one player.
type PlayerRequest struct {
	Name string `json:"name"`
	// Reason is what a kicked or banned player is told.
	Reason string `json:"reason,omitempty"`
	// For is how long a ban lasts, such as "24h". Force bans a name that has no character.
	For   string `json:"for,omitempty"`
	Force bool   `json:"force,omitempty"`
	// Fields maps each path to set to its value, written as on the command line.
	Fields map[string]string `json:"fields,omitempty"`
	Pos    *[3]float64       `json:"pos,omitempty"`
}

// ListedCharacter is an item of the list at PathCharacters.
type ListedCharacter struct {
	Name string `json:"name"`
	// Online is set if the avatar is in the world, with or without a connection.
	Online bool   `json:"online"`
	Space  string `json:"space"`
}

// Character is one with its saved fields, in the form in which they are stored.
type Character struct {
	ListedCharacter
	Pos    [3]float64     `json:"pos"`
	Fields map[string]any `json:"fields"`
	Ban    *Ban           `json:"ban,omitempty"`
	// Problem is why the server cannot load it.
	Problem string `json:"problem,omitempty"`
	// Changes are those that a request has just made.
	Changes []FieldChange `json:"changes,omitempty"`
}

// FieldChange is one value that was replaced.
type FieldChange struct {
	Field  string `json:"field"`
	Before any    `json:"before"`
	After  any    `json:"after"`
}

// Ban keeps a name out of the world. Until is left out if it has no end.
type Ban struct {
	Name   string    `json:"name"`
	Reason string    `json:"reason"`
	Since  time.Time `json:"since"`
	Until  time.Time `json:"until,omitzero"`
}

// Action is the answer to a kick, a ban or an unban.
type Action struct {
	Name string `json:"name"`
	// WasOnline is set if an avatar was taken out of the world.
	WasOnline bool `json:"was_online"`
	// Ban is the one that is now in force, and Replaced the one that was.
	Ban      *Ban `json:"ban,omitempty"`
	Replaced *Ban `json:"replaced,omitempty"`
}

// Characters lists them all, by name.
func (c *Client) Characters(ctx context.Context) ([]ListedCharacter, error) {
	return fetch[[]ListedCharacter](ctx, c, agreementTime, request{path: PathCharacters})
}

// Character returns one as it is now.
func (c *Client) Character(ctx context.Context, name string) (Character, error) {
	return fetch[Character](ctx, c, agreementTime, request{path: PathCharacter, query: url.Values{"name": {name}}})
}

// ChangeCharacter sends a request to PathSetCharacter or PathDeleteCharacter.
func (c *Client) ChangeCharacter(ctx context.Context, path string, r PlayerRequest) (Character, error) {
	return fetch[Character](ctx, c, agreementTime, request{method: http.MethodPost, path: path, body: r})
}

// Act sends a request to PathKick, PathBan or PathUnban.
func (c *Client) Act(ctx context.Context, path string, r PlayerRequest) (Action, error) {
	return fetch[Action](ctx, c, agreementTime, request{method: http.MethodPost, path: path, body: r})
}

// Bans lists those that are in force, by name.
func (c *Client) Bans(ctx context.Context) ([]Ban, error) {
	return fetch[[]Ban](ctx, c, agreementTime, request{path: PathBans})
}
