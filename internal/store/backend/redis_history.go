package backend

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/atomic"

	"github.com/worldmesh/worldmesh/internal/store"
)

// A Redis that goes back, by a failover, a crash or a restore, has an earlier state that is right
// in itself. The harm comes from a running world that carries on with it: a character who has given
// an item away and left has it again. So each save ends with a stamp, the time on Redis's clock,
// stored for the process that wrote it. Every later script of a process names the stamps that it
// knows of, and is refused if one is missing. One stamp for all would not do, since a node that had
// lost nothing would write a newer one.
//
// The slots of a Redis Cluster go back each by itself, so each has its own stamps. With a stamp, a process
// also leaves what it knows of other slots and of the journal. A start can then tell that a write rests
// on one that is gone, although no process that knew of it is left.
//
// A slot's hash world:history has these fields, the last three only at home:
//
//	writer:ID       that process's last stamp
//	seen:ID…        what it knew then, and at its last append
//	rows:N          the stamp of the last change to that partition's rows
//	dirty           set, within a transaction, if that needs a stamp
//	born, written   the first stamp and the last
//	lost            set once a stamp is missed, to what written was then; it stops everyone
//	accepted        the stamp of the last start that accepted a loss
//	checkpoint      set once there has been a checkpoint
//	refilled        set once a checkpoint has been stored in spite of lost
//	world, secret   the label

// luaHistory takes the last key and the last argument, and defines loss, which returns an error to
// answer with, or nil. stampMicros is how long a stamp is asked for: a loss shows in the newer ones too.
const luaHistory = `
local history, expected, stampMicros = table.remove(KEYS), table.remove(ARGV), 24 * 3600 * 1000000

-- This fails on a replica, which may merely lag.
local function lose()
  local written = redis.call('HGET', history, 'written') or '0'
  redis.call('HSET', history, 'lost', written)
  return redis.error_reply('LOST ' .. written .. ' ' .. history)
end

local function loss()
  local v = redis.call('HMGET', history, 'lost', 'written', 'accepted')
  if v[1] then return redis.error_reply('LOST ' .. v[1] .. ' ' .. history) end
  local oldest = (tonumber(v[2]) or 0) - stampMicros
  for writer, stamp in expected:gmatch('(%x+)=(%d+)') do
    stamp = tonumber(stamp)
    if stamp > oldest and (tonumber(redis.call('HGET', history, 'writer:' .. writer)) or 0) < stamp then
      -- A process from before an accepted loss must stop, but must not stop those that came after.
      if stamp < (tonumber(v[3]) or 0) then return redis.error_reply('LOST accepted') end
      return lose()
    end
  end
end

-- Stamps keep rising even if the clock does not.
local function newStamp(after)
  local now, written = redis.call('TIME'), tonumber(redis.call('HGET', history, 'written')) or 0
  local stamp = string.format('%.0f', math.max(now[1] * 1000000 + now[2], written + 1, after + 1))
  redis.call('HSET', history, 'written', stamp)
  if written == 0 then redis.call('HSET', history, 'born', stamp) end
  return stamp
end
`

// luaVerified starts a script that must not run after a loss.
const luaVerified = luaHistory + `
do
  local refusal = loss()
  if refusal then return refusal end
end
`

var (
	verifyScript = newScript(luaVerified + `return 1`)
	// stampScript takes the writer, what it has seen, and whether to stamp even if nothing is dirty.
	stampScript = newScript(luaVerified + `
if redis.call('HDEL', history, 'dirty') == 0 and ARGV[3] == '0' then return 0 end
local stamp = newStamp(0)
redis.call('HSET', history, 'writer:' .. ARGV[1], stamp, 'seen:' .. ARGV[1], ARGV[2])
return stamp
`)
	// acceptScript takes a stamp that the operator accepts the loss of. Its further keys and arguments are those
	// of luaRows, for each partition: the order is rebuilt for rows that have lost a key.
	acceptScript = newScript(luaHistory + `
redis.call('HSET', history, 'accepted', newStamp(tonumber(ARGV[1])))
redis.call('HDEL', history, 'lost', 'refilled')
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HDEL', history, 'checkpoint') end
for i = 2, #ARGV do
  if redis.call('EXISTS', KEYS[2 * i - 2], KEYS[2 * i - 1]) < 2 then
    redis.call('UNLINK', KEYS[2 * i - 1])
    for _, key in ipairs(redis.call('HKEYS', KEYS[2 * i - 2])) do redis.call('ZADD', KEYS[2 * i - 1], 0, key) end
    redis.call('HDEL', history, ARGV[i])
  end
end
return 1
`)
)

func (p *redisSlot) historyKey() string { return p.prefix + "world:history" }

func (s *redisStore) Verify(ctx context.Context) error {
	var unsafe atomic.Error
	err := s.eachMaster(ctx, func(m *redisMaster, slots []*redisSlot) error {
		if err := s.verifySlots(ctx, m, slots); err != nil {
			return err
		}
		// A failover or an operator can change what the start has checked.
		settings, err := s.watch(ctx, m, false)
		if err == nil {
			unsafe.CompareAndSwap(nil, s.refuseUnsafe(m, settings))
		}
		return err
	})
	return cmp.Or(s.server.failed("check the store", err), unsafe.Load())
}

// verifySlots checks all of a master's in one round trip, and by itself each for which that fails.
func (s *redisStore) verifySlots(ctx context.Context, m *redisMaster, slots []*redisSlot) error {
	pipe, found := m.client.Pipeline(), make([]func(), len(slots))
	for i, slot := range slots {
		found[i] = s.stamps.checking(slot.index)
		pipe.Do(ctx, verifyScript.with(nil).encode(slot.historyKey(), s.stamps.expected(slot.index))...)
	}
	sent, _ := pipe.Exec(ctx) // each has its own error
	var failed []*redisSlot
	for i, reply := range sent {
		if reply.Err() == nil {
			found[i]()
		} else {
			failed = append(failed, slots[i])
		}
	}
	return inParallel(failed, func(slot *redisSlot) error { return slot.do(ctx, verifyScript.with(nil)).Err() })
}

func isLoss(err error) bool { return redis.HasErrorPrefix(err, "LOST") }

// lost words a script's refusal.
func (r redisServer) lost(refusal error) error {
	_, rest, _ := strings.Cut(refusal.Error(), "LOST ")
	since, history, _ := strings.Cut(rest, " ")
	if since == "accepted" {
		return fmt.Errorf("%w: Redis at %s has gone back, and another process has accepted that; start this one again", store.ErrLost, r.addr)
	}
	micros, _ := strconv.ParseUint(since, 10, 64)
	return fmt.Errorf("%w: Redis at %s %s%s; %s", store.ErrLost, r.addr, describeLoss(micros), r.where(history), r.lossRemedy())
}

// where names the slot of a history key, if there are several.
func (r redisServer) where(history string) string {
	if !r.cluster {
		return ""
	}
	return " in the keys " + strings.TrimSuffix(history, "world:history") + "*"
}

func (r redisServer) lossRemedy() string {
	if r.cluster {
		return "bring back the newest data of their master, or restore a backup of the world; --accept-loss goes on with parts from different moments, " +
			"which can double and lose items"
	}
	return "restore its newest data, or serve once with --accept-loss to go on from what it has"
}

// describeLoss takes the last stamp that Redis still has.
func describeLoss(micros uint64) string {
	if micros == 0 {
		return "has been emptied"
	}
	return "has gone back to " + stampTime(micros)
}

func stampTime(micros uint64) string { return time.UnixMicro(int64(micros)).UTC().Format(time.RFC3339) }
