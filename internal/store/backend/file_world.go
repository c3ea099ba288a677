package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// The checkpoint's index is a file of its own, and store.db has the second copy.
const (
	checkpointName = "world.checkpoint"
	// draftSuffix is fixed, so that crashes cannot pile drafts up.
	draftSuffix = ".draft"
)

// worldBucket holds the label, the pairing and that copy. Its sequence is the generation.
var worldBucket = []byte("world")

// fileWorld is who runs the world, and what is known of its checkpoint.
type fileWorld struct {
	mu         sync.Mutex
	membership store.Membership
	liveUntil  time.Time
	closed     bool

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

// readCheckpoint returns the file as it is, or nil if there is none.
func (s *fileStore) readCheckpoint() ([]byte, error) {
	record, err := os.ReadFile(s.checkpointPath())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("cannot read the world's checkpoint: %w; %s", err, atomicfile.Remedy(err, "check its permissions"))
	}
	return record, nil
}

// soundCheckpoint returns the file, or else the copy that store.db has of it.
func (s *fileStore) soundCheckpoint() ([]byte, error) {
	record, err := s.readCheckpoint()
	if _, damage := unsealCheckpoint(record); err != nil || damage == nil {
		return record, err
	}
	err = s.transact(false, func(tx *bolt.Tx) error {
		if pair, known := readPairing(tx); known {
			if spare := tx.Bucket(worldBucket).Get([]byte(indexCopyKey)); spare != nil && pair.names(checksumOf(spare)) {
				record = bytes.Clone(spare)
			}
		}
		return nil
	})
	return record, s.failed("read the world's checkpoint", err)
}

func (s *fileStore) ReadCheckpoint(ctx context.Context) (index []byte, err error) {
	err = s.withDescriptor(ctx, func() error {
		index, err = s.soundCheckpoint()
		return err
	})
	if err != nil {
		return nil, err
	}
	return unsealCheckpoint(index)
}

// LoadCheckpoint also pairs store.db with the checkpoint that it returns.
func (s *fileStore) LoadCheckpoint(ctx context.Context, lease store.WorldLease) ([]byte, error) {
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	if err := s.world.holds(ctx, lease); err != nil {
		return nil, err
	}
	record, err := s.soundCheckpoint()
	if err != nil {
		return nil, err
	}
	data, damage := unsealCheckpoint(record)
	if err = s.write(ctx, func(t tables) error {
		bucket, err := t.leases.Tx().CreateBucketIfNotExists(worldBucket)
		if err != nil {
			return err
		}
		// Open has accepted what is on disk. A damaged file says nothing of what belongs there.
		pair, _ := readPairing(bucket.Tx())
		if damage == nil {
			pair = pair.settledOn(checksumOf(record))
		}
		if pair.Generation, err = bucket.NextSequence(); err != nil {
			return err
		}
		s.world.pairing = pair
		s.unsettled.Store(nil)
		return putWorldRecord(bucket.Tx(), pairingKey, pair)
	}); err != nil {
		return nil, s.failed("claim the world", err)
	}
	_ = s.world.holdDescriptor(filepath.Dir(s.path)) // the first checkpoint reports any fault
	if damage != nil {
		return nil, fmt.Errorf("%s: %w", s.checkpointPath(), damage)
	}
	return data, nil
}

func (s *fileStore) SaveCheckpoint(ctx context.Context, lease store.WorldLease, tick uint64, index []byte, chunks ...string) error {
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	if err := s.world.holds(ctx, lease); err != nil {
		return err
	}
	if tick < s.world.tick {
		return store.ErrStale
	}
	err := checkpointFailed(s.replaceCheckpoint(ctx, envelope.Seal(index), chunks))
	if s.health.noteCheckpoint(err); err != nil {
		return err
	}
	s.world.tick = tick
	return nil
}

func checkpointFailed(err error) error {
	if err == nil || errors.Is(err, store.ErrLost) || errors.Is(err, store.ErrIncomplete) {
		return err
	}
	return fmt.Errorf("cannot save the world's checkpoint: %w; %s", err, atomicfile.Remedy(err, "check the data folder's permissions and free space"))
}

// replaceCheckpoint returns once the record would survive a power cut, since
// characters are written on the strength of it.
func (s *fileStore) replaceCheckpoint(ctx context.Context, record []byte, chunks []string) error {
	// The path may lead into another server's folder by now.
	if err := s.checkPath(); err != nil {
		return err
	}
	draft, next := s.checkpointPath()+draftSuffix, s.world.pairing
	next.Next, next.NextSaved = checksumOf(record), s.now()

	s.world.freeDescriptor()
	err := s.syncChunks(chunks)
	if err == nil {
		err = writeSynced(draft, record)
	}
	if err = cmp.Or(err, s.world.holdDescriptor(filepath.Dir(s.path))); err == nil {
		err = s.write(ctx, func(t tables) error {
			s.unsettled.Store(nil) // or a later write would drop Next
			tx := t.leases.Tx()
			if err := putWorldRecord(tx, pairingKey, next); err != nil {
				return err
			}
			return tx.Bucket(worldBucket).Put([]byte(indexCopyKey), record)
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

// withDescriptor runs what opens one file at a time, with the descriptor that is kept for checkpoints.
func (s *fileStore) withDescriptor(ctx context.Context, use func() error) error {
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	if s.world.closed {
		return errClosed
	} else if err := ctx.Err(); err != nil {
		return err
	}
	if s.world.folder != nil {
		s.world.freeDescriptor()
		defer func() { _ = s.world.holdDescriptor(filepath.Dir(s.path)) }() // the next checkpoint reports any fault
	}
	return use()
}

var errClosed = errors.New("the store is closed")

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
