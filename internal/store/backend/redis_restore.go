package backend

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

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
// It takes whether to mark the restore.
var restartHistoryScript = newScript(luaHistory + `
local stamp = newStamp(0)
redis.call('DEL', history)
redis.call('HSET', history, 'born', stamp, 'written', stamp, 'accepted', stamp)
if ARGV[1] == '1' then redis.call('HSET', history, '` + restoringField + `', '1') end
return 1
`)

func (r *redisRestore) begin(ctx context.Context, replace bool) error {
	old, err := r.awaitNoServer(ctx)
	if err != nil {
		return err
	}
	h, err := r.home().readHash(ctx, r.home().historyKey())
	if err == nil && !replace && h[restoringField] == "" {
		var played bool
		if played, err = r.hasCheckpoint(ctx); err == nil && !played {
			played, err = r.hasCharacter(ctx)
		}
		if played {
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
	restart := func(slot *redisSlot) error {
		_, err := slot.confirm(ctx, restartHistoryScript.with(nil, slot == r.home()))
		return err
	}
	// No other slot may change before the mark at home is safe.
	if err = restart(r.home()); err == nil {
		err = inParallel(r.slots[1:], restart)
	}
	if err == nil {
		err = r.spreadFence(ctx, lease)
	}
	if err != nil {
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
	return r.scan(ctx, "", "empty the store", func(slot *redisSlot, keys []string) error {
		var commands []command
		for _, key := range keys {
			if ofThisWorld(key) && key != "world:lease" && key != "world:node" && key != "world:history" {
				commands = append(commands, plain("unlink", slot.prefix+key))
			}
		}
		return r.put(ctx, slot, commands...)
	})
}

var rowsKey = regexp.MustCompile(`^\d+(:order)?$`)

// ofThisWorld tells a key from that of a world whose prefix begins with this one's, as a workload's
// does. Names are escaped, so they have no colon.
func ofThisWorld(key string) bool {
	group, name, _ := strings.Cut(key, ":")
	switch group {
	case "player", "session", "claim", "secret", "account", "id":
		return !strings.Contains(name, ":")
	case "rows":
		return rowsKey.MatchString(name)
	case "world":
		return !strings.Contains(name, ":") && !store.IsEntry(name) || strings.HasPrefix(name, "chunk:")
	}
	return group == "journal" || store.IsEntry(key)
}

// put confirms what it writes, so that a failover cannot leave a gap.
func (r *redisRestore) put(ctx context.Context, slot *redisSlot, commands ...command) error {
	if err := r.renew(ctx); err != nil {
		return err
	}
	_, err := slot.confirm(ctx, commands...)
	return r.server.failed("restore", err)
}

// putEach is put for entries, each in the slot of its key.
func (r *redisRestore) putEach(ctx context.Context, entries []store.Entry, build func(*redisSlot, store.Entry) []command) error {
	if err := r.renew(ctx); err != nil {
		return err
	}
	return r.server.failed("restore", r.bySlot(len(entries), func(i int) string { return entries[i].Key }, func(slot *redisSlot, indexes []int) error {
		var commands []command
		for _, i := range indexes {
			commands = append(commands, build(slot, entries[i])...)
		}
		_, err := slot.confirm(ctx, commands...)
		return err
	}))
}

func (r *redisRestore) PutChunk(ctx context.Context, name string, data []byte) error {
	if err := r.renew(ctx); err != nil {
		return err
	}
	return r.redisStore.PutChunk(ctx, name, data)
}

func (r *redisRestore) PutCharacters(ctx context.Context, characters []store.Entry) error {
	return r.putEach(ctx, characters, func(slot *redisSlot, c store.Entry) []command {
		commands := []command{plain("hset", slot.playerKeys(c.Key)[0], "record", sealCharacter(c.Value))}
		if r.mayEvict.Load() {
			commands = append(commands, plain("sadd", slot.savedKey(), c.Key))
		}
		return commands
	})
}

func (r *redisRestore) PutEntries(ctx context.Context, entries []store.Entry) error {
	return r.putEach(ctx, entries, func(slot *redisSlot, entry store.Entry) []command {
		return []command{plain("set", slot.prefix+entry.Key, string(entry.Value))}
	})
}

func (r *redisRestore) PutRows(ctx context.Context, p store.Partition, rows []store.Row) error {
	err := r.renew(ctx)
	if err == nil {
		_, err = r.UpdateRows(ctx, p, nil, rows)
	}
	return err
}

func (r *redisRestore) Finish(ctx context.Context, world Restored) error {
	err := r.SaveCheckpoint(ctx, r.lease, world.Tick, world.Index, world.Chunks...)
	if err == nil && world.Secret != nil {
		err = r.SetSecret(ctx, LoginSecret, world.Secret)
	}
	if err != nil {
		return r.overtaken(err)
	}
	if err := r.Verify(ctx); err != nil { // a slot may have gone back since its last write
		return err
	}
	return r.put(ctx, r.home(), labelScript.with(nil, world.Label.World, world.Label.Secret), finishRestoreScript.with(nil))
}

var finishRestoreScript = newScript(luaVerified + `return redis.call('HDEL', history, '` + restoringField + `')`)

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
	restoring, err := s.home().do(ctx, plain("hexists", s.home().historyKey(), restoringField)).Bool()
	if restoring {
		return errUnfinishedRestore(s.Place())
	}
	return s.server.failed("check the store", err)
}
