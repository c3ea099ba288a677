package adminapi

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/world"
)

const (
	// PathSpaces takes GET.
	PathSpaces = "/v1/spaces"
	// SpaceParameter names a map, or an instance as NAME/KEY, in the query of a route that is about regions or entities.
	SpaceParameter = "space"
)

// Space is a map or an instance. In an Overview it is a map, or all instances of one space together.
type Space struct {
	Space string `json:"space"`
	// Instance is the key of an instance, and otherwise empty. Instances counts them in an Overview.
	Instance  string `json:"instance"`
	Instances int    `json:"instances,omitempty"`
	// Nodes are those that have a part of it. It has none while it is recovered or its node is silent.
	Nodes    []string   `json:"nodes"`
	Tick     world.Tick `json:"tick"`
	Entities int        `json:"entities"`
	Players  int        `json:"players"`
	// Load is that of its regions added up, so it counts cores.
	Load float64 `json:"load"`
}

// ID returns the name of the map or the instance.
func (s *Space) ID() world.SpaceID { return world.SpaceID{Name: s.Space, Instance: s.Instance} }

// InSpace makes a new client ask about one space. Without it, a request is about the main one, or about all.
func (c *Client) InSpace(space string) *Client {
	c.space = space
	return c
}

// Spaces lists the maps and the instances, the main space first.
func (c *Client) Spaces(ctx context.Context) ([]Space, error) {
	return fetch[[]Space](ctx, c, answerTime, request{path: PathSpaces})
}
