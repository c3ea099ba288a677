package backend

// go-redis resends a command whose reply is late, so every script must be safe
// to run again, even after other scripts have run in between.
//
// In each, KEYS[1] is the player, a hash of fence, holder, node, seq, released
// and record that never expires, and KEYS[2] is the session, a resume
// hash with a TTL.

const luaPrelude = `
local player, session = KEYS[1], KEYS[2]

-- Lua's numbers are doubles, so 64-bit counters are compared as decimal text.
local function below(a, b)
  return #a < #b or (#a == #b and a < b)
end

-- Returns nil if the key holds something that these scripts did not write.
local function readLease()
  local v = redis.pcall('HMGET', player, 'fence', 'holder', 'seq', 'released')
  if v.err then return nil end
  local lease = {fence = v[1] or '0', holder = v[2], seq = v[3] or '0', released = v[4]}
  if lease.fence:match('^%d+$') and lease.seq:match('^%d+$') then return lease end
end

local function grant(fence, holder)
  redis.call('HSET', player, 'fence', fence, 'holder', holder, 'seq', '0')
  redis.call('HDEL', player, 'released', 'node')
end

-- Returns the lease if it holds the name, or nil. A fence above the stored one
-- means that Redis has lost the claim, so it is granted again.
local function hold(fence, holder)
  local lease = readLease()
  if not lease then return nil end
  if below(lease.fence, fence) then
    grant(fence, holder)
    redis.call('DEL', session)
    return {seq = '0'}
  end
  if lease.fence == fence and lease.holder == holder then return lease end
end
`

// luaFenced is luaPrelude for a player's scripts, which must take their keys and arguments from
// onPlayer. A caller whose generation has ended, or whose confirmed writes are gone, can write nothing.
const luaFenced = luaVerified + luaBatched

// luaBatched is luaFenced for the scripts that follow a batchScript. Their last key is the slot's fence. Their last
// arguments are whether that must exist, the caller's lease, or empty, and the field that batchScript sets.
const luaBatched = luaPrelude + `
local refused, worldHolder, worldFence, required = table.remove(ARGV), table.remove(ARGV), table.remove(ARGV), table.remove(ARGV)
local world = redis.call('HMGET', KEYS[#KEYS], 'fence', 'holder', refused)
if world[3] then return redis.error_reply(world[3]) end
if worldFence ~= '' and required == '1' and not world[1] then
  return redis.error_reply('FENCED the key ' .. KEYS[#KEYS] .. ' is missing; stop all nodes and start them again, which puts it back')
end
if worldFence ~= '' and world[1] and not below(world[1], worldFence) and world[2] ~= worldHolder then
  return redis.error_reply('FENCED the world has gone on without this process')
end
`

// batchScript compares the stamps once for a whole pipeline. It leaves a loss in the slot's fence,
// which the scripts after it read anyway.
var batchScript = newScript(luaHistory + `
local refusal = loss()
if refusal then redis.call('HSET', KEYS[1], ARGV[1], refusal.err) end
return refusal or 1
`)

// claimScript answers {outcome} or {'claimed', fence[, record]}. KEYS[3] is the
// claim's receipt, which stops a resent claim from displacing a later one.
var claimScript = newScript(luaFenced + `
local holder, node, resumeHash, presented, ttlMillis, receiptMillis, keepSession = unpack(ARGV)
local lease = readLease()
if not lease then return {'damaged'} end

local fence = redis.call('GET', KEYS[3])
if not fence then
  if presented ~= '' and redis.pcall('GET', session) ~= presented then return {'no session'} end
  -- A counter alone would start again in an emptied Redis, below the leases
  -- still in use. Microseconds keep rising, and fit a double until 2255.
  local now = redis.call('TIME')
  fence = string.format('%.0f', math.max(lease.fence + 1, now[1] * 1000000 + now[2]))
  grant(fence, holder)
  redis.call('HSET', player, 'node', node)
  if keepSession ~= '1' then redis.call('SET', session, resumeHash, 'PX', ttlMillis) end
  redis.call('SET', KEYS[3], fence, 'PX', receiptMillis)
end
return {'claimed', fence, redis.call('HGET', player, 'record') or nil}
`)

// saveScript and renewScript answer 1, or 0 for stale.
var saveScript = newScript(luaBatched + `
local fence, holder, seq, record = unpack(ARGV)
local lease = hold(fence, holder)
if not lease or below(seq, lease.seq) then return 0 end
redis.call('HSET', player, 'seq', seq, 'record', record)
return 1
`)

var renewScript = newScript(luaBatched + `
local fence, holder, resumeHash, ttlMillis = unpack(ARGV)
local lease = hold(fence, holder)
if not lease or lease.released then return 0 end
redis.call('SET', session, resumeHash, 'PX', ttlMillis)
return 1
`)

// releaseScript leaves a mark, so that a late renewal cannot revive the session.
var releaseScript = newScript(luaFenced + `
if hold(ARGV[1], ARGV[2]) then
  redis.call('DEL', session)
  redis.call('HSET', player, 'released', '1')
end
return 1
`)
