package backend

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/worldmesh/worldmesh/internal/base/atomicfile"
)

const (
	fileName = "store.db"
	// lockWait gives a process that is exiting time to let go of the file.
	lockWait = 500 * time.Millisecond
)

// openFile opens the embedded store in dir, creating both if need be. One process at a time can have it
// open. A context can stop a call from starting, but cannot interrupt the disk.
func openFile(dir string) (*fileStore, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot create the data folder: %w; choose another with --data", err)
	}
	s := &fileStore{path: filepath.Join(dir, fileName), now: time.Now, writer: make(chan struct{}, 1), joining: make(chan pendingWrite)}
	if _, err := os.Stat(s.path); errors.Is(err, fs.ErrNotExist) {
		// In place, a full disk would leave the start of a file that no later run could open.
		if err := atomicfile.Build(s.path, createDatabase); err != nil {
			return nil, err
		}
	}
	err := guarded(func() (err error) {
		if err = checkHeader(s.path); err == nil {
			s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: lockWait, OpenFile: s.health.open})
		}
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("the data folder %s is in use by another process; stop it, or choose another folder with --data", dir)
	} else if err != nil {
		return nil, s.failed("open the store", err)
	}
	if err := s.checkPages(); err != nil {
		_ = s.db.Close()
		return nil, s.failed("open the store", err)
	}
	return s, nil
}

func createDatabase(draft *os.File) error {
	db, err := bolt.Open(draft.Name(), 0o600, nil)
	if err != nil {
		return err
	}
	return errors.Join(db.Update(createBuckets), db.Update(func(tx *bolt.Tx) error { return putWorldRecord(tx, pairingKey, pairing{}) }), db.Close())
}

// The start checks only what a write could spoil others with: see file_pages.go. Other damage is found
// where it is used: a record has a checksum, a lease has that of its character, and a page
// that bbolt cannot follow stops the store.
var errDamagedFile = errors.New("the file is damaged")

func damagedFile(cause any) error { return fmt.Errorf("%w (%v)", errDamagedFile, cause) }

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

// checkHeader refuses a file that is cut short or is no store, before bbolt can write to it.
func checkHeader(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		return damagedFile("it is empty")
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockWait, ReadOnly: true})
	if _, ofSystem := errors.AsType[syscall.Errno](err); ofSystem || errors.Is(err, bolterrors.ErrTimeout) {
		return err
	} else if err != nil {
		return damagedFile(err)
	}
	defer func() { _ = db.Close() }()
	return db.View(func(tx *bolt.Tx) error {
		if info, err := os.Stat(path); err == nil && info.Size() < tx.Size() {
			return damagedFile(fmt.Sprintf("it is cut short, at %d of %d bytes", info.Size(), tx.Size()))
		}
		if slices.ContainsFunc(playerBuckets, func(name []byte) bool { return tx.Bucket(name) == nil }) {
			return damagedFile("one of its tables is missing")
		}
		return nil
	})
}
