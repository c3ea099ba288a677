package backend

import (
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

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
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

// LoadCheckpoint also pairs store.db with the checkpoint that it returns.
func (s *fileStore) LoadCheckpoint(ctx context.Context, lease store.WorldLease) ([]byte, error) {
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	if err := s.world.holds(ctx, lease); err != nil {
		return nil, err
	}
	record, err := s.readCheckpoint()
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

func (s *fileStore) SaveCheckpoint(ctx context.Context, lease store.WorldLease, tick uint64, data []byte) error {
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	if err := s.world.holds(ctx, lease); err != nil {
		return err
	}
	if tick < s.world.tick {
		return store.ErrStale
	}
	err := s.replaceCheckpoint(ctx, envelope.Seal(data))
	if err != nil && !errors.Is(err, store.ErrLost) {
		remedy := atomicfile.Remedy(err, "check the data folder's permissions and free space")
		err = fmt.Errorf("cannot save the world's checkpoint: %w; %s", err, remedy)
	}
	if s.health.noteCheckpoint(err); err != nil {
		return err
	}
	s.world.tick = tick
	return nil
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
		err = s.write(ctx, func(t tables) error {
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
