package backend

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/worldmesh/worldmesh/internal/store"
)

// Reader is a store that is only looked at. It takes no lease and writes nothing, not even to the data
// folder. Any goroutine may use it.
type Reader interface {
	// EachName, ReadCharacters and Place are as in store.Store.
	EachName(ctx context.Context, visit func(names []string) error) error
	ReadCharacters(ctx context.Context, names []string) ([][]byte, error)
	Place() string
	store.CheckpointReader
	store.RowReader
	Close() error
}

// OpenReader opens a store that exists. A server may be running on a Redis, but not on a folder, since
// it reuses the pages of store.db that only another process is reading.
func OpenReader(ctx context.Context, o Options) (Reader, error) {
	if o.Redis != "" {
		s, err := openRedis(ctx, o.Redis, o.Prefix, o.Log)
		if err != nil {
			return nil, err
		}
		if err := s.checkNoRestore(ctx); err != nil {
			_ = s.Close()
			return nil, err
		}
		return s, nil
	}
	if err := checkNoRestore(o.Folder); err != nil {
		return nil, err
	}
	s := &fileStore{path: filepath.Join(o.Folder, fileName)}
	if !exists(s.path) {
		return nil, fmt.Errorf("there is no %s, or this user may not see it: give the server's --data or --redis", s.path)
	}
	err := guarded(func() (err error) {
		if err = checkHeader(s.path); err == nil {
			s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: lockWait, ReadOnly: true})
		}
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("a running server holds the data folder %s: stop it first, or give --data a backup of the folder", o.Folder)
	} else if err != nil {
		return nil, s.failed("open the store", err)
	}
	return s, nil
}

// unsealCharacter returns a record as ReadCharacters does.
func unsealCharacter(record []byte) []byte {
	data, err := unsealCopy(record)
	if err != nil && record != nil {
		return []byte{}
	}
	return data
}
