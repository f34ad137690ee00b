-- Creates a scope whole, if nothing is stored under its name.
--
-- KEYS 1-6  the scope's log, text, guards, snapshot, receipts and receipt expiry
-- KEYS 7-9  the partition's outbox, list of scopes and set of namespaces
-- KEYS 10   optional: its owner's set of sessions
-- ARGV 1-4  the scope's path, its namespace, the time of its last commit, and a snapshot or ''
-- ARGV 5..  for the log, text, guards, receipts and receipt expiry: a count, then that many pairs
--
-- Returns 1 if it was created, and 0 if nothing was written.

if redis.call('EXISTS', unpack(KEYS, 1, 6)) > 0 then
  return 0
end

local at = 5
local function each_pair(write)
  local count = tonumber(ARGV[at])
  for first = at + 1, at + 2 * count, 2 do
    write(ARGV[first], ARGV[first + 1])
  end
  at = at + 2 * count + 1
end

each_pair(function(id, entry) redis.call('XADD', KEYS[1], '0-*', 'id', id, 'commit', entry) end)
for _, hash in ipairs({KEYS[2], KEYS[3], KEYS[5]}) do
  each_pair(function(field, value) redis.call('HSET', hash, field, value) end)
end
each_pair(function(key, expires) redis.call('ZADD', KEYS[6], expires, key) end)
if ARGV[4] ~= '' then
  redis.call('SET', KEYS[4], ARGV[4])
end
redis.call('ZADD', KEYS[7], ARGV[3], ARGV[1])
redis.call('ZADD', KEYS[8], ARGV[3], ARGV[1])
redis.call('SADD', KEYS[9], ARGV[2])
if KEYS[10] then
  redis.call('SADD', KEYS[10], ARGV[1])
end
return 1
