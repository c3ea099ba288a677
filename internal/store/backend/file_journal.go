package backend

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"

	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
	"github.com/worldmesh/worldmesh/internal/store"
)

const (
	journalFolder = "journal"
	// These are keys of worldBucket.
	indexKey = "journal"
	marksKey = "journal marks"
)

// fileJournal is the streams that this process has created. No other can be appended to, so those of
// a process that has died need no seal.
type fileJournal struct {
	// mu is held across the disk's work.
	mu      sync.Mutex
	streams map[string]*fileStream

	// marks has the last number of each stream that is written. It goes into store.db with every commit,
	// so a journal that has lost entries which characters rest on is not taken for one with a torn tail.
	marking sync.Mutex
	marks   map[string]uint64
}

func (j *fileJournal) mark(change func()) {
	j.marking.Lock()
	defer j.marking.Unlock()
	if j.marks == nil {
		j.marks = map[string]uint64{}
	}
	change()
}

// putMarks leaves those of the last process in place until this one has written.
func (j *fileJournal) putMarks(tx *bolt.Tx) error {
	var marks map[string]uint64
	if j.mark(func() { marks = maps.Clone(j.marks) }); len(marks) == 0 {
		return nil
	}
	return putWorldRecord(tx, marksKey, marks)
}

func (j *fileJournal) close() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, stream := range j.streams {
		stream.seal()
	}
}

func (s *fileStore) streamFiles(name string) streamFiles {
	return streamFiles{filepath.Join(filepath.Dir(s.path), journalFolder), name}
}

func storedIndex(tx *bolt.Tx) []byte {
	if bucket := tx.Bucket(worldBucket); bucket != nil {
		return bytes.Clone(bucket.Get([]byte(indexKey)))
	}
	return nil
}

func (s *fileStore) ReadJournalIndex(ctx context.Context, lease store.WorldLease) (index []byte, err error) {
	if err := s.transact(false, func(tx *bolt.Tx) error { index = storedIndex(tx); return nil }); err != nil {
		return nil, s.failed("read the journal's index", err)
	}
	// This comes second, since a newer generation's index can only follow its lease.
	if err := s.world.holds(ctx, lease); err != nil {
		return nil, err
	}
	return index, nil
}

func (s *fileStore) SwapJournalIndex(ctx context.Context, lease store.WorldLease, old, next []byte) (swapped bool, err error) {
	s.world.writing.Lock()
	defer s.world.writing.Unlock()
	if err := s.world.holds(ctx, lease); err != nil {
		return false, err
	}
	err = s.write(ctx, func(t tables) error {
		if swapped = bytes.Equal(storedIndex(t.leases.Tx()), old); !swapped {
			return nil
		}
		bucket, err := t.leases.Tx().CreateBucketIfNotExists(worldBucket)
		if err != nil {
			return err
		}
		return bucket.Put([]byte(indexKey), next)
	})
	return swapped && err == nil, s.failed("write the journal's index", err)
}

// onJournal runs work under the journal's lock, and words its error.
func (s *fileStore) onJournal(ctx context.Context, action string, work func(j *fileJournal) error) error {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	err := cmp.Or(ctx.Err(), s.checkPath()) // the path may lead into another server's folder by now
	if err == nil {
		err = work(&s.journal)
	}
	if err == nil || errors.Is(err, store.ErrStale) || errors.Is(err, store.ErrLost) || errors.Is(err, store.ErrUnreadable) || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("cannot %s: %w; %s", action, err, atomicfile.Remedy(err, "check the data folder's permissions and free space"))
}

func (s *fileStore) CreateStream(ctx context.Context, name string) error {
	return s.onJournal(ctx, "begin a journal", func(j *fileJournal) error {
		if j.streams[name] != nil {
			return nil
		}
		stream := &fileStream{streamFiles: s.streamFiles(name)}
		if err := stream.create(); err != nil {
			return err
		}
		if j.streams == nil {
			j.streams = map[string]*fileStream{}
		}
		j.streams[name] = stream
		return nil
	})
}

func (s *fileStore) AppendStream(ctx context.Context, name string, number uint64, entry []byte) error {
	return s.onJournal(ctx, "write the journal", func(j *fileJournal) error {
		stream := j.streams[name]
		switch {
		case stream == nil || stream.file == nil:
			return store.ErrStale
		case number <= stream.last:
			return nil
		case number > stream.last+1:
			return fmt.Errorf("entry %d cannot follow entry %d", number, stream.last)
		}
		if err := stream.append(entry); err != nil {
			return err
		}
		if _, err := os.Stat(stream.file.Name()); errors.Is(err, fs.ErrNotExist) {
			_ = s.checkPath() // which has the better message if the whole folder has gone
			s.health.lost.CompareAndSwap(nil, fmt.Errorf("%w: %s has been moved or deleted under the running server; "+
				"stop a server before you change its data folder", store.ErrLost, stream.file.Name()))
			return s.health.lost.Load()
		}
		j.mark(func() { j.marks[name] = number })
		return nil
	})
}

func (s *fileStore) SealStream(ctx context.Context, name string) (entries [][]byte, err error) {
	var marks map[string]uint64
	if err := s.transact(false, func(tx *bolt.Tx) error { _, err := readWorldRecord(tx, marksKey, &marks); return err }); err != nil {
		return nil, s.failed("read the store", err)
	}
	err = s.onJournal(ctx, "read the journal", func(j *fileJournal) (err error) {
		if stream := j.streams[name]; stream != nil {
			stream.seal()
		}
		entries, err = s.streamFiles(name).read(marks[name])
		return err
	})
	return entries, err
}

func (s *fileStore) TrimStream(ctx context.Context, name string, before uint64) error {
	return s.onJournal(ctx, "trim the journal", func(j *fileJournal) error {
		if stream := j.streams[name]; stream != nil && stream.file != nil {
			return stream.trim(before)
		}
		return nil
	})
}

func (s *fileStore) DeleteStream(ctx context.Context, name string) error {
	return s.onJournal(ctx, "delete an old journal", func(j *fileJournal) error {
		if stream := j.streams[name]; stream != nil {
			stream.seal()
			delete(j.streams, name)
		}
		j.mark(func() { delete(j.marks, name) })
		files := s.streamFiles(name)
		firsts, err := files.list()
		for i := 0; err == nil && i < len(firsts); i++ {
			err = os.Remove(files.path(firsts[i]))
		}
		return err
	})
}
