-- Takes the scopes whose work is due, by leasing them: each stays in the set, due again when
-- its lease ends. So work that a killed worker had taken comes back by itself.
--
-- KEYS 1  a task's due scopes, in one partition
-- ARGV 1  the lease, in seconds
-- ARGV 2  how many to take at most
--
-- Returns {when the lease ends, the scopes' paths}.

local time = redis.call('TIME')
local now = string.format('%d.%06d', time[1], time[2])
local ends = string.format('%d.%06d', time[1] + ARGV[1], time[2])
local due = redis.call('ZRANGE', KEYS[1], 0, now, 'BYSCORE', 'LIMIT', 0, ARGV[2])
for _, scope in ipairs(due) do
  redis.call('ZADD', KEYS[1], 'XX', ends, scope)
end
return {ends, due}
