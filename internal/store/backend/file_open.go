package backend

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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

// OpenFile opens the embedded store in dir, creating both if need be, without the
// checks of [Open]. One process at a time can have it open. A context can stop a
// call from starting, but cannot interrupt the disk.
func OpenFile(dir string) (Store, error) {
	s, err := openFile(dir)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func openFile(dir string) (*fileStore, error) {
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
		s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: lockWait, OpenFile: s.health.open})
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
	return errors.Join(db.Update(createBuckets), db.Update(func(tx *bolt.Tx) error { return putWorldRecord(tx, pairingKey, pairing{}) }), db.Close())
}
