-- Counts a request in a bucket that holds a minute's worth, and drains evenly over a minute.
-- If it is sent twice, one request counts as two, which the bucket soon forgets.
--
-- KEYS 1  the tenant's bucket: its `level`, and the millisecond `at` which it was that full
-- ARGV 1  the requests allowed in a minute
--
-- Returns 0, or else the milliseconds until there is room. A refused request is not counted.

local MINUTE = 60000
local limit = tonumber(ARGV[1])
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local stored = redis.call('HMGET', KEYS[1], 'level', 'at')

-- The limit may have been lowered, and a new primary's clock may be behind.
local level = math.min(tonumber(stored[1]) or 0, limit)
local elapsed = math.max(0, now - (tonumber(stored[2]) or now))
level = math.max(0, level - elapsed * limit / MINUTE) + 1
if level > limit then
  return math.ceil((level - limit) * MINUTE / limit)
end
redis.call('HSET', KEYS[1], 'level', level, 'at', string.format('%d', now))
redis.call('PEXPIRE', KEYS[1], MINUTE)
return 0
