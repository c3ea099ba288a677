package backend

import (
	"cmp"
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
	readIndexScript = newScript(luaIndex + `return {'read', index or nil}`)
	swapIndexScript = newScript(luaIndex + `
if (index or '') ~= ARGV[3] and index ~= ARGV[4] then return {'changed'} end
redis.call('SET', KEYS[2], ARGV[4])
return {'swapped'}
`)
	createStreamScript = newScript(`
if redis.call('EXISTS', KEYS[2]) == 0 then redis.call('HSET', KEYS[2], 'last', '0') end
return 1
`)
	// An append has no stamp, since the numbers show a loss, and its node can mend that. KEYS[3] is the history,
	// which gets what the node has seen of other slots. It answers with the number that comes next, or 0 if none may.
	appendStreamScript = newScript(`
local fence, number = redis.call('HMGET', KEYS[2], 'last', 'sealed'), tonumber(ARGV[1])
if not fence[1] or fence[2] or redis.call('HEXISTS', KEYS[3], 'lost') == 1 then return 0 end
if number > fence[1] + 1 then return fence[1] + 1 end
if number == fence[1] + 1 then redis.call('XADD', KEYS[1], ARGV[1] .. '-0', 'e', ARGV[2]) end
-- A repeat writes too, so that WAIT has something to wait for.
redis.call('HSET', KEYS[2], 'last', math.max(number, tonumber(fence[1])))
if ARGV[4] ~= '' then redis.call('HSET', KEYS[3], ARGV[3], ARGV[4]) end
return number + 1
`)
	// sealStreamScript takes the last entry that this process knows to have been confirmed, and the last that
	// every process can know of. If only this one misses an entry, the others must be stopped.
	sealStreamScript = newScript(luaVerified + `
local fence = redis.pcall('HMGET', KEYS[2], 'last', 'first')
if fence.err or not tonumber(fence[1]) then return {} end
local last, confirmed = math.max(tonumber(fence[1]), tonumber(ARGV[2])), tonumber(ARGV[1])
redis.call('HSET', KEYS[2], 'sealed', '1', 'last', math.max(last, confirmed))
if confirmed > last then return lose() end
return {tonumber(fence[2]) or 1, last}
`)
	trimStreamScript = newScript(`
local fence, before = redis.call('HMGET', KEYS[2], 'last', 'sealed', 'first'), tonumber(ARGV[1])
if not fence[1] or fence[2] or before > fence[1] + 1 or before <= (tonumber(fence[3]) or 1) then return 0 end
redis.call('XTRIM', KEYS[1], 'MAXLEN', fence[1] + 1 - before)
return redis.call('HSET', KEYS[2], 'first', ARGV[1])
`)
)

func (s *redisStore) indexKeys() []string {
	return []string{s.worldKeys()[0], s.home().prefix + "world:journal"}
}

func (s *redisStore) streamKeys(name string) []string {
	key := s.slotOf(name).prefix + "journal:{" + name + "}"
	return []string{key, key + ":fence"}
}

func (s *redisStore) ReadJournalIndex(ctx context.Context, lease store.WorldLease) ([]byte, error) {
	switch reply, err := s.home().do(ctx, readIndexScript.with(s.indexKeys(), lease.Generation, lease.Token)).StringSlice(); {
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
	outcome, err := firstReply(s.home().confirm(ctx, swapIndexScript.with(s.indexKeys(), lease.Generation, lease.Token, string(old), string(next)))).StringSlice()
	if err != nil {
		return false, s.server.failed("write the journal's index", err)
	} else if outcome[0] == "stale" {
		return false, store.ErrStale
	}
	return outcome[0] == "swapped", nil
}

func (s *redisStore) CreateStream(ctx context.Context, name string) error {
	_, err := s.slotOf(name).confirm(ctx, createStreamScript.with(s.streamKeys(name)))
	return s.server.failed("begin a journal", err)
}

func (s *redisStore) AppendStream(ctx context.Context, name string, number uint64, entry []byte) error {
	slot := s.slotOf(name)
	all, err := slot.send(ctx, request{replicated: true, commands: []command{appendStreamScript.with(append(s.streamKeys(name), slot.historyKey()),
		number, envelope.Seal(entry), "seen:"+s.stamps.writerField(slot.index)+":journal", s.stamps.seen(slot.index, false))}})
	next, err := firstReply(all, cmp.Or(all.err(), err)).Uint64()
	if err == nil && next <= number { // the stream may not be all that has gone back
		err = slot.do(ctx, verifyScript.with(nil)).Err()
	}
	switch {
	case err != nil:
		return s.server.failed("write the journal", err)
	case next == 0:
		return store.ErrStale
	case next <= number:
		return fmt.Errorf("the stream %s in Redis at %s %w", s.streamKeys(name)[0], s.server.addr, store.StreamGapError{Next: next})
	}
	s.stamps.addOwn(store.Stamp{Writer: streamWriter(name), Micros: number})
	return nil
}

func (s *redisStore) SealStream(ctx context.Context, name string) (entries [][]byte, err error) {
	slot, keys := s.slotOf(name), s.streamKeys(name)
	span, err := firstReply(slot.confirm(ctx, sealStreamScript.with(keys, s.stamps.streamEnd(name), s.streamEnds[streamWriter(name)]))).Int64Slice()
	if err != nil {
		return nil, s.server.failed("seal the journal", err)
	} else if len(span) == 0 {
		return nil, fmt.Errorf("%w: the key %s is missing or damaged", store.ErrUnreadable, keys[1])
	}
	for number, last := span[0], span[1]; number <= last; {
		page, err := slot.do(ctx, plain("xrange", keys[0], number, "+", "count", min(last+1-number, entriesAtOnce))).Slice()
		if err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, s.server.failed("read the journal", err)
		}
		if len(page) == 0 {
			page = make([]any, 1)
		}
		for _, message := range page {
			entry, err := envelope.Unseal(streamRecord(message, number))
			if err != nil {
				return entries, fmt.Errorf("%w: entry %d of the stream %s is missing or damaged", store.ErrUnreadable, number, keys[0])
			}
			entries, number = append(entries, entry), number+1
		}
	}
	return entries, nil
}

// streamRecord returns the value of one of XRANGE's messages, or nil if that is not the entry of that number.
func streamRecord(message any, number int64) []byte {
	if parts, _ := message.([]any); len(parts) == 2 && parts[0] == strconv.FormatInt(number, 10)+"-0" {
		if fields, _ := parts[1].([]any); len(fields) == 2 {
			record, _ := fields[1].(string)
			return []byte(record)
		}
	}
	return nil
}

func (s *redisStore) TrimStream(ctx context.Context, name string, before uint64) error {
	return s.server.failed("trim the journal", s.slotOf(name).do(ctx, trimStreamScript.with(s.streamKeys(name), before)).Err())
}

func (s *redisStore) DeleteStream(ctx context.Context, name string) error {
	keys := s.streamKeys(name)
	return s.server.failed("delete an old journal", s.slotOf(name).do(ctx, plain("unlink", keys[0], keys[1])).Err())
}
