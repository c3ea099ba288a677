package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/worldmesh/worldmesh/internal/atomicfile"
)

const (
	fileName = "store.db"
	// lockWait gives a process that is exiting time to let go of the file.
	lockWait = 500 * time.Millisecond
)

var errDamagedFile = errors.New("the file is damaged")

// OpenFile opens the embedded store in dir, creating both if need be. One
// process at a time can have it open. A context can stop a call from starting,
// but cannot interrupt the disk.
func OpenFile(dir string) (Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data folder: %w; choose another with --data", err)
	}
	s := &fileStore{path: filepath.Join(dir, fileName), now: time.Now}
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		// In place, a full disk would leave the start of a file that no later run could open.
		if err := atomicfile.Build(s.path, createDatabase); err != nil {
			return nil, err
		}
	}
	err := guarded(func() error { return checkDatabase(s.path) })
	if err == nil {
		s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: lockWait})
	}
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("the data folder %s is in use by another process; stop it, or choose another folder with --data", dir)
	} else if err != nil {
		return nil, s.failed("open the store", err)
	}
	s.db.MaxBatchDelay = commitDelay
	return s, nil
}

func createDatabase(draft *os.File) error {
	db, err := bolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	return errors.Join(db.Update(createBuckets), db.Close())
}

// guarded turns into an error what bbolt does on a bad page: it panics, or reads outside its map.
func guarded(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damagedFile(cause)
		}
	}()
	return read()
}

func damagedFile(cause any) error { return fmt.Errorf("%w (%v)", errDamagedFile, cause) }

// checkDatabase reads the file's whole structure before anything is written. bbolt's pages have no
// checksums, and a write to a damaged tree can hide or overwrite the records that are still sound.
func checkDatabase(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	} else if info.Size() == 0 {
		return damagedFile("it is empty")
	}
	// The list of free pages is loaded last, as a panic within Open leaves the file locked.
	if err := inspect(path, false, checkTree); err != nil {
		return err
	}
	return inspect(path, true, func(tx *bolt.Tx) (first error) {
		for problem := range tx.Check(bolt.WithKVStringer(unread{})) {
			first = cmp.Or(first, damagedFile(problem))
		}
		return first
	})
}

// unread keeps Tx.Check from quoting a key, whose length may reach outside the file.
type unread struct{}

func (unread) KeyToString([]byte) string   { return "…" }
func (unread) ValueToString([]byte) string { return "…" }

func inspect(path string, freePages bool, check func(*bolt.Tx) error) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, ReadOnly: true, PreLoadFreelist: freePages})
	if _, ofSystem := errors.AsType[syscall.Errno](err); ofSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	} else if err != nil {
		return damagedFile(err)
	}
	defer func() { _ = db.Close() }()
	return db.View(check)
}

// checkTree follows every pointer that Tx.Check will, which does so on a goroutine that cannot be guarded.
func checkTree(tx *bolt.Tx) error {
	info, err := os.Stat(tx.DB().Path())
	if err != nil {
		return err
	} else if info.Size() < tx.Size() {
		return damagedFile(fmt.Sprintf("it is cut short, at %d of %d bytes", info.Size(), tx.Size()))
	}
	for _, name := range playerBuckets {
		if tx.Bucket(name) == nil {
			return damagedFile(fmt.Sprintf("it has no table of %s", name))
		}
	}
	return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		if pages := bucket.Stats(); int64(pages.BranchAlloc+pages.LeafAlloc) > tx.Size() {
			return damagedFile(fmt.Sprintf("its table of %.20q is larger than the file", name))
		}
		var last []byte
		return bucket.ForEach(func(key, record []byte) error {
			if len(key) > bolt.MaxKeySize || bytes.Compare(last, key) >= 0 || record == nil || !bytes.Equal(bucket.Get(key), record) {
				return damagedFile(fmt.Sprintf("its table of %.20q is out of order", name))
			}
			last = key
			return nil
		})
	})
}
