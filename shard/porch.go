package shard

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/door"
	"github.com/worldmesh/worldmesh/internal/wire"
)

// porch implements door.Lobby by the lobby of the current era.
type porch struct{ shard *Shard }

// Admit implements door.Lobby.
func (p *porch) Admit(ctx context.Context, hello wire.Hello, peer door.Peer, welcome func([]byte) error) (door.Stay, error) {
	e := p.shard.era.Load()
	if e == nil {
		return nil, wire.Refuse(wire.CodeUnavailable, "the server is joining the world: try again shortly")
	}
	return e.lobby.Admit(ctx, hello, peer, welcome)
}
