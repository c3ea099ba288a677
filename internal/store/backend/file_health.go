package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"
	"go.uber.org/atomic"

	"github.com/worldmesh/worldmesh/internal/store"
)

// retryAfter is how long a failed write stands for the disk if no other write follows it.
const retryAfter = 5 * time.Second

// fileHealth is what is known of whether writes to the embedded store work, and last.
type fileHealth struct {
	// file is the one that the database has open, and opened describes it.
	file   *os.File
	opened fs.FileInfo
	// checking is the check of its pages, which gives up once closing is set.
	checking sync.WaitGroup
	closing  atomic.Bool
	// committed is the id of the newest transaction that has been confirmed.
	committed atomic.Int64
	lost      atomic.Error

	mu sync.Mutex
	// commit and checkpoint are the outcomes of the last of each.
	commit, checkpoint error
	commitAt           time.Time
}

// open is how bbolt opens its file.
func (h *fileHealth) open(path string, flag int, mode fs.FileMode) (*os.File, error) {
	file, err := os.OpenFile(path, flag, mode)
	if err != nil {
		return nil, err
	}
	if h.opened, err = file.Stat(); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	h.file = file
	return file, nil
}

func (h *fileHealth) noteCommit(id int, err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.commit, h.commitAt = err, time.Now(); err == nil {
		h.committed.Store(max(h.committed.Load(), int64(id)))
	}
}

func (h *fileHealth) noteCheckpoint(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.checkpoint = err
}

// checkPath notices that writes go to a file which the next start would not open.
func (s *fileStore) checkPath() error {
	switch info, err := os.Stat(s.path); {
	case errors.Is(err, fs.ErrNotExist):
		return s.lose("has been moved or deleted")
	case err != nil:
		return err
	case !os.SameFile(info, s.health.opened):
		return s.lose("has been replaced by another file")
	}
	return s.health.lost.Load()
}

// checkOrder notices an older copy that has been written over the file, given the id of the file's
// newest transaction, and that of one which was confirmed before it was read.
func (s *fileStore) checkOrder(newest int, confirmed int64) error {
	if int64(newest) < confirmed {
		return s.lose("has been overwritten with an older copy")
	}
	return s.health.lost.Load()
}

func (s *fileStore) lose(how string) error {
	err := fmt.Errorf("%w: %s %s under the running server; stop a server before you move or restore its data folder, "+
		"and keep its files together", store.ErrLost, s.path, how)
	s.health.lost.CompareAndSwap(nil, err)
	return s.health.lost.Load()
}

func (s *fileStore) Verify(ctx context.Context) error {
	confirmed := s.health.committed.Load()
	err := cmp.Or(ctx.Err(), s.checkPath())
	if err == nil {
		err = s.transact(false, func(tx *bolt.Tx) error { return s.checkOrder(tx.ID(), confirmed) })
	}
	return s.failed("read the store", err)
}

func (s *fileStore) Ping(ctx context.Context) error {
	if err := s.Verify(ctx); err != nil {
		return err
	}
	s.health.mu.Lock()
	commit, checkpoint, age := s.health.commit, s.health.checkpoint, time.Since(s.health.commitAt)
	s.health.mu.Unlock()
	if commit != nil && age > retryAfter {
		commit = s.write(ctx, func(tables) error { return nil })
	}
	return cmp.Or(checkpoint, s.failed("write to the store", commit))
}
