-- Claims a live session for the archive, and records the object that is about to be written.
--
-- KEYS 1-2  the session's log and its claim
-- KEYS 3-4  the partition's uploads and live sessions
-- ARGV 1-2  the session's path and the object's name
-- ARGV 3    for how many seconds the claim holds
--
-- Returns 1, or 0 if the session is not live or someone else has claimed it.

local first = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
if not first or string.sub(first[2][2], 1, 5) == 'stub-' then
  redis.call('ZREM', KEYS[4], ARGV[1])
  return 0
end
local claim = redis.call('GET', KEYS[2])
if claim then
  return string.sub(claim, 1, #ARGV[2]) == ARGV[2] and 1 or 0
end
local upload = ARGV[1] .. ' ' .. ARGV[2]
if redis.call('ZSCORE', KEYS[3], upload) then
  return 0 -- an earlier try, whose reply was lost, has been revoked
end
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
redis.call('SET', KEYS[2], ARGV[2] .. ' ' .. last[2][2], 'EX', ARGV[3])
redis.call('ZADD', KEYS[3], redis.call('TIME')[1] + 2 * ARGV[3], upload)
return 1
