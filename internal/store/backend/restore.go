package backend

import (
	"context"
	"fmt"
	"time"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Restoring is an emptied store that a backup is being written to. No server starts on it before Finish
// has returned nil, whatever becomes of the process. One goroutine may use it.
type Restoring interface {
	store.Accounts
	PutChunk(ctx context.Context, name string, data []byte) error
	// PutCharacters takes an empty value for a character that is to stay unreadable.
	PutCharacters(ctx context.Context, characters []store.Entry) error
	PutEntries(ctx context.Context, entries []store.Entry) error
	PutRows(ctx context.Context, p store.Partition, rows []store.Row) error
	// Finish stores the rest of a world, and lets servers start.
	Finish(ctx context.Context, world Restored) error
	Place() string
	Close() error
}

// Restored is what a world has besides its records. It is a plain value.
type Restored struct {
	Label Label
	// Secret is the login secret if it was generated, for a store that nodes share.
	Secret []byte
	Tick   uint64
	Index  []byte
	Chunks []string
}

// LoginSecret is the name of the generated login secret in a Shared store.
const LoginSecret = "login"

// BeginRestore empties a store. It refuses one that a server is running on, and one that holds a world
// unless replace is set, and changes nothing then. leaseTime is how long a dead server's lease may last.
func BeginRestore(ctx context.Context, o Options, replace bool, leaseTime time.Duration) (Restoring, error) {
	if o.Redis == "" {
		return beginFileRestore(o, replace)
	}
	s, err := openRedis(ctx, o.Redis, o.Prefix, o.Log)
	if err != nil {
		return nil, err
	}
	s.folder, s.allowUnsafe = o.Folder, o.AllowUnsafeRedis
	r := &redisRestore{redisStore: s, leaseTime: leaseTime}
	if err = s.checkSettings(ctx); err == nil {
		err = r.begin(ctx, replace)
	}
	if err != nil {
		_ = r.Close()
		return nil, err
	}
	return r, nil
}

func errHoldsWorld(place string) error {
	return fmt.Errorf("%s holds a world: give --replace to put the backup in its place for good, or choose another store", place)
}

func errUnfinishedRestore(place string) error {
	return fmt.Errorf("a restore into %s is under way or was interrupted, so it has only a part of the world: run \"restore\" to its end", place)
}

// sealCharacter is the inverse of unsealCharacter.
func sealCharacter(data []byte) []byte {
	if len(data) == 0 {
		return []byte("damaged before the backup")
	}
	return envelope.Seal(data)
}
