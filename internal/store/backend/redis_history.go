package backend

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/worldmesh/worldmesh/internal/store"
)

// A Redis that goes back, by a failover, a crash or a restore, has an earlier state that is right
// in itself. The harm comes from a running world that carries on with it: a character who has given
// an item away and left has it again. So each save ends with a stamp, the time on Redis's clock,
// stored for the process that wrote it. Every later script of a process names the stamps that it
// knows of, and is refused if one is missing. One stamp for all would not do, since a node that had
// lost nothing would write a newer one.
//
// The hash world:history has these fields:
//
//	writer:ID       that process's last stamp
//	born, written   the first stamp and the last
//	lost            set once a stamp is missed, to what written was then; it stops everyone
//	accepted        the stamp of the last start that accepted a loss
//	checkpoint      set once there has been a checkpoint
//	refilled        set once a checkpoint has been stored in spite of lost
//	world, secret   the label

// stampLifetime is how long a stamp is asked for. A loss shows in the newer ones too.
const stampLifetime = 24 * time.Hour

// luaHistory takes the last key and the last argument, and defines loss, which returns an error to
// answer with, or nil. stampMicros is stampLifetime.
const luaHistory = `
local history, expected, stampMicros = table.remove(KEYS), table.remove(ARGV), 24 * 3600 * 1000000

local function loss()
  local v = redis.call('HMGET', history, 'lost', 'written', 'accepted')
  if v[1] then return redis.error_reply('LOST ' .. v[1]) end
  local oldest = (tonumber(v[2]) or 0) - stampMicros
  for writer, stamp in expected:gmatch('(%x+)=(%d+)') do
    stamp = tonumber(stamp)
    if stamp > oldest and (tonumber(redis.call('HGET', history, 'writer:' .. writer)) or 0) < stamp then
      -- A process from before an accepted loss must stop, but must not stop those that came after.
      if stamp < (tonumber(v[3]) or 0) then return redis.error_reply('LOST accepted') end
      -- This fails on a replica, which may merely lag.
      redis.call('HSET', history, 'lost', v[2] or '0')
      return redis.error_reply('LOST ' .. (v[2] or '0'))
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
	verifyScript = redis.NewScript(luaVerified + `return 1`)
	stampScript  = redis.NewScript(luaVerified + `
local stamp = newStamp(0)
redis.call('HSET', history, 'writer:' .. ARGV[1], stamp)
return stamp
`)
	// acceptScript takes a stamp that the operator accepts the loss of.
	acceptScript = redis.NewScript(luaHistory + `
redis.call('HSET', history, 'accepted', newStamp(tonumber(ARGV[1])))
redis.call('HDEL', history, 'lost', 'refilled')
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('HDEL', history, 'checkpoint') end
return 1
`)
)

// stamps are the confirmed writes that a process knows of. Any goroutine may use them.
type stamps struct {
	// own names this process, and last is its newest stamp.
	own  uint64
	last atomic.Uint64

	mu       sync.Mutex
	byWriter map[uint64]uint64
	newest   uint64
}

func (s *stamps) add(stamp store.Stamp) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byWriter == nil {
		s.byWriter = map[uint64]uint64{}
	}
	s.byWriter[stamp.Writer], s.newest = max(s.byWriter[stamp.Writer], stamp.Micros), max(s.newest, stamp.Micros)
	maps.DeleteFunc(s.byWriter, func(_, micros uint64) bool { return micros+uint64(stampLifetime.Microseconds()) < s.newest })
}

func (s *stamps) latest() uint64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.newest
}

// String returns them as luaHistory reads them.
func (s *stamps) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var text []byte
	for writer, micros := range s.byWriter {
		text = fmt.Appendf(text, "%x=%d ", writer, micros)
	}
	return string(text)
}

func (s *redisStore) historyKey() string { return s.prefix + "world:history" }

func (s *redisStore) Stamp() store.Stamp {
	return store.Stamp{Writer: s.stamps.own, Micros: s.stamps.last.Load()}
}

func (s *redisStore) Expect(stamp store.Stamp) { s.stamps.add(stamp) }

// confirmed sends what fill adds to a pipeline, and then a stamp. With replicate it waits for a
// replica if there is one, so that an ordinary failover loses nothing that has been confirmed.
func (s *redisStore) confirmed(ctx context.Context, replicate bool, fill func(redis.Pipeliner)) error {
	select {
	case s.confirming <- struct{}{}:
		defer func() { <-s.confirming }()
	case <-ctx.Done():
		return ctx.Err()
	}
	pipe := s.client.Pipeline()
	fill(pipe)
	stamped := stampScript.Eval(ctx, pipe, []string{s.historyKey()}, strconv.FormatUint(s.stamps.own, 16), s.stamps.String())
	var acknowledged *redis.Cmd
	if replicate && s.hasReplica() {
		wait := replicaWait
		if deadline, bounded := ctx.Deadline(); bounded { // leave time to learn that the replica has gone
			wait = max(min(wait, time.Until(deadline)/2), time.Millisecond)
		}
		acknowledged = pipe.Do(ctx, "WAIT", 1, wait.Milliseconds())
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return err
	}
	if acknowledged != nil && acknowledged.Val() == int64(0) {
		// A master whose replica has gone cannot fail over, so its own answer is enough.
		if _, err := s.watchServer(ctx); err != nil || s.hasReplica() {
			return errors.New("no replica has taken the write; check the replicas' load and network")
		}
	}
	micros, err := stamped.Uint64()
	if err != nil {
		return fmt.Errorf("unexpected reply: %w", err)
	}
	s.stamps.last.Store(micros)
	s.stamps.add(s.Stamp())
	return nil
}

func (s *redisStore) Verify(ctx context.Context) error {
	if err := verifyScript.Run(ctx, s.client, []string{s.historyKey()}, s.stamps.String()).Err(); err != nil {
		return s.server.failed("check the store", err)
	}
	// A failover or an operator can change what the start has checked.
	settings, err := s.watchServer(ctx)
	if err != nil {
		return s.server.failed("check the store", err)
	}
	return s.refuseUnsafe(settings)
}

// lost words a script's refusal.
func (r redisServer) lost(refusal error) error {
	_, since, _ := strings.Cut(refusal.Error(), "LOST ")
	if since == "accepted" {
		return fmt.Errorf("%w: Redis at %s has gone back, and another process has accepted that; start this one again", store.ErrLost, r.addr)
	}
	micros, _ := strconv.ParseUint(since, 10, 64)
	return fmt.Errorf("%w: Redis at %s %s; %s", store.ErrLost, r.addr, describeLoss(micros), lossRemedy)
}

const lossRemedy = "restore its newest data, or serve once with --accept-loss to go on from what it has"

// describeLoss takes the last stamp that Redis still has.
func describeLoss(micros uint64) string {
	if micros == 0 {
		return "has been emptied"
	}
	return "has gone back to " + stampTime(micros)
}

func stampTime(micros uint64) string { return time.UnixMicro(int64(micros)).UTC().Format(time.RFC3339) }
