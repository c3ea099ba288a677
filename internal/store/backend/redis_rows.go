package backend

import (
	"context"
	"errors"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// A partition's rows are a hash, KEYS[1], and a sorted set of their keys, KEYS[2]. An empty value stands for none.
var (
	readRowsScript = redis.NewScript(luaVerified + `
local values = {}
for i, key in ipairs(ARGV) do values[i] = redis.call('HGET', KEYS[1], key) or '' end
return values
`)
	scanRowsScript = redis.NewScript(luaVerified + `
local rows = {}
for _, key in ipairs(redis.call('ZRANGEBYLEX', KEYS[2], ARGV[1], ARGV[2], 'LIMIT', 0, ARGV[3])) do
  rows[#rows + 1] = key
  rows[#rows + 1] = redis.call('HGET', KEYS[1], key) or 'missing'
end
return rows
`)
	// updateRowsScript takes the number of expected rows, those, and the writes.
	updateRowsScript = redis.NewScript(luaVerified + `
local writes = 2 + 2 * ARGV[1]
for i = 2, writes - 1, 2 do
  if (redis.call('HGET', KEYS[1], ARGV[i]) or '') ~= ARGV[i + 1] then return 0 end
end
for i = writes, #ARGV, 2 do
  if ARGV[i + 1] == '' then
    redis.call('HDEL', KEYS[1], ARGV[i])
    redis.call('ZREM', KEYS[2], ARGV[i])
  elseif redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) == 1 then
    redis.call('ZADD', KEYS[2], 0, ARGV[i])
  end
end
return 1
`)
)

func (s *redisStore) rowKeys(p store.Partition) []string {
	key := s.prefix + "rows:{" + hashTags[p] + "}"
	return []string{key, key + ":order", s.historyKey()}
}

func (s *redisStore) ReadRows(ctx context.Context, p store.Partition, keys ...string) ([][]byte, error) {
	if err := store.CheckRows(p); err != nil {
		return nil, err
	}
	args := make([]any, 0, len(keys)+1)
	for _, key := range keys {
		args = append(args, key)
	}
	records, err := readRowsScript.Run(ctx, s.client, s.rowKeys(p), append(args, s.stamps.String())...).StringSlice()
	if err != nil {
		return nil, s.server.failed("read rows", err)
	}
	values := make([][]byte, len(records))
	for i, record := range records {
		if values[i], err = unsealRow(p, keys[i], []byte(record)); err != nil {
			return nil, err
		}
	}
	return values, nil
}

func (s *redisStore) ScanRows(ctx context.Context, p store.Partition, prefix, after string, limit int) ([]store.Row, error) {
	if err := store.CheckRows(p); err != nil || limit <= 0 {
		return nil, err
	}
	reply, err := scanRowsScript.Run(ctx, s.client, s.rowKeys(p), "["+firstRowKey(prefix, after), endOfPrefix(prefix), limit, s.stamps.String()).StringSlice()
	if err != nil {
		return nil, s.server.failed("read rows", err)
	}
	var rows []store.Row
	for pair := range slices.Chunk(reply, 2) {
		value, err := unsealRow(p, pair[0], []byte(pair[1]))
		if err != nil {
			return nil, err
		}
		rows = append(rows, store.Row{Key: pair[0], Value: value})
	}
	return rows, nil
}

// endOfPrefix returns the bound for ZRANGEBYLEX that follows all keys with a prefix.
func endOfPrefix(prefix string) string {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return "(" + prefix[:i] + string([]byte{prefix[i] + 1})
		}
	}
	return "+"
}

// sentOnce is a command that go-redis must not send again, since its second answer would hide the first.
type sentOnce struct{ *redis.Cmd }

func (sentOnce) NoRetry() bool { return true }

func (s *redisStore) UpdateRows(ctx context.Context, p store.Partition, expect, write []store.Row) (bool, error) {
	if err := errors.Join(store.CheckRows(p, expect...), store.CheckRows(p, write...)); err != nil {
		return false, err
	}
	if met, err := expectationMet(ctx, s, p, expect); !met {
		return false, err
	}
	args := []any{len(expect)}
	for _, row := range slices.Concat(expect, write) {
		if row.Value == nil {
			args = append(args, row.Key, "")
		} else {
			args = append(args, row.Key, envelope.Seal(row.Value))
		}
	}
	var reply *redis.Cmd
	err := s.confirmed(ctx, true, func(pipe redis.Pipeliner) {
		reply = updateRowsScript.Eval(ctx, s.client.Pipeline(), s.rowKeys(p), append(args, s.stamps.String())...)
		_ = pipe.Process(ctx, sentOnce{reply}) // it only queues
	})
	return err == nil && reply.Val() == int64(1), s.server.failed("write rows", err)
}
