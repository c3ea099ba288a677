package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/envelope"
)

// The checkpoint is a file of its own. In the database it would hold up logins
// behind the single writer, and leave large free runs that never shrink.
const (
	checkpointName = "world.checkpoint"
	// draftSuffix is fixed, so that crashes cannot pile drafts up.
	draftSuffix = ".draft"
)

// worldBucket holds nothing: its sequence is the generation.
var worldBucket = []byte("world")

// fileWorld is the world's lease. It lives in memory, since it cannot outlast
// the file lock.
type fileWorld struct {
	mu       sync.Mutex
	lease    WorldLease
	released bool
	closed   bool

	// writing is held across the disk's work, so that renewals need not wait for it.
	writing sync.Mutex
	tick    uint64
}

func (s *fileStore) checkpointPath() string {
	return filepath.Join(filepath.Dir(s.path), checkpointName)
}

func (s *fileStore) ClaimWorld(ctx context.Context, _ string, ttl time.Duration) (WorldLease, []byte, error) {
	if err := checkTTL(ttl); err != nil {
		return WorldLease{}, nil, err
	}
	s.world.writing.Lock()
	defer s.world.writing.Unlock()

	lease := WorldLease{Holder: rand.Text()}
	err := s.db.Update(func(tx *bolt.Tx) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		bucket, err := tx.CreateBucketIfNotExists(worldBucket)
		if err == nil {
			lease.Generation, err = bucket.NextSequence()
		}
		return err
	})
	if err != nil {
		return WorldLease{}, nil, s.failed("claim the world", err)
	}
	record, err := os.ReadFile(s.checkpointPath())
	absent := errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		return WorldLease{}, nil, fmt.Errorf("cannot read the world's checkpoint: %w; check its permissions", err)
	}

	s.world.mu.Lock()
	s.world.lease, s.world.released, s.world.tick = lease, false, 0
	s.world.mu.Unlock()
	if absent {
		return lease, nil, nil
	}
	data, err := envelope.Unseal(record)
	if err != nil {
		return lease, nil, fmt.Errorf("%s: %w", s.checkpointPath(), unreadableCheckpoint(err))
	}
	return lease, data, nil
}

func (s *fileStore) RenewWorld(ctx context.Context, lease WorldLease, ttl time.Duration) error {
	if err := checkTTL(ttl); err != nil {
		return err
	}
	return s.world.holding(ctx, lease, func() error {
		if s.world.released {
			return ErrStale
		}
		return nil
	})
}

func (s *fileStore) ReleaseWorld(ctx context.Context, lease WorldLease) error {
	err := s.world.holding(ctx, lease, func() error {
		s.world.released = true
		return nil
	})
	if errors.Is(err, ErrStale) {
		return nil
	}
	return err
}

func (s *fileStore) SaveCheckpoint(ctx context.Context, lease WorldLease, tick uint64, data []byte) error {
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	if err := s.world.holding(ctx, lease, func() error { return nil }); err != nil {
		return err
	}
	if tick < s.world.tick {
		return ErrStale
	}
	if err := replaceFile(s.checkpointPath(), envelope.Seal(data)); err != nil {
		return fmt.Errorf("cannot save the world's checkpoint: %w; check the data folder's permissions and free space", err)
	}
	s.world.tick = tick
	return nil
}

// holding runs act under the lock if the lease holds the world.
func (w *fileWorld) holding(ctx context.Context, lease WorldLease, act func() error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case w.closed:
		return errors.New("the store is closed")
	case lease != w.lease || lease.Generation == 0:
		return ErrStale
	}
	return act()
}

// replaceFile returns once the new content would survive a power cut, since
// characters are written on the strength of it.
func replaceFile(path string, content []byte) error {
	draft, err := os.OpenFile(path+draftSuffix, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = draft.Write(content); err == nil {
		err = draft.Sync()
	}
	if closeErr := draft.Close(); err == nil {
		err = closeErr
	}
	if err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		_ = os.Remove(draft.Name())
		return err
	}
	if runtime.GOOS == "windows" { // which cannot sync a folder
		return nil
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer func() { _ = dir.Close() }()
	return dir.Sync()
}

// Under has nothing to add, since the file's lock keeps every other process out.
func (s *fileStore) Under(WorldLease) Store { return s }
