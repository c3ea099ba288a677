package door

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/view"
	"github.com/worldmesh/worldmesh/internal/wire"
)

// Peer is a client's connection, as the rest of the server sees it. Any goroutine may use it.
type Peer interface {
	view.Sink
	// Close ends the connection and tells the client why. It does not block.
	Close(why *wire.Refusal)
}

// Lobby decides who comes in. Any goroutine may use it.
type Lobby interface {
	// Admit logs a client in. It calls welcome with the first message for the client, before
	// anything else can be sent to peer. An error that is a *wire.Refusal is for the client.
	Admit(ctx context.Context, hello wire.Hello, peer Peer, welcome func(message []byte) error) (Stay, error)
}

// Stay is one connection's part of a session.
type Stay interface {
	Line() *Line
	// Drop notes that the connection is gone. The avatar waits for its player to come back.
	Drop()
	// Logout takes the avatar out of the world, and returns once it is saved or ctx ends.
	Logout(ctx context.Context) error
}
