package backend

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// A checkpoint is a hash of numbered chunks. It is uploaded under a name of its
// own and then renamed into place, so no command keeps Redis from logins for long.
const (
	chunkBytes = 1 << 20
	// uploadTTL, counted from the last chunk, clears away what a crash left.
	uploadTTL = 30 * time.Second
)

// The world's scripts use the players' prelude: KEYS[1] is the lease, with the generation as its
// fence, the token as its holder and the tick as its seq, and KEYS[2] exists while the lease is live.
var (
	// commitScript moves the upload, KEYS[4], to the checkpoint, KEYS[3].
	//
	// After a loss the older checkpoint is the only one that fits the characters, so it stays.
	// An emptied Redis has none to keep, and gets the world, which is all that is left.
	commitScript = redis.NewScript(luaHistory + luaPrelude + `
local fence, holder, tick, chunks = unpack(ARGV)
local checkpoint, upload = KEYS[3], KEYS[4]
local refusal = loss()
if refusal then
  local v = redis.call('HMGET', history, 'lost', 'refilled')
  if not v[1] or not v[2] and redis.call('EXISTS', checkpoint) == 1 then return refusal end
  redis.call('HSET', history, 'refilled', '1')
end
local lease = hold(fence, holder)
if not lease or below(tick, lease.seq) then
  redis.call('UNLINK', upload)
  return 'stale'
end
if redis.call('HGET', player, 'upload') == upload then return 'stored' end
if redis.call('HLEN', upload) ~= tonumber(chunks) then return 'incomplete' end
redis.call('HSET', player, 'seq', tick, 'upload', upload)
redis.call('UNLINK', checkpoint)
redis.call('RENAME', upload, checkpoint)
redis.call('PERSIST', checkpoint)
redis.call('HSET', history, 'checkpoint', '1')
return 'stored'
`)
)

func (s *redisStore) worldKeys() []string {
	return []string{s.prefix + "world:lease", s.prefix + "world:node"}
}

func (s *redisStore) damagedLease() error {
	return fmt.Errorf("the key %s is damaged; delete it", s.worldKeys()[0])
}

func (s *redisStore) checkpointKey() string { return s.prefix + "world:checkpoint" }

func (s *redisStore) LoadCheckpoint(ctx context.Context, lease store.WorldLease) ([]byte, error) {
	record, err := s.download(ctx)
	if err != nil {
		return nil, s.server.failed("read the world's checkpoint", err)
	}
	// Had another generation begun meanwhile, the chunks could be of two checkpoints.
	if stored, _, err := s.ReadMembership(ctx); err != nil {
		return nil, err
	} else if stored.WorldLease != lease {
		return nil, store.ErrStale
	}
	return unsealCheckpoint(record)
}

// download returns nil if there is no checkpoint. It leaves damage for the checksum to find.
func (s *redisStore) download(ctx context.Context) ([]byte, error) {
	// The world is about to rest on all that Redis has now, whoever wrote it.
	if err := s.confirmed(ctx, false, func(redis.Pipeliner) {}); err != nil {
		return nil, err
	}
	chunks, err := s.client.HLen(ctx, s.checkpointKey()).Result()
	if redis.HasErrorPrefix(err, "WRONGTYPE") {
		return []byte{}, nil
	} else if err != nil || chunks == 0 {
		return nil, err
	}
	record := []byte{}
	for i := range chunks {
		chunk, err := s.client.HGet(ctx, s.checkpointKey(), strconv.FormatInt(i, 10)).Bytes()
		if err != nil && !errors.Is(err, redis.Nil) {
			return nil, err
		}
		record = append(record, chunk...)
	}
	return record, nil
}

func (s *redisStore) SaveCheckpoint(ctx context.Context, lease store.WorldLease, tick uint64, data []byte) error {
	key := s.prefix + "world:upload:" + rand.Text()
	chunks, err := s.upload(ctx, key, envelope.Seal(data))
	if err == nil {
		err = s.commit(ctx, lease, tick, key, chunks)
	}
	if errors.Is(err, store.ErrStale) {
		return store.ErrStale
	} else if err != nil {
		// A full Redis needs the room now. If this fails, the upload expires.
		_ = s.client.Unlink(ctx, key).Err()
	}
	return s.server.failed("save the world's checkpoint", err)
}

func (s *redisStore) upload(ctx context.Context, key string, record []byte) (chunks int, err error) {
	for chunk := range slices.Chunk(record, chunkBytes) {
		pipe := s.client.TxPipeline()
		put := pipe.HSet(ctx, key, strconv.Itoa(chunks), chunk)
		pipe.PExpire(ctx, key, uploadTTL)
		if _, err := pipe.Exec(ctx); err != nil {
			// The transaction's own error does not say why it was refused.
			return 0, cmp.Or(put.Err(), err)
		}
		chunks++
	}
	return chunks, nil
}

func (s *redisStore) commit(ctx context.Context, lease store.WorldLease, tick uint64, uploadKey string, chunks int) error {
	keys := append(s.worldKeys(), s.checkpointKey(), uploadKey, s.historyKey())
	var outcome *redis.Cmd
	err := s.confirmed(ctx, true, func(pipe redis.Pipeliner) {
		outcome = commitScript.Eval(ctx, pipe, keys, lease.Generation, lease.Token, tick, chunks, s.stamps.String())
	})
	switch {
	case outcome == nil:
	case outcome.Val() == "stale":
		return store.ErrStale
	case outcome.Val() == "incomplete":
		return errors.New("part of the upload was lost")
	}
	return err
}
