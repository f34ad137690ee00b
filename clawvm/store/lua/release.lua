-- Ends a lease and records how it went. A scope that became due again meanwhile stays due.
--
-- KEYS 1-2  a task's due scopes and its failures, in one partition
-- ARGV 1    the scope's path
-- ARGV 2    when the lease ends
-- ARGV 3    in how many seconds to come back to the scope, or '' if its work is done
-- ARGV 4    its record of failures, or '' for none

local due = redis.call('ZSCORE', KEYS[1], ARGV[1])
if ARGV[4] == '' then
  redis.call('HDEL', KEYS[2], ARGV[1])
elseif due then -- If not, it was erased, or another worker has finished it.
  redis.call('HSET', KEYS[2], ARGV[1], ARGV[4])
end
if tonumber(due) ~= tonumber(ARGV[2]) then
  return 0
elseif ARGV[3] == '' then
  return redis.call('ZREM', KEYS[1], ARGV[1])
end
local time = redis.call('TIME')
return redis.call('ZADD', KEYS[1], time[1] + time[2] / 1e6 + ARGV[3], ARGV[1])
