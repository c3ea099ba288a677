package store

import (
	"context"
	"errors"
)

// ErrIncomplete refuses an index that names a chunk which the store does not have.
var ErrIncomplete = errors.New("a part of the checkpoint has gone from the store")

// CheckpointReader reads checkpoints without a lease. Any goroutine may use it.
type CheckpointReader interface {
	// ReadCheckpoint returns the index, or nil, which the caller owns. The store keeps it twice, and
	// returns ErrUnreadable if both copies are damaged.
	ReadCheckpoint(ctx context.Context) ([]byte, error)
	// ReadChunk returns ErrUnreadable for one that is missing or damaged.
	ReadChunk(ctx context.Context, name string) ([]byte, error)
}

// Checkpoints keeps a world as chunks of a few megabytes, which any node writes, and one small index,
// which names those that count. A chunk never changes, and means nothing until the index names it,
// so only the index is fenced. Any goroutine may use it, and it reads data only during a call.
type Checkpoints interface {
	CheckpointReader

	// PutChunk stores a chunk under a new name, which is made of letters, digits and hyphens.
	PutChunk(ctx context.Context, name string, data []byte) error
	// ListChunks returns the names of all, in any order.
	ListChunks(ctx context.Context) ([]string, error)
	// DeleteChunks passes over those that are not there.
	DeleteChunks(ctx context.Context, names []string) error

	// LoadCheckpoint is ReadCheckpoint for a generation that begins, which must call it before
	// SaveCheckpoint. It returns ErrStale if the lease is not the world's.
	LoadCheckpoint(ctx context.Context, lease WorldLease) ([]byte, error)

	// SaveCheckpoint replaces the index, wholly or not at all. Once it has returned nil, the index and
	// the chunks survive a crash. It returns ErrIncomplete if one of those is missing, and ErrStale
	// after a later claim or if the lease has stored a higher tick. After any other error the index
	// may or may not be stored, and may be sent again.
	SaveCheckpoint(ctx context.Context, lease WorldLease, tick uint64, index []byte, chunks ...string) error
}
