package backend

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/store"
)

var (
	readMembershipScript = newScript(`
local v = redis.call('HMGET', KEYS[1], 'fence', 'holder', 'roll')
return {v[1] or '0', v[2] or '', v[3] or '', tostring(redis.call('EXISTS', KEYS[2]))}
`)
	swapMembershipScript = newScript(`
local v = redis.call('HMGET', KEYS[1], 'fence', 'holder', 'roll')
local function is(i) return (v[1] or '0') == ARGV[i] and (v[2] or '') == ARGV[i + 1] and (v[3] or '') == ARGV[i + 2] end
if is(4) then return 1 end
if not is(1) then return 0 end
if v[2] ~= ARGV[5] then
  redis.call('HSET', KEYS[1], 'seq', '0')
  redis.call('HDEL', KEYS[1], 'released')
end
redis.call('HSET', KEYS[1], 'fence', ARGV[4], 'holder', ARGV[5], 'roll', ARGV[6])
return 1
`)
	renewLeaseScript = newScript(luaPrelude + `
if not hold(ARGV[1], ARGV[2]) then return 0 end
if ARGV[3] == '0' then redis.call('DEL', session) else redis.call('SET', session, 'a cluster', 'PX', ARGV[3]) end
return 1
`)
)

func (s *redisStore) ReadMembership(ctx context.Context) (store.Membership, bool, error) {
	reply, err := s.home().do(ctx, readMembershipScript.with(s.worldKeys())).StringSlice()
	if err != nil {
		return store.Membership{}, false, s.server.failed("read the cluster's membership", err)
	}
	generation, err := strconv.ParseUint(reply[0], 10, 64)
	if err != nil {
		return store.Membership{}, false, s.server.failed("read the cluster's membership", s.damagedLease())
	}
	return store.Membership{WorldLease: store.WorldLease{Generation: generation, Token: reply[1]}, Data: []byte(reply[2])}, reply[3] == "1", nil
}

func (s *redisStore) SwapMembership(ctx context.Context, old, next store.Membership) error {
	// A membership is put back if Redis has lost it, and nodes that come later need the secrets too.
	for key, secret := range s.secrets.Range {
		if err := s.home().do(ctx, plain("setnx", key, secret)).Err(); err != nil {
			return s.server.failed("change the cluster's membership", err)
		}
	}
	swapped, err := s.home().do(ctx, swapMembershipScript.with(s.worldKeys(),
		old.Generation, old.Token, old.Data, next.Generation, next.Token, next.Data)).Bool()
	if err == nil && !swapped {
		return store.ErrStale
	}
	return s.server.failed("change the cluster's membership", err)
}

func (s *redisStore) RenewLease(ctx context.Context, lease store.WorldLease, ttl time.Duration) error {
	renewed, err := s.home().do(ctx, renewLeaseScript.with(s.worldKeys(), lease.Generation, lease.Token, ttl.Milliseconds())).Bool()
	if err == nil && !renewed {
		return store.ErrStale
	}
	return s.server.failed("renew the world's lease", err)
}

var secretScript = newScript(`
redis.call('SET', KEYS[1], ARGV[1], 'NX')
return redis.call('GET', KEYS[1])
`)

func (s *redisStore) secretKey(name string) string { return s.home().prefix + "secret:" + name }

func (s *redisStore) Secret(ctx context.Context, name string) ([]byte, error) {
	secret, err := s.home().do(ctx, plain("get", s.secretKey(name))).Text()
	if errors.Is(err, redis.Nil) {
		return nil, nil
	}
	return []byte(secret), s.server.failed("read the "+name+" secret", err)
}

func (s *redisStore) OfferSecret(ctx context.Context, name string, secret []byte) ([]byte, error) {
	stored, err := s.home().do(ctx, secretScript.with([]string{s.secretKey(name)}, secret)).Text()
	if err == nil && len(stored) < 32 {
		err = fmt.Errorf("the stored one is too short; delete %s", s.secretKey(name))
	} else if err == nil {
		s.secrets.Store(s.secretKey(name), stored)
	}
	return []byte(stored), s.server.failed("share the "+name+" secret", err)
}

func (s *redisStore) SetSecret(ctx context.Context, name string, secret []byte) error {
	return s.server.failed("share the "+name+" secret", s.home().do(ctx, plain("set", s.secretKey(name), secret)).Err())
}
