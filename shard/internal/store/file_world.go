package store

import (
	"cmp"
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

	"github.com/worldmesh/worldmesh/internal/atomicfile"
	"github.com/worldmesh/worldmesh/internal/envelope"
)

// The checkpoint is a file of its own. In the database it would hold up logins
// behind the single writer, and leave large free runs that never shrink.
const (
	checkpointName = "world.checkpoint"
	// draftSuffix is fixed, so that crashes cannot pile drafts up.
	draftSuffix = ".draft"
)

// worldBucket holds the label and the pairing. Its sequence is the generation.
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
	// pairing names the checkpoint that is on disk.
	pairing pairing
	// folder stays open between two checkpoints, and is closed just before the next needs a
	// descriptor, so that one is free however many connections there are.
	folder *os.File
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

	record, err := os.ReadFile(s.checkpointPath())
	absent := errors.Is(err, fs.ErrNotExist)
	if err != nil && !absent {
		return WorldLease{}, nil, cannotReadCheckpoint(err)
	}
	data, damage := envelope.Unseal(record)

	lease := WorldLease{Holder: rand.Text()}
	err = s.write(ctx, s.db.Update, func(t tables) error {
		bucket, err := t.leases.Tx().CreateBucketIfNotExists(worldBucket)
		if err != nil {
			return err
		}
		// Open has accepted what is on disk. A damaged file says nothing of what belongs there.
		pair, _ := readPairing(bucket.Tx())
		if absent || damage == nil {
			pair = pair.settledOn(checksumOf(record))
		}
		if lease.Generation, err = bucket.NextSequence(); err != nil {
			return err
		}
		pair.Generation = lease.Generation
		s.world.pairing = pair
		s.unsettled.Store(nil)
		return putWorldRecord(bucket.Tx(), pairingKey, pair)
	})
	if err != nil {
		return WorldLease{}, nil, s.failed("claim the world", err)
	}
	_ = s.world.holdDescriptor(filepath.Dir(s.path)) // the first checkpoint reports any fault

	s.world.mu.Lock()
	s.world.lease, s.world.released, s.world.tick = lease, false, 0
	s.world.mu.Unlock()
	if absent {
		return lease, nil, nil
	}
	if damage != nil {
		return lease, nil, fmt.Errorf("%s: %w", s.checkpointPath(), unreadableCheckpoint(damage))
	}
	return lease, data, nil
}

func cannotReadCheckpoint(err error) error {
	return fmt.Errorf("cannot read the world's checkpoint: %w; %s", err, atomicfile.Remedy(err, "check its permissions"))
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
	err := s.replaceCheckpoint(ctx, envelope.Seal(data))
	if err != nil && !errors.Is(err, ErrLost) {
		remedy := atomicfile.Remedy(err, "check the data folder's permissions and free space")
		err = fmt.Errorf("cannot save the world's checkpoint: %w; %s", err, remedy)
	}
	if s.health.noteCheckpoint(err); err != nil {
		return err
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

// replaceCheckpoint returns once the record would survive a power cut, since
// characters are written on the strength of it.
func (s *fileStore) replaceCheckpoint(ctx context.Context, record []byte) error {
	// The path may lead into another server's folder by now.
	if err := s.checkPath(); err != nil {
		return err
	}
	draft, next := s.checkpointPath()+draftSuffix, s.world.pairing
	next.Next, next.NextSaved = checksumOf(record), s.now()

	s.world.freeDescriptor()
	err := writeSynced(draft, record)
	if err = cmp.Or(err, s.world.holdDescriptor(filepath.Dir(s.path))); err == nil {
		err = s.write(ctx, s.db.Update, func(t tables) error {
			s.unsettled.Store(nil) // or a later write would drop Next
			return putWorldRecord(t.leases.Tx(), pairingKey, next)
		})
	}
	if err == nil {
		err = os.Rename(draft, s.checkpointPath())
	}
	if err != nil {
		_ = os.Remove(draft)
		s.unsettled.Store(new(s.world.pairing))
		return err
	}
	settled := next.settledOn(next.Next)
	s.world.pairing = settled
	if err := s.world.syncFolder(); err != nil {
		return err
	}
	s.unsettled.Store(&settled)
	return nil
}

func writeSynced(path string, content []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	if _, err = file.Write(content); err == nil {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

func (w *fileWorld) syncFolder() error {
	if w.folder == nil { // on Windows, which cannot sync a folder
		return nil
	}
	return w.folder.Sync()
}

func (w *fileWorld) holdDescriptor(dir string) (err error) {
	if w.folder == nil && runtime.GOOS != "windows" {
		w.folder, err = os.Open(dir)
	}
	return err
}

func (w *fileWorld) freeDescriptor() {
	if w.folder != nil {
		_ = w.folder.Close() // nothing is written through it
		w.folder = nil
	}
}

// Under has nothing to add, since the file's lock keeps every other process out.
func (s *fileStore) Under(WorldLease) Store { return s }
