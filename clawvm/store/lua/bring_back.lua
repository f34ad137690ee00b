-- Swaps a stub for the session that it stands for, and releases its object.
--
-- KEYS 1-6    the session's log, text, guards, snapshot, receipts and receipt expiry
-- KEYS 7-13   the keys of restore_chunk.lua
-- KEYS 14     where a worker lends the object
-- KEYS 15-16  the partition's released objects and live sessions
-- ARGV 1-2    the session's path and the object's name
-- ARGV 3-4    the id of the last commit of the stub, and of the session
-- ARGV 5-10   how many items each of KEYS 7-12 must hold
-- ARGV 11     optional: the time from which it counts as idle
--
-- Returns 1, or 0 if the caller must look again.

local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
local first = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
if not last or last[2][2] ~= ARGV[3] or string.sub(first[2][2], 1, 5) ~= 'stub-' then
  return 0
end
if redis.call('GET', KEYS[13]) ~= ARGV[4] then
  return 0
end
for part, count in ipairs({'XLEN', 'HLEN', 'HLEN', 'EXISTS', 'HLEN', 'ZCARD'}) do
  if redis.call(count, KEYS[6 + part]) ~= tonumber(ARGV[4 + part]) then
    return 0
  end
end

redis.call('DEL', KEYS[13], KEYS[14], unpack(KEYS, 1, 6))
for part = 1, 6 do
  if ARGV[4 + part] ~= '0' then
    redis.call('RENAME', KEYS[6 + part], KEYS[part])
    redis.call('PERSIST', KEYS[part])
  end
end
local now = redis.call('TIME')[1]
redis.call('ZADD', KEYS[15], now, ARGV[2])
redis.call('ZADD', KEYS[16], ARGV[11] or now, ARGV[1])
return 1
