-- Appends one commit to a scope's log, with its text, if what the writer relied on still holds.
--
-- KEYS 1-6  the scope's log, text, guards, snapshot, receipts and receipt expiry
-- KEYS 7-9  the partition's outbox, list of scopes and live sessions
-- KEYS 10.. one log for each of `watch`, then one set for each of `joins`, then the hash that
--           lists `session`, then the scope's indexes if it `erases`, then the guest's listings
--           that it `leaves`, then the ledger's
-- ARGV 1    JSON: id, seq and after (the writer's cursor), reads, writes, watch (last
--           commit ids), joins (members), and optionally scope (to list it), live, deletes,
--           patterns, session (its id, if it remembers), erases, leaves (a command and a member
--           for each), key, digest and ttl. Then ledger, counts (what to add to each counter),
--           size (of the entry and the text), limited, and then counted (all older scopes have
--           a size) or on a cluster sharded and room.
-- ARGV 2    the entry
-- ARGV 3    a snapshot, or ''
-- ARGV 4..  pairs of a reference and its text
--
-- Returns {status, entries after the cursor, detail}. Redis does not roll a script back, so every
-- check comes before the first write.

local log, text, guards, snapshot, receipts, expiry, outbox, scopes, live = unpack(KEYS, 1, 9)
local commit = cjson.decode(ARGV[1])
local MAX_MISSED = 200

local position = string.format('0-%d', commit.seq)
local missed = redis.call('XRANGE', log, position, '+', 'COUNT', '202') -- MAX_MISSED + 2
local known = commit.seq > 0 and table.remove(missed, 1)
if not known or known[1] ~= position or known[2][2] ~= commit.after then
  local first = redis.call('XRANGE', log, '-', '+', 'COUNT', '1')[1]
  if first and string.sub(first[2][2], 1, 5) == 'stub-' then
    return {'archived', {}}
  elseif commit.seq > 0 then
    return {'replaced', {}}
  end
end
for _, entry in ipairs(missed) do
  if entry[2][2] == commit.id then
    return {'written', missed} -- an earlier try, whose reply was lost
  end
end
if #missed > MAX_MISSED then
  return {'behind', missed}
end

local now = (commit.key or commit.scope) and tonumber(redis.call('TIME')[1])
if commit.key then
  local receipt = redis.call('HGET', receipts, commit.key)
  local expires = receipt and redis.call('ZSCORE', expiry, commit.key)
  if receipt and (not expires or tonumber(expires) > now) then
    return {'repeat', missed, receipt}
  end
end
if #missed > 0 then
  if commit.seq == 0 then
    return {'stale', missed} -- it was taken for absent
  end
  for _, guard in ipairs(commit.reads) do
    if tonumber(redis.call('HGET', guards, guard) or 0) > commit.seq then
      return {'stale', missed}
    end
  end
end
for index, expected in ipairs(commit.watch) do
  local last = redis.call('XREVRANGE', KEYS[9 + index], '+', '-', 'COUNT', '1')[1]
  if (last and last[2][2] or '') ~= expected then
    return {'stale', missed}
  end
end
local ledger = commit.ledger
local _, usage, counts, settings = ledger_keys(ledger)
local counted
if commit.limited then
  local room = commit.room
  local limit = string.match(redis.call('GETRANGE', settings, 0, -1), '"stored_bytes":(%d+)')
  if limit and not commit.sharded then
    counted = 'counted ' .. ledger.namespace
    if not commit.counted and redis.call('HEXISTS', counts, counted) == 0 then
      return {'uncounted', {}}
    end
    room = limit - (redis.call('HGET', usage, ledger.namespace) or 0)
  end
  if room and commit.size > room then
    return {'over', missed, room}
  end
end

local added = commit.size
local seq = string.sub(redis.call('XADD', log, '0-*', 'id', commit.id, 'commit', ARGV[2]), 3)
local leaves = commit.leaves or {}
if commit.erases then
  redis.call('UNLINK', KEYS[ledger.first - #leaves - 1])
end
for index, leave in ipairs(leaves) do
  redis.call(leave[1], KEYS[ledger.first - #leaves - 1 + index], leave[2])
end
for _, ref in ipairs(commit.deletes or {}) do
  added = added - redis.call('HSTRLEN', text, ref)
  redis.call('HDEL', text, ref)
end
for _, pattern in ipairs(commit.patterns or {}) do
  local cursor = '0'
  repeat
    local found = redis.call('HSCAN', text, cursor, 'MATCH', pattern, 'COUNT', 1000)
    for index = 1, #found[2], 2 do
      added = added - redis.call('HDEL', text, found[2][index]) * #found[2][index + 1]
    end
    cursor = found[1]
  until cursor == '0'
end
for index = 4, #ARGV, 2 do
  added = added - redis.call('HSTRLEN', text, ARGV[index])
end
for first = 4, #ARGV, 1000 do
  redis.call('HSET', text, unpack(ARGV, first, math.min(first + 999, #ARGV)))
end
for _, guard in ipairs(commit.writes) do
  redis.call('HSET', guards, guard, seq)
end
if commit.digest then
  for _, old in ipairs(redis.call('ZRANGE', expiry, 0, now, 'BYSCORE', 'LIMIT', 0, 10)) do
    redis.call('HDEL', receipts, old)
    redis.call('ZREM', expiry, old)
  end
  redis.call('HSET', receipts, commit.key, seq .. ' ' .. commit.digest)
  redis.call('ZADD', expiry, now + commit.ttl, commit.key)
end
if ARGV[3] ~= '' then
  redis.call('SET', snapshot, ARGV[3])
end
for index, member in ipairs(commit.joins) do
  redis.call('SADD', KEYS[9 + #commit.watch + index], member)
end
if commit.session then
  redis.call('HSET', KEYS[10 + #commit.watch + #commit.joins], commit.session, commit.id)
end
if commit.scope then
  redis.call('ZADD', outbox, 'LT', now, commit.scope)
  redis.call('ZADD', scopes, now, commit.scope)
end
if commit.live then
  redis.call('ZADD', live, now, commit.scope)
end
local size = size_of(ledger)
if size or commit.seq == 0 then -- otherwise count.lua has yet to measure the scope
  set_size(ledger, size, (commit.seq > 0 and size or 0) + added)
end
for counter, amount in pairs(commit.counts or {}) do
  add_to(counts, counter, amount)
end
if counted then
  redis.call('HSETNX', counts, counted, 1)
end
keep_records(ledger)
return {'written', missed}
