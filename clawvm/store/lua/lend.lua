-- Leaves an archived session's object for a process that asked for it, while its stub stands.
-- Whatever takes the stub away deletes this too, so it cannot outlive an erasure.
--
-- KEYS 1-2  the session's log, and where the object is left
-- ARGV 1-2  the stub's id, and the object or an error

local first = redis.call('XRANGE', KEYS[1], '-', '+', 'COUNT', 1)[1]
if first and first[2][2] == ARGV[1] then
  redis.call('SET', KEYS[2], ARGV[2], 'EX', 5)
end
