-- Adds to a sorted set. Unlike the command, a script can be let through on a full Redis.
--
-- KEYS 1    the set
-- ARGV 1..  the arguments of ZADD

return redis.call('ZADD', KEYS[1], unpack(ARGV))
