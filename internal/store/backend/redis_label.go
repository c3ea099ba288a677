package backend

import (
	"context"
	"encoding/json"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/store"
)

// labelScript runs once for each process, so it also clears away the stamps of those long gone.
var labelScript = redis.NewScript(luaVerified + `
redis.call('HSET', history, 'world', ARGV[1], 'secret', ARGV[2])
local fields, oldest = redis.call('HGETALL', history), (tonumber(redis.call('HGET', history, 'written')) or 0) - stampMicros
for i = 1, #fields, 2 do
  if fields[i]:match('^writer:') and (tonumber(fields[i + 1]) or 0) < oldest then redis.call('HDEL', history, fields[i]) end
end
return 1
`)

func (s *redisStore) Label(ctx context.Context) (Label, error) {
	fields, err := s.client.HGetAll(ctx, s.historyKey()).Result()
	if label := (Label{World: fields["world"], Secret: fields["secret"]}); err != nil || label.World != "" {
		return label, s.server.failed("read the world's name", err)
	}
	// A world that has no label yet may be named in its cluster's roll.
	if saved, err := s.client.Exists(ctx, s.checkpointKey()).Result(); saved == 0 {
		return Label{}, s.server.failed("read the world's name", err)
	}
	record, _, _ := s.ReadMembership(ctx) // whatever claims the world reports a damaged one
	var cluster struct {
		store.WorldLease
		World map[string]string `json:"world"`
	}
	if json.Unmarshal(record.Data, &cluster) == nil && cluster.WorldLease == record.WorldLease {
		return Label{World: cluster.World["world.name"]}, nil
	}
	return Label{}, nil
}

func (s *redisStore) SetLabel(ctx context.Context, label Label) error {
	if err := labelScript.Run(ctx, s.client, []string{s.historyKey()}, label.World, label.Secret, s.stamps.String()).Err(); err != nil {
		return s.server.failed("store the world's name", err)
	}
	s.labelled.Store(true)
	s.writeNote()
	return nil
}
