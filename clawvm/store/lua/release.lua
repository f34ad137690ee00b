-- Ends a lease. If the scope was written to meanwhile, it is due again and stays so.
--
-- KEYS 1  a partition's outbox
-- ARGV 1  the scope's path
-- ARGV 2  when the lease ends
-- ARGV 3  in how many seconds to come back to the scope, or '' if its work is done

if tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1])) ~= tonumber(ARGV[2]) then
  return 0
elseif ARGV[3] == '' then
  return redis.call('ZREM', KEYS[1], ARGV[1])
end
local time = redis.call('TIME')
return redis.call('ZADD', KEYS[1], time[1] + time[2] / 1e6 + ARGV[3], ARGV[1])
