package backend

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Each chunk is a key of its own, which no script or transaction touches. A hash lists them, so that
// finding them does not take a scan of all players.

// unlistedTTL clears a chunk away if its writer dies before it is listed.
const unlistedTTL = time.Minute

func (s *redisStore) chunkKey(name string) string { return s.prefix + "world:chunk:" + name }

func (s *redisStore) chunkListKey() string { return s.prefix + "world:chunks" }

func (s *redisStore) PutChunk(ctx context.Context, name string, data []byte) error {
	_, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		pipe.Set(ctx, s.chunkKey(name), envelope.Seal(data), unlistedTTL)
		pipe.HSet(ctx, s.chunkListKey(), name, "")
		pipe.Persist(ctx, s.chunkKey(name))
		return nil
	})
	return s.server.failed("save the world's checkpoint", err)
}

func (s *redisStore) ReadChunk(ctx context.Context, name string) ([]byte, error) {
	record, err := s.readString(ctx, s.chunkKey(name))
	if err != nil {
		return nil, s.server.failed("read the world's checkpoint", err)
	}
	return unsealChunk("the key "+s.chunkKey(name), record)
}

func (s *redisStore) ListChunks(ctx context.Context) ([]string, error) {
	listed, err := s.client.HGetAll(ctx, s.chunkListKey()).Result()
	return slices.Collect(maps.Keys(listed)), s.server.failed("save the world's checkpoint", err)
}

func (s *redisStore) DeleteChunks(ctx context.Context, names []string) error {
	_, err := s.client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, name := range names {
			pipe.Unlink(ctx, s.chunkKey(name))
			pipe.HDel(ctx, s.chunkListKey(), name)
		}
		return nil
	})
	return s.server.failed("delete an old checkpoint", err)
}

// checkChunks finds one that has been evicted or deleted. The commit itself finds one that a failover has
// lost, since its entry in the list is lost too.
func (s *redisStore) checkChunks(ctx context.Context, names []string) error {
	pipe, replies := s.client.Pipeline(), make([]*redis.IntCmd, len(names))
	for i, name := range names {
		replies[i] = pipe.Exists(ctx, s.chunkKey(name))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if i := slices.IndexFunc(replies, func(reply *redis.IntCmd) bool { return reply.Val() == 0 }); i >= 0 {
		return fmt.Errorf("%w: %s", store.ErrIncomplete, s.chunkKey(names[i]))
	}
	return nil
}
