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
	// Restart sends another welcome, on which the client drops all that it knows, and returns once
	// it has answered, the connection has ended or ctx has. It may be called again in any case.
	//
	// Nothing may be sent to the sink meanwhile, and afterwards a fresh view numbers its snapshots
	// from wire.FirstSeq. Stay.Line must not return that view's line before Restart has returned,
	// or it would be handed acknowledgements and inputs that were meant for the old one.
	Restart(ctx context.Context, welcome *wire.Welcome) error
	// StopInputs reads no more reliable inputs, for good, and returns once the world has taken those
	// that were read, the connection has ended or ctx has. Close then has the client send the rest again.
	StopInputs(ctx context.Context)
}

// Lobby decides who comes in. Any goroutine may use it.
type Lobby interface {
	// Admit logs a client in. It calls welcome with the first message for the client, before
	// anything else can be sent to peer. An error that is a *wire.Refusal is for the client.
	Admit(ctx context.Context, hello wire.Hello, peer Peer, welcome func(*wire.Welcome) error) (Stay, error)
}

// Stay is one connection's part of a session.
type Stay interface {
	// Line returns the line of the current era, or nil between two. It is called on every use.
	Line() *Line
	// Drop notes that the connection is gone. The avatar waits for its player to come back.
	Drop()
	// Logout takes the avatar out of the world, and returns once it is saved or ctx ends.
	Logout(ctx context.Context) error
}
