package backend

import (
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

const sweepInterval = time.Minute

type fileStore struct {
	db   *bolt.DB
	path string
	now  func() time.Time
	// writer is held to commit, and guards nextSweep. Its holder takes along the writes that wait at joining.
	writer    chan struct{}
	joining   chan pendingWrite
	nextSweep time.Time
	world     fileWorld
	journal   fileJournal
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
	// The function may run twice, so each run sets every result.
	err := s.write(ctx, func(t tables) error {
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
		record := t.characters.Get([]byte(claim.Name))
		next := stored.granted(stored.Fence+1, lease.Holder)
		if data, err = unsealCopy(record); err == nil && cmp.Or(stored.Character, unknownChecksum) == unknownChecksum {
			next.Character = checksumOf(record)
		} else if err == nil && stored.Character != checksumOf(record) {
			err = envelope.ErrDamaged
		}
		lease.Fence, next.Node = next.Fence, claim.Node
		if err := t.putLease(claim.Name, next); err != nil {
			return err
		}
		if err != nil && (record != nil || next.Character != "") {
			refusal = unreadable(claim.Name, err)
			return t.sessions.Delete([]byte(claim.Name))
		} else if claim.KeepSession {
			return nil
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
		record := envelope.Seal(w.Data)
		stored.Seq, stored.Character = w.Seq, checksumOf(record)
		if err := t.putLease(w.Lease.Name, stored); err != nil {
			return err
		}
		return t.characters.Put([]byte(w.Lease.Name), record)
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
	return s.failed("end a session", s.write(ctx, func(t tables) error {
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
	s.health.closing.Store(true)
	s.health.checking.Wait()
	// No checkpoint may be written once the file lock has gone.
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	s.world.mu.Lock()
	s.world.closed = true
	s.world.mu.Unlock()
	if s.unsettled.Load() != nil {
		// If this fails, the folder is as after a crash.
		_ = s.write(context.Background(), func(tables) error { return nil })
	}
	s.world.freeDescriptor()
	s.journal.close()
	return s.failed("close the store", s.db.Close())
}

// runBatch applies count items in one transaction. ErrStale refuses one item;
// any other error undoes them all.
func (s *fileStore) runBatch(ctx context.Context, count int, apply func(t tables, i int) error) ([]error, error) {
	results := make([]error, count)
	if count == 0 {
		return results, nil
	}
	err := s.write(ctx, func(t tables) error {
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

// errUnchanged is what a change returns if it has done nothing, and so needs no sync.
var errUnchanged = errors.New("nothing has changed")

// pendingWrite is a change that waits for a transaction.
type pendingWrite struct {
	change func(tables) error
	done   chan error
}

// write commits a change, with all others that have waited for the last commit, so that they share a
// sync. bbolt's Batch does so too, but on a goroutine of its own, where a damaged page would end the process.
func (s *fileStore) write(ctx context.Context, change func(tables) error) error {
	// The context is checked after the wait, which may have been long.
	own := pendingWrite{done: make(chan error, 1), change: func(t tables) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		return change(t)
	}}
	select {
	case s.joining <- own:
		return <-own.done
	case s.writer <- struct{}{}:
		defer func() { <-s.writer }()
	}
	for batch := []pendingWrite{own}; ; {
		select {
		case other := <-s.joining:
			batch = append(batch, other)
		default:
			s.commit(batch)
			return <-own.done
		}
	}
}

// commit answers each write of a batch. Only writes add sessions, so sweeping here bounds them without a goroutine.
func (s *fileStore) commit(batch []pendingWrite) {
	settled, refused, changed := s.unsettled.Load(), false, false
	err := s.transact(true, func(tx *bolt.Tx) error {
		id, t := tx.ID(), openTables(tx, s.now())
		err := s.checkOrder(id-1, s.health.committed.Load())
		if err == nil && settled != nil {
			err = putWorldRecord(tx, pairingKey, settled)
		}
		if err == nil {
			err = s.journal.putMarks(tx)
		}
		if err == nil && !t.now.Before(s.nextSweep) {
			s.nextSweep, err = t.now.Add(sweepInterval), t.sweep()
		}
		for i := 0; err == nil && i < len(batch); i++ {
			if err = batch[i].change(t); errors.Is(err, errUnchanged) {
				err = nil
			} else {
				changed = true
			}
		}
		if refused = err != nil; !refused && changed {
			err = tx.Commit()
			s.health.noteCommit(id, err)
		}
		return err
	})
	if err == nil && changed {
		s.unsettled.CompareAndSwap(settled, nil)
		err = s.checkPath()
	}
	for i, w := range batch {
		if refused && len(batch) > 1 { // it may be for another's sake
			s.commit(batch[i : i+1])
		} else {
			w.done <- err
		}
	}
}

// transact is the only way to the database. After a damaged page it lets nothing more be written, since
// a write to a damaged tree can hide or overwrite records that are still sound.
func (s *fileStore) transact(writable bool, use func(*bolt.Tx) error) error {
	err := guarded(func() error {
		tx, err := s.db.Begin(writable)
		if err != nil {
			return err
		}
		defer func() { _ = tx.Rollback() }() // which does nothing after a commit
		return use(tx)
	})
	if errors.Is(err, errDamagedFile) {
		s.stopWrites(err)
	}
	return err
}

func (s *fileStore) stopWrites(damage error) {
	s.health.lost.CompareAndSwap(nil, fmt.Errorf("%w: %w", store.ErrLost, s.failed("use the store", damage)))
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
