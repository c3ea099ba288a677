package backend

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

const (
	// commitDelay is how long a login or logout waits for others to share its sync.
	commitDelay   = 2 * time.Millisecond
	sweepInterval = time.Minute
)

type fileStore struct {
	db   *bolt.DB
	path string
	now  func() time.Time
	// nextSweep is guarded by bbolt's writer lock.
	nextSweep time.Time
	world     fileWorld
	health    fileHealth
	// unsettled is the record of a checkpoint that is in place, until store.db has it too.
	unsettled atomic.Pointer[pairing]
}

func (s *fileStore) Claim(ctx context.Context, claim store.Claim) (store.Lease, []byte, error) {
	if err := checkClaim(claim); err != nil {
		return store.Lease{}, nil, err
	}
	var (
		lease   = store.Lease{Name: claim.Name, Holder: rand.Text()}
		data    []byte
		refusal error
	)
	// Batch may run the function twice, so each run sets every result.
	err := s.write(ctx, s.db.Batch, func(t tables) error {
		data, refusal = nil, nil
		stored, err := t.lease(claim.Name)
		if stored.Fence == math.MaxUint64 { // the next would be zero, which can save nothing
			err = envelope.ErrDamaged
		}
		if err != nil {
			refusal = unreadable(claim.Name, err)
			return nil
		}
		if claim.Presented != "" && !t.canResume(claim.Name, claim.Presented) {
			refusal = store.ErrNoSession
			return nil
		}
		lease.Fence = stored.Fence + 1
		if err := t.putLease(claim.Name, storedLease{Fence: lease.Fence, Holder: lease.Holder, Node: claim.Node}); err != nil {
			return err
		}
		if record := t.characters.Get([]byte(claim.Name)); record != nil {
			if data, err = envelope.Unseal(bytes.Clone(record)); err != nil {
				refusal = unreadable(claim.Name, err)
				return t.sessions.Delete([]byte(claim.Name))
			}
		}
		return t.putSession(claim.Name, claim.ResumeHash, claim.TTL)
	})
	if err != nil {
		return store.Lease{}, nil, s.failed("start a session", err)
	}
	if refusal != nil {
		return store.Lease{}, nil, refusal
	}
	return lease, data, nil
}

func (s *fileStore) Save(ctx context.Context, writes []store.Write) ([]error, error) {
	results, err := s.runBatch(ctx, len(writes), func(t tables, i int) error {
		w := writes[i]
		stored, err := t.hold(w.Lease)
		if err != nil {
			return err
		}
		if w.Seq < stored.Seq {
			return store.ErrStale
		}
		stored.Seq = w.Seq
		if err := t.putLease(w.Lease.Name, stored); err != nil {
			return err
		}
		return t.characters.Put([]byte(w.Lease.Name), envelope.Seal(w.Data))
	})
	return results, s.failed("save characters", err)
}

func (s *fileStore) Renew(ctx context.Context, renewals []store.Renewal, ttl time.Duration) ([]error, error) {
	if err := checkTTL(ttl); err != nil {
		return nil, err
	}
	results, err := s.runBatch(ctx, len(renewals), func(t tables, i int) error {
		r := renewals[i]
		stored, err := t.hold(r.Lease)
		if err != nil {
			return err
		}
		if stored.Released {
			return store.ErrStale
		}
		return t.putSession(r.Lease.Name, r.ResumeHash, ttl)
	})
	return results, s.failed("renew sessions", err)
}

func (s *fileStore) Release(ctx context.Context, lease store.Lease) error {
	return s.failed("end a session", s.write(ctx, s.db.Batch, func(t tables) error {
		stored, err := t.hold(lease)
		if errors.Is(err, store.ErrStale) {
			return nil
		} else if err != nil {
			return err
		}
		stored.Released = true
		if err := t.putLease(lease.Name, stored); err != nil {
			return err
		}
		return t.sessions.Delete([]byte(lease.Name))
	}))
}

func (s *fileStore) Place() string { return "the data folder " + filepath.Dir(s.path) }

func (s *fileStore) Close() error {
	// No checkpoint may be written once the file lock has gone.
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	s.world.mu.Lock()
	s.world.closed = true
	s.world.mu.Unlock()
	if s.unsettled.Load() != nil {
		// If this fails, the folder is as after a crash.
		_ = s.write(context.Background(), s.db.Update, func(tables) error { return nil })
	}
	s.world.freeDescriptor()
	return s.failed("close the store", s.db.Close())
}

// runBatch applies count items in one transaction. ErrStale refuses one item;
// any other error undoes them all.
func (s *fileStore) runBatch(ctx context.Context, count int, apply func(t tables, i int) error) ([]error, error) {
	results := make([]error, count)
	if count == 0 {
		return results, nil
	}
	err := s.write(ctx, s.db.Update, func(t tables) error {
		for i := range results {
			if results[i] = apply(t, i); results[i] != nil && !errors.Is(results[i], store.ErrStale) {
				return results[i]
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// write runs change through commit, which is the database's Update or Batch.
// Only writes add sessions, so sweeping here bounds them without a goroutine.
func (s *fileStore) write(ctx context.Context, commit func(func(*bolt.Tx) error) error, change func(tables) error) error {
	var (
		id      int
		settled *pairing
		refused error
	)
	err := commit(func(tx *bolt.Tx) error {
		id, settled = tx.ID(), s.unsettled.Load()
		refused = guarded(func() error {
			// Checked after the wait for the writer lock, which may have been long.
			if err := cmp.Or(ctx.Err(), s.checkOrder(id-1, s.health.committed.Load())); err != nil {
				return err
			}
			t := openTables(tx, s.now())
			if settled != nil {
				if err := putWorldRecord(tx, pairingKey, settled); err != nil {
					return err
				}
			}
			if !t.now.Before(s.nextSweep) {
				s.nextSweep = t.now.Add(sweepInterval)
				if err := t.sweep(); err != nil {
					return err
				}
			}
			return change(t)
		})
		return refused
	})
	if refused != nil {
		return err
	}
	if s.health.noteCommit(id, err); err != nil {
		return err
	}
	s.unsettled.CompareAndSwap(settled, nil)
	return s.checkPath()
}

// failed describes err and its remedy, or returns nil if it is nil.
func (s *fileStore) failed(action string, err error) error {
	// bbolt passes some of the disk's errors on as mere text, so they cannot be told apart.
	remedy := "; " + atomicfile.Remedy(err, "check the free space and permissions of the data folder")
	switch {
	case err == nil, errors.Is(err, store.ErrLost):
		return err
	case errors.Is(err, errDamagedFile):
		remedy = " and is left as it is; restore the data folder from a backup, or move the file away and serve once with --accept-loss to go on without its characters"
	case errors.Is(err, context.DeadlineExceeded):
		remedy = "; check that the disk keeps up"
	case errors.Is(err, context.Canceled), errors.Is(err, bolterrors.ErrDatabaseNotOpen):
		remedy = ""
	}
	return fmt.Errorf("cannot %s (%s): %w%s", action, s.path, err, remedy)
}
