package backend

import (
	"cmp"
	"context"
	"slices"
	"strconv"

	"github.com/worldmesh/worldmesh/internal/base/envelope"
	"github.com/worldmesh/worldmesh/internal/store"
)

// luaRows starts a script on a partition's rows, which are a hash, KEYS[1], and a sorted set of their keys, KEYS[2].
// Each keeps an empty key for good, so that its loss shows. The last argument is the history's field with the stamp
// of their last change. An empty value stands for none.
const luaRows = luaVerified + `
local field = table.remove(ARGV)
local changed = redis.call('HGET', history, field)
if changed and redis.call('EXISTS', KEYS[1], KEYS[2]) < 2 then return lose() end
`

// The scripts that read put that stamp before their results.
var (
	readRowsScript = newScript(luaRows + `
local values = {changed or '0'}
for i, key in ipairs(ARGV) do values[i + 1] = key ~= '' and redis.call('HGET', KEYS[1], key) or '' end
return values
`)
	scanRowsScript = newScript(luaRows + `
local rows = {changed or '0'}
for _, key in ipairs(redis.call('ZRANGEBYLEX', KEYS[2], ARGV[1], ARGV[2], 'LIMIT', 0, ARGV[3])) do
  rows[#rows + 1] = key
  rows[#rows + 1] = redis.call('HGET', KEYS[1], key) or 'missing'
end
return rows
`)
	// updateRowsScript takes the number of expected rows, those, and the writes.
	updateRowsScript = newScript(luaRows + `
local writes = 2 + 2 * ARGV[1]
for i = 2, writes - 1, 2 do
  if (redis.call('HGET', KEYS[1], ARGV[i]) or '') ~= ARGV[i + 1] then return 0 end
end
if not changed then
  redis.call('HSET', KEYS[1], '', '')
  redis.call('ZADD', KEYS[2], 0, '')
end
redis.call('HSET', history, field, newStamp(0), 'dirty', '1')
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

func (s *redisStore) onRows(script *script, p store.Partition, args ...any) command {
	key := s.slot(p).prefix + "rows:" + strconv.Itoa(int(p))
	return script.with([]string{key, key + ":order"}, append(args, "rows:"+strconv.Itoa(int(p)))...)
}

// readReplicated returns only what a failover cannot undo. Otherwise a node could take a letter that its sender,
// who has had no answer, then posts again.
func (p *redisSlot) readReplicated(ctx context.Context, read command) ([]string, error) {
	confirmed := p.store.stamps.latest(p.index)
	reply, err := p.do(ctx, read).StringSlice()
	if err != nil {
		return nil, err
	}
	if changed, _ := strconv.ParseUint(reply[0], 10, 64); changed > confirmed {
		if m, err := p.master(ctx); err != nil {
			return nil, err
		} else if m.replicas() == 0 {
			return reply[1:], nil
		}
		if reply, err = firstReply(p.confirm(ctx, read)).StringSlice(); err != nil {
			return nil, err
		}
	}
	return reply[1:], nil
}

func (s *redisStore) ReadRows(ctx context.Context, p store.Partition, keys ...string) ([][]byte, error) {
	if err := store.CheckRows(p); err != nil {
		return nil, err
	}
	args := make([]any, 0, len(keys)+1)
	for _, key := range keys {
		args = append(args, key)
	}
	records, err := s.slot(p).readReplicated(ctx, s.onRows(readRowsScript, p, args...))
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
	reply, err := s.slot(p).readReplicated(ctx, s.onRows(scanRowsScript, p, "["+firstRowKey(prefix, after), endOfPrefix(prefix), limit))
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

func (s *redisStore) UpdateRows(ctx context.Context, p store.Partition, expect, write []store.Row) (bool, error) {
	if err := cmp.Or(store.CheckRows(p, expect...), store.CheckRows(p, write...)); err != nil {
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
	update := &pendingCommit{ctx: ctx, commands: []command{s.onRows(updateRowsScript, p, args...)}, conditional: true}
	updated, err := firstReply(s.slot(p).await(update)).Bool()
	return updated, s.server.failed("write rows", err)
}
