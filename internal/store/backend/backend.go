// Package backend implements store.Store twice: in a data folder, for a server that runs alone, and
// in Redis. [Open] chooses between them, and refuses data that is not safe to serve.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Store is a store.Store with what only its process needs. Any goroutine may use it.
type Store interface {
	store.Store

	// EachEntry calls visit with all of store.EntryKeys, some at a time. One may come twice.
	EachEntry(ctx context.Context, visit func(entries []store.Entry) error) error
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

// unsealChunk takes nil for one that is missing.
func unsealChunk(place string, record []byte) ([]byte, error) {
	data, err := envelope.Unseal(record)
	if record == nil {
		return nil, fmt.Errorf("%w: %s is missing", store.ErrUnreadable, place)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %s is damaged", store.ErrUnreadable, place)
	}
	return data, nil
}

// Options say which store to open, and which risks the operator accepts. They are a plain value.
type Options struct {
	// Folder has the embedded store or, if Redis is set, a note of what was stored there.
	Folder string
	// Redis is a URL, and Prefix starts every key exactly as given.
	Redis, Prefix string

	// AllowUnsafeRedis accepts a Redis that may lose its data, or has since the last run.
	AllowUnsafeRedis bool
	// AcceptLoss goes on with what is left of a store.
	AcceptLoss bool
	// Fresh says that the checkpoint is about to be replaced, so it may be missing.
	Fresh bool

	Log *slog.Logger
}

// Open opens the store that a world is to be served from. It refuses one that would lose saves,
// that has lost some, or that would leave another world behind, and changes no saved data then.
func Open(ctx context.Context, o Options) (Store, error) {
	if o.Redis == "" {
		return openCheckedFile(o)
	}
	s, err := openRedis(ctx, o.Redis, o.Prefix, o.Log)
	if err != nil {
		return nil, err
	}
	s.folder, s.allowUnsafe = o.Folder, o.AllowUnsafeRedis
	if err = cmp.Or(s.checkSettings(ctx), s.checkNoRestore(ctx)); err == nil {
		err = s.checkContents(ctx, o)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func openCheckedFile(o Options) (Store, error) {
	if err := checkNoRestore(o.Folder); err != nil {
		return nil, err
	}
	notes := readNotes(o.Folder)
	for _, note := range notes {
		if err := o.refuse(note.elsewhere(o.Folder),
			"give --redis again or choose another --data; --accept-loss goes on without that world"); err != nil {
			return nil, err
		}
	}
	// This comes before the open, which would make an empty one.
	paired := exists(filepath.Join(o.Folder, fileName))
	if !paired && exists(filepath.Join(o.Folder, checkpointName)) {
		if err := o.refuse(fmt.Sprintf("the data folder %s has %s but no %s, which holds the characters", o.Folder, checkpointName, fileName),
			"restore the whole folder from one backup; --accept-loss goes on with only the characters that are in the world"); err != nil {
			return nil, err
		}
	}
	s, err := openFile(o.Folder)
	if err != nil {
		return nil, err
	}
	// A restore may have begun while this waited for the file's lock.
	if err = checkNoRestore(o.Folder); err == nil && paired {
		err = s.checkPairing(o)
	}
	if err == nil {
		err = removeNotes(notes)
	}
	if err != nil {
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

// refuse returns the problem as an error, or logs it if the operator accepts the loss.
func (o Options) refuse(problem, remedy string) error {
	if !o.AcceptLoss {
		return fmt.Errorf("%s: %s", problem, remedy)
	}
	o.Log.Warn("going on because of --accept-loss, although " + problem)
	return nil
}

// refuseWithoutCheckpoint is refuse for a store that has had a checkpoint and has none.
func (o Options) refuseWithoutCheckpoint(place, name string) error {
	if o.Fresh {
		return nil
	}
	return o.refuse(fmt.Sprintf("%s has been played on, but its %s is gone", place, name),
		"restore it and the characters from one backup; --fresh starts a new world for the characters")
}
