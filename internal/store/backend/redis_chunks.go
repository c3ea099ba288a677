package backend

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// Each chunk is a key of its own, which no script touches. A hash in its slot lists it, so that
// finding them does not take a scan of all players.

func (p *redisSlot) chunkKey(name string) string { return p.prefix + "world:chunk:" + name }

func (p *redisSlot) chunkListKey() string { return p.prefix + "world:chunks" }

// PutChunk needs no stamp, since each commit looks for its chunks.
func (s *redisStore) PutChunk(ctx context.Context, name string, data []byte) error {
	slot := s.slotOf(name)
	_, err := slot.run(ctx, request{atomic: true, replicated: s.cluster != nil, commands: []command{
		plain("set", slot.chunkKey(name), envelope.Seal(data)), plain("hset", slot.chunkListKey(), name, ""),
	}})
	return s.server.failed("save the world's checkpoint", err)
}

func (s *redisStore) ReadChunk(ctx context.Context, name string) ([]byte, error) {
	slot := s.slotOf(name)
	record, err := stringOf(slot.do(ctx, plain("get", slot.chunkKey(name))))
	if err != nil {
		return nil, s.server.failed("read the world's checkpoint", err)
	}
	return unsealChunk("the key "+slot.chunkKey(name), record)
}

func (s *redisStore) ListChunks(ctx context.Context) ([]string, error) {
	names := make([][]string, len(s.slots))
	err := s.eachSlot(func(slot *redisSlot) error {
		listed, err := slot.readHash(ctx, slot.chunkListKey())
		names[slot.index] = slices.Collect(maps.Keys(listed))
		return err
	})
	return slices.Concat(names...), s.server.failed("save the world's checkpoint", err)
}

func (s *redisStore) DeleteChunks(ctx context.Context, names []string) error {
	return s.server.failed("delete an old checkpoint", s.bySlot(len(names), func(i int) string { return names[i] }, func(slot *redisSlot, indexes []int) error {
		var r request
		for _, i := range indexes {
			r.commands = append(r.commands, plain("unlink", slot.chunkKey(names[i])), plain("hdel", slot.chunkListKey(), names[i]))
		}
		_, err := slot.run(ctx, r)
		return err
	}))
}

// checkChunks finds one that has been evicted, deleted or lost. The commit itself finds one of its own slot that
// a failover loses after this, since its entry in the list is lost too. The replicas of other slots have theirs.
func (s *redisStore) checkChunks(ctx context.Context, names []string) error {
	all, err := s.sendEach(ctx, names, func(slot *redisSlot, name string) command { return plain("exists", slot.chunkKey(name)) })
	for i := 0; err == nil && i < len(all); i++ {
		var found bool
		if found, err = all[i].Bool(); err == nil && !found {
			err = fmt.Errorf("%w: %s", store.ErrIncomplete, s.slotOf(names[i]).chunkKey(names[i]))
		}
	}
	return err
}
