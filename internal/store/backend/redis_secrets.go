package backend

import (
	"context"
	"errors"
	"fmt"

	"github.com/redis/go-redis/v9"
)

var secretScript = redis.NewScript(`
redis.call('SET', KEYS[1], ARGV[1], 'NX')
return redis.call('GET', KEYS[1])
`)

func (s *redisStore) secretKey(name string) string { return s.prefix + "secret:" + name }

func (s *redisStore) Secret(ctx context.Context, name string) ([]byte, error) {
	secret, err := s.client.Get(ctx, s.secretKey(name)).Bytes()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return secret, s.server.failed("read the "+name+" secret", err)
}

func (s *redisStore) OfferSecret(ctx context.Context, name string, secret []byte) ([]byte, error) {
	stored, err := secretScript.Run(ctx, s.client, []string{s.secretKey(name)}, secret).Text()
	if err == nil && len(stored) < 32 {
		err = fmt.Errorf("the stored one is too short; delete %s", s.secretKey(name))
	} else if err == nil {
		s.secrets.Store(s.secretKey(name), stored)
	}
	return []byte(stored), s.server.failed("share the "+name+" secret", err)
}

func (s *redisStore) SetSecret(ctx context.Context, name string, secret []byte) error {
	return s.server.failed("share the "+name+" secret", s.client.Set(ctx, s.secretKey(name), secret, 0).Err())
}
