package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// commitScript stores the index of a checkpoint in KEYS[3] and its copy in KEYS[4], if KEYS[5] lists
// the chunks that follow its other arguments. Like all the world's scripts it uses the players' prelude:
// KEYS[1] is the lease, with the generation as its fence, the token as its holder and the tick as its
// seq, and KEYS[2] exists while the lease is live.
//
// After a loss the older checkpoint is the only one that fits the characters, so it stays.
// An emptied Redis has none to keep, and gets the world, which is all that is left.
var commitScript = newScript(luaHistory + luaPrelude + `
local fence, holder, tick, index = ARGV[1], ARGV[2], ARGV[3], ARGV[4]
local checkpoint, copy, chunks = KEYS[3], KEYS[4], KEYS[5]
local refusal = loss()
if refusal then
  local v = redis.call('HMGET', history, 'lost', 'refilled')
  if not v[1] or not v[2] and redis.call('EXISTS', checkpoint) == 1 then return refusal end
end
local lease = hold(fence, holder)
if not lease or below(tick, lease.seq) then return 'stale' end
for i = 5, #ARGV do
  if redis.call('HEXISTS', chunks, ARGV[i]) == 0 then return 'incomplete' end
end
redis.call('HSET', player, 'seq', tick)
redis.call('UNLINK', checkpoint)
redis.call('HSET', checkpoint, '0', index)
redis.call('SET', copy, index)
redis.call('HSET', history, 'checkpoint', '1')
if refusal then redis.call('HSET', history, 'refilled', '1') end
return 'stored'
`)

func (s *redisStore) worldKeys() []string {
	return []string{s.home().fenceKey(), s.home().prefix + "world:node"}
}

// fenceKey is the world's lease at home, and a copy of it in every other slot.
func (p *redisSlot) fenceKey() string { return p.prefix + "world:lease" }

var fenceScript = newScript(luaPrelude + `
if not below(ARGV[1], redis.call('HGET', KEYS[1], 'fence') or '0') then redis.call('HSET', KEYS[1], 'fence', ARGV[1], 'holder', ARGV[2]) end
return 1
`)

// spreadFence ends the earlier generations' writes in the slots that cannot see the lease itself.
func (s *redisStore) spreadFence(ctx context.Context, lease store.WorldLease) error {
	return inParallel(s.slots[1:], func(slot *redisSlot) error {
		_, err := slot.confirm(ctx, fenceScript.with([]string{slot.fenceKey()}, lease.Generation, lease.Token))
		return err
	})
}

func (s *redisStore) damagedLease() error {
	return fmt.Errorf("the key %s is damaged; delete it", s.worldKeys()[0])
}

// checkpointKey is a hash of numbered pieces. An index is one, and a checkpoint of format 1 many.
func (s *redisStore) checkpointKey() string { return s.home().prefix + "world:checkpoint" }

func (s *redisStore) indexCopyKey() string { return s.home().prefix + "world:checkpoint-copy" }

func (s *redisStore) LoadCheckpoint(ctx context.Context, lease store.WorldLease) ([]byte, error) {
	// The world is about to rest on all that Redis has now, whoever wrote it.
	if _, err := s.home().confirm(ctx); err != nil {
		return nil, s.server.failed("read the world's checkpoint", err)
	}
	if err := s.checkNoRestore(ctx); err != nil { // it may have begun since the store was opened
		return nil, err
	}
	index, failure := s.ReadCheckpoint(ctx)
	if stored, _, err := s.ReadMembership(ctx); err != nil {
		return nil, err
	} else if stored.WorldLease != lease {
		return nil, store.ErrStale
	}
	if err := s.spreadFence(ctx, lease); err != nil {
		return nil, s.server.failed("begin a generation", err)
	}
	return index, failure
}

func (s *redisStore) ReadCheckpoint(ctx context.Context) ([]byte, error) {
	pieces, err := s.home().readHash(ctx, s.checkpointKey())
	if !redis.HasErrorPrefix(err, "WRONGTYPE") && len(pieces) == 0 {
		return nil, s.server.failed("read the world's checkpoint", err)
	}
	record := []byte{} // the checksum finds any damage
	for i := range len(pieces) {
		record = append(record, pieces[strconv.Itoa(i)]...)
	}
	index, damage := unsealCheckpoint(record)
	if damage == nil {
		return index, nil
	}
	if record, err = stringOf(s.home().do(ctx, plain("get", s.indexCopyKey()))); err != nil || record == nil {
		return nil, cmp.Or(s.server.failed("read the world's checkpoint", err), damage)
	}
	return unsealCheckpoint(record)
}

func (s *redisStore) SaveCheckpoint(ctx context.Context, lease store.WorldLease, tick uint64, index []byte, chunks ...string) error {
	err := s.checkChunks(ctx, chunks)
	if err == nil {
		err = s.commit(ctx, lease, tick, index, chunks)
	}
	if errors.Is(err, store.ErrStale) {
		return store.ErrStale
	}
	return s.server.failed("save the world's checkpoint", err)
}

func (s *redisStore) commit(ctx context.Context, lease store.WorldLease, tick uint64, index []byte, chunks []string) error {
	home, args := s.home(), []any{lease.Generation, lease.Token, tick, envelope.Seal(index)}
	for _, name := range chunks {
		if s.slotOf(name) == home {
			args = append(args, name)
		}
	}
	outcome, err := home.confirm(ctx, commitScript.with(append(s.worldKeys(), s.checkpointKey(), s.indexCopyKey(), home.chunkListKey()), args...))
	switch {
	case outcome == nil:
	case outcome[0].Val() == "stale":
		return store.ErrStale
	case outcome[0].Val() == "incomplete":
		return store.ErrIncomplete
	}
	return err
}
