// Package backend implements store.Store twice: in a data folder, for a server that runs alone, and
// in Redis. [Open] chooses between them, and refuses data that is not safe to serve.
package backend

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Store is a store.Store with what only its process needs. Any goroutine may use it.
type Store interface {
	store.Store

	// Label returns what SetLabel has stored.
	Label(ctx context.Context) (Label, error)
	// SetLabel is called once, by a process that has begun to serve the world.
	SetLabel(ctx context.Context, label Label) error
	// Ping reports whether the store can take writes.
	Ping(ctx context.Context) error
	Close() error
}

// Shared is a store that the nodes of a cluster can have in common.
type Shared interface {
	Store
	store.Stamps

	// Secret returns the secret of that name, or nil.
	Secret(ctx context.Context, name string) ([]byte, error)
	// OfferSecret stores a secret unless there is one of that name, and returns the one that stands.
	OfferSecret(ctx context.Context, name string, secret []byte) ([]byte, error)
	// SetSecret stores a secret in place of any other.
	SetSecret(ctx context.Context, name string, secret []byte) error
}

// Label is what a world was last served with. A field that is not known is empty. It is a plain value.
type Label struct {
	World string `json:"world"`
	// Secret is the fingerprint of the login secret.
	Secret string `json:"secret"`
}

// namesAtOnce is how many names EachName passes at a time.
const namesAtOnce = 2000

func checkClaim(c store.Claim) error {
	if c.Name == "" {
		return errors.New("a session needs a player name")
	}
	return checkTTL(c.TTL)
}

// checkTTL refuses what Redis cannot express, so that both stores agree.
func checkTTL(ttl time.Duration) error {
	if ttl < time.Millisecond {
		return fmt.Errorf("a TTL of %v is too short; use at least 1ms", ttl)
	}
	return nil
}

func unreadable(name string, cause error) error {
	return fmt.Errorf("player %q: %w and is left as it is: %w", name, store.ErrUnreadable, cause)
}

// unsealCheckpoint takes nil for no checkpoint.
func unsealCheckpoint(record []byte) ([]byte, error) {
	if record == nil {
		return nil, nil
	}
	data, err := envelope.Unseal(record)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", store.ErrUnreadable, err)
	}
	return data, nil
}
