package backend

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/store"
)

// restoringField is in the history for as long as Redis holds only a part of a backup.
const restoringField = "restoring"

// redisRestore holds the world's lease, which fences whatever ran before and keeps other restores out.
type redisRestore struct {
	*redisStore
	lease     store.WorldLease
	leaseTime time.Duration
}

// restartHistoryScript accepts the loss of all that came before, for every process and every data folder.
var restartHistoryScript = redis.NewScript(luaHistory + `
local stamp = newStamp(0)
redis.call('DEL', history)
redis.call('HSET', history, 'born', stamp, 'written', stamp, 'accepted', stamp, '` + restoringField + `', '1')
return 1
`)

func (r *redisRestore) begin(ctx context.Context, replace bool) error {
	old, err := r.awaitNoServer(ctx)
	if err != nil {
		return err
	}
	history, hasCheckpoint, _, err := r.readContents(ctx)
	if err == nil && !replace && history[restoringField] == "" {
		var played bool
		if played, err = r.hasCharacter(ctx); hasCheckpoint || played {
			return errHoldsWorld(r.Place())
		}
	}
	if err != nil {
		return r.server.failed("check the store", err)
	}
	lease := store.WorldLease{Generation: max(old.Generation+1, uint64(time.Now().UnixMicro())), Token: rand.Text()}
	if err := r.SwapMembership(ctx, old, store.Membership{WorldLease: lease}); err != nil {
		return r.overtaken(err)
	}
	r.lease = lease
	if err := r.renew(ctx); err != nil {
		return err
	}
	if err := restartHistoryScript.Run(ctx, r.client, []string{r.historyKey()}, "").Err(); err != nil {
		return r.server.failed("begin the restore", err)
	}
	return r.empty(ctx)
}

// awaitNoServer waits for the lease of one that has crashed to run out.
func (r *redisRestore) awaitNoServer(ctx context.Context) (store.Membership, error) {
	const looks = 20
	for range looks + 2 {
		if m, live, err := r.ReadMembership(ctx); !live {
			return m, err
		}
		select {
		case <-time.After(r.leaseTime / looks):
		case <-ctx.Done():
			return store.Membership{}, ctx.Err()
		}
	}
	return store.Membership{}, fmt.Errorf("%s is in use by a running server or another restore: stop all of those first", r.Place())
}

func (r *redisRestore) overtaken(err error) error {
	if errors.Is(err, store.ErrStale) {
		return fmt.Errorf("a server or another restore has started on %s meanwhile: stop that, and restore again", r.Place())
	}
	return err
}

func (r *redisRestore) renew(ctx context.Context) error {
	return r.overtaken(r.RenewLease(ctx, r.lease, r.leaseTime))
}

// empty deletes all of the world but its lease and its history.
func (r *redisRestore) empty(ctx context.Context) error {
	kept := append(r.worldKeys(), r.historyKey())
	return r.scan(ctx, "", "empty the store", func(keys []string) error {
		keys = slices.DeleteFunc(keys, func(key string) bool { return slices.Contains(kept, key) || !ofThisWorld(key[len(r.prefix):]) })
		return r.put(ctx, func(pipe redis.Pipeliner) {
			for _, key := range keys {
				pipe.Unlink(ctx, key)
			}
		})
	})
}

// ofThisWorld tells a key from that of a world whose prefix begins with this one's, as a workload's
// does. Names are escaped, so they have no colon.
func ofThisWorld(key string) bool {
	group, name, _ := strings.Cut(key, ":")
	switch group {
	case "player", "session", "claim", "secret", "account", "id":
		return !strings.Contains(name, ":")
	case "world":
		return !strings.Contains(name, ":") && !store.IsEntry(name) || strings.HasPrefix(name, "chunk:")
	}
	return group == "journal" || group == "rows" || store.IsEntry(key)
}

// put confirms what it writes, so that a failover cannot leave a gap.
func (r *redisRestore) put(ctx context.Context, fill func(redis.Pipeliner)) error {
	if err := r.renew(ctx); err != nil {
		return err
	}
	return r.server.failed("restore", r.confirmed(ctx, true, fill))
}

func (r *redisRestore) PutChunk(ctx context.Context, name string, data []byte) error {
	if err := r.renew(ctx); err != nil {
		return err
	}
	return r.redisStore.PutChunk(ctx, name, data)
}

func (r *redisRestore) PutCharacters(ctx context.Context, characters []store.Entry) error {
	return r.put(ctx, func(pipe redis.Pipeliner) {
		for _, c := range characters {
			if pipe.HSet(ctx, r.keys(c.Key)[0], "record", sealCharacter(c.Value)); r.mayEvict.Load() {
				pipe.SAdd(ctx, r.savedKey(), c.Key)
			}
		}
	})
}

func (r *redisRestore) PutEntries(ctx context.Context, entries []store.Entry) error {
	return r.put(ctx, func(pipe redis.Pipeliner) {
		for _, entry := range entries {
			pipe.Set(ctx, r.prefix+entry.Key, entry.Value, 0)
		}
	})
}

func (r *redisRestore) Finish(ctx context.Context, world Restored) error {
	err := r.SaveCheckpoint(ctx, r.lease, world.Tick, world.Index, world.Chunks...)
	if err == nil && world.Secret != nil {
		err = r.SetSecret(ctx, LoginSecret, world.Secret)
	}
	if err != nil {
		return r.overtaken(err)
	}
	return r.put(ctx, func(pipe redis.Pipeliner) {
		labelScript.Eval(ctx, pipe, []string{r.historyKey()}, world.Label.World, world.Label.Secret, r.stamps.String())
		finishRestoreScript.Eval(ctx, pipe, []string{r.historyKey()}, r.stamps.String())
	})
}

var finishRestoreScript = redis.NewScript(luaVerified + `return redis.call('HDEL', history, '` + restoringField + `')`)

// Close ends the lease, so that the next process need not wait for it.
func (r *redisRestore) Close() error {
	if r.lease != (store.WorldLease{}) {
		ctx, cancel := context.WithTimeout(context.Background(), r.leaseTime)
		defer cancel()
		_ = r.RenewLease(ctx, r.lease, 0) // or else it runs out
	}
	return r.redisStore.Close()
}

func (s *redisStore) checkNoRestore(ctx context.Context) error {
	restoring, err := s.client.HExists(ctx, s.historyKey(), restoringField).Result()
	if restoring {
		return errUnfinishedRestore(s.Place())
	}
	return s.server.failed("check the store", err)
}
