package backend

import (
	"bytes"
	"context"
	"errors"

	"github.com/redis/go-redis/v9"
	bolt "go.etcd.io/bbolt"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
)

func (s *fileStore) ReadCharacters(ctx context.Context, names []string) ([][]byte, error) {
	records := make([][]byte, len(names))
	err := s.db.View(func(tx *bolt.Tx) error {
		for i, name := range names {
			// Damage costs only that player's login, which reports it.
			_ = guarded(func() (err error) {
				records[i], err = envelope.Unseal(bytes.Clone(tx.Bucket(characterBucket).Get([]byte(name))))
				return err
			})
		}
		return ctx.Err()
	})
	return records, s.failed("read characters", err)
}

func (s *redisStore) ReadCharacters(ctx context.Context, names []string) ([][]byte, error) {
	pipe, replies := s.client.Pipeline(), make([]*redis.StringCmd, len(names))
	for i, name := range names {
		replies[i] = pipe.HGet(ctx, s.keys(name)[0], "record")
	}
	_, _ = pipe.Exec(ctx) // each reply has its own error
	records := make([][]byte, len(names))
	for i, reply := range replies {
		sealed, err := reply.Bytes()
		if err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, s.server.failed("read characters", err)
		}
		records[i], _ = envelope.Unseal(sealed) // damage costs only that player's login, which reports it
	}
	return records, nil
}
