package session

import (
	"context"

	"github.com/worldmesh/worldmesh/internal/protocol"
	"github.com/worldmesh/worldmesh/internal/replication"
)

// Peer is a client's connection, as the rest of the server sees it. Any goroutine may use it.
type Peer interface {
	replication.Sink
	// Close ends the connection and tells the client why. It does not block.
	Close(why *protocol.Refusal)
	// Restart sends another welcome, on which the client drops all that it knows, and returns once
	// it has answered, the connection has ended or ctx has. It may be called again in any case.
	//
	// Nothing may be sent to the sink meanwhile, and afterwards a fresh view numbers its snapshots
	// from protocol.FirstSeq. Binding.InputQueue must not return that view's queue before Restart has returned,
	// or it would be handed acknowledgements and inputs that were meant for the old one.
	Restart(ctx context.Context, welcome *protocol.Welcome) error
	// StopInputs reads no more reliable inputs, for good, and returns once the world has taken those
	// that were read, the connection has ended or ctx has. Close then has the client send the rest again.
	StopInputs(ctx context.Context)
}

// Login decides which clients are admitted. Any goroutine may use it.
type Login interface {
	// Admit logs a client in. It calls welcome with the first message for the client, before
	// anything else can be sent to peer. An error that is a *protocol.Refusal is for the client.
	Admit(ctx context.Context, hello protocol.Hello, peer Peer, welcome func(*protocol.Welcome) error) (Binding, error)
}

// Binding is one connection's part of a session.
type Binding interface {
	// InputQueue returns the queue for the world's current generation, or nil during a recovery. It is
	// called on every use.
	InputQueue() *InputQueue
	// Drop notes that the connection is gone. The avatar waits for its player to come back.
	Drop()
	// Logout takes the avatar out of the world, and returns once it is saved or ctx ends.
	Logout(ctx context.Context) error
}
