-- Sets a key. Unlike the command, a script can be let through on a full Redis.
--
-- KEYS 1    the key
-- ARGV 1..  its value, and any options of SET

return redis.call('SET', KEYS[1], unpack(ARGV))
