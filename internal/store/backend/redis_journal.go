package backend

import (
	"context"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// entriesAtOnce keeps one read of a stream from holding Redis up for long.
const entriesAtOnce = 256

// The index's scripts take the world's lease as KEYS[1], and the index as KEYS[2].
const luaIndex = `
local lease = redis.call('HMGET', KEYS[1], 'fence', 'holder')
if lease[1] ~= ARGV[1] or lease[2] ~= ARGV[2] then return {'stale'} end
local index = redis.pcall('GET', KEYS[2])
if type(index) == 'table' then index = 'damaged' end
`

// A stream's scripts take its entries as KEYS[1], and as KEYS[2] a hash with the last number and the seal.
var (
	readIndexScript = redis.NewScript(luaIndex + `return {'read', index or nil}`)
	swapIndexScript = redis.NewScript(luaIndex + `
if (index or '') ~= ARGV[3] and index ~= ARGV[4] then return {'changed'} end
redis.call('SET', KEYS[2], ARGV[4])
return {'swapped'}
`)
	createStreamScript = redis.NewScript(`
if redis.call('EXISTS', KEYS[2]) == 0 then redis.call('HSET', KEYS[2], 'last', '0') end
return 1
`)
	appendStreamScript = redis.NewScript(`
local fence, number = redis.call('HMGET', KEYS[2], 'last', 'sealed'), tonumber(ARGV[1])
if not fence[1] or fence[2] then return 'stale' end
if number > fence[1] + 1 then return 'gap' end
if number == fence[1] + 1 then
  redis.call('XADD', KEYS[1], ARGV[1] .. '-0', 'e', ARGV[2])
  redis.call('HSET', KEYS[2], 'last', ARGV[1])
end
return 'stored'
`)
	sealStreamScript = redis.NewScript(`
local fence = redis.pcall('HMGET', KEYS[2], 'last', 'first')
if fence.err or not tonumber(fence[1]) then return {} end
redis.call('HSET', KEYS[2], 'sealed', '1')
return {tonumber(fence[2]) or 1, tonumber(fence[1])}
`)
	trimStreamScript = redis.NewScript(`
local fence, before = redis.call('HMGET', KEYS[2], 'last', 'sealed', 'first'), tonumber(ARGV[1])
if not fence[1] or fence[2] or before > fence[1] + 1 or before <= (tonumber(fence[3]) or 1) then return 0 end
redis.call('XTRIM', KEYS[1], 'MAXLEN', fence[1] + 1 - before)
return redis.call('HSET', KEYS[2], 'first', ARGV[1])
`)
)

func (s *redisStore) indexKeys() []string {
	return []string{s.worldKeys()[0], s.prefix + "world:journal"}
}

// streamKeys have one hash tag, so that a stream and its fence are in one slot.
func (s *redisStore) streamKeys(name string) []string {
	key := s.prefix + "journal:{" + name + "}"
	return []string{key, key + ":fence"}
}

// runConfirmed is for a script whose loss must be noticed.
func (s *redisStore) runConfirmed(ctx context.Context, script *redis.Script, keys []string, args ...any) (reply *redis.Cmd, err error) {
	err = s.confirmed(ctx, true, func(pipe redis.Pipeliner) { reply = script.Eval(ctx, pipe, keys, args...) })
	return reply, err
}

func (s *redisStore) ReadJournalIndex(ctx context.Context, lease store.WorldLease) ([]byte, error) {
	switch reply, err := readIndexScript.Run(ctx, s.client, s.indexKeys(), lease.Generation, lease.Token).StringSlice(); {
	case err != nil:
		return nil, s.server.failed("read the journal's index", err)
	case reply[0] == "stale":
		return nil, store.ErrStale
	case len(reply) > 1:
		return []byte(reply[1]), nil
	}
	return nil, nil
}

func (s *redisStore) SwapJournalIndex(ctx context.Context, lease store.WorldLease, old, next []byte) (bool, error) {
	reply, err := s.runConfirmed(ctx, swapIndexScript, s.indexKeys(), lease.Generation, lease.Token, old, next)
	var outcome []string
	if err == nil {
		outcome, err = reply.StringSlice()
	}
	if err != nil {
		return false, s.server.failed("write the journal's index", err)
	} else if outcome[0] == "stale" {
		return false, store.ErrStale
	}
	return outcome[0] == "swapped", nil
}

func (s *redisStore) CreateStream(ctx context.Context, name string) error {
	_, err := s.runConfirmed(ctx, createStreamScript, s.streamKeys(name))
	return s.server.failed("begin a journal", err)
}

func (s *redisStore) AppendStream(ctx context.Context, name string, number uint64, entry []byte) error {
	switch reply, err := s.runConfirmed(ctx, appendStreamScript, s.streamKeys(name), number, envelope.Seal(entry)); {
	case err != nil:
		return s.server.failed("write the journal", err)
	case reply.Val() == "stale":
		return store.ErrStale
	case reply.Val() == "gap":
		return fmt.Errorf("%w: the stream %s in Redis at %s has gone back; %s", store.ErrLost, s.streamKeys(name)[0], s.server.addr, lossRemedy)
	}
	return nil
}

func (s *redisStore) SealStream(ctx context.Context, name string) (entries [][]byte, err error) {
	keys := s.streamKeys(name)
	reply, err := s.runConfirmed(ctx, sealStreamScript, keys)
	var span []int64
	if err == nil {
		span, err = reply.Int64Slice()
	}
	if err != nil {
		return nil, s.server.failed("seal the journal", err)
	} else if len(span) == 0 {
		return nil, fmt.Errorf("%w: the key %s is missing or damaged", store.ErrUnreadable, keys[1])
	}
	for number, last := span[0], span[1]; number <= last; {
		page, err := s.client.XRangeN(ctx, keys[0], strconv.FormatInt(number, 10), "+", min(last+1-number, entriesAtOnce)).Result()
		if err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, s.server.failed("read the journal", err)
		}
		if len(page) == 0 {
			page = make([]redis.XMessage, 1)
		}
		for _, message := range page {
			record, _ := message.Values["e"].(string)
			entry, err := envelope.Unseal([]byte(record))
			if err != nil || message.ID != strconv.FormatInt(number, 10)+"-0" {
				return entries, fmt.Errorf("%w: entry %d of the stream %s is missing or damaged", store.ErrUnreadable, number, keys[0])
			}
			entries, number = append(entries, entry), number+1
		}
	}
	return entries, nil
}

func (s *redisStore) TrimStream(ctx context.Context, name string, before uint64) error {
	return s.server.failed("trim the journal", trimStreamScript.Run(ctx, s.client, s.streamKeys(name), before).Err())
}

func (s *redisStore) DeleteStream(ctx context.Context, name string) error {
	return s.server.failed("delete an old journal", s.client.Unlink(ctx, s.streamKeys(name)...).Err())
}
