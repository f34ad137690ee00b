-- Stores the markers of erased sessions. Unlike the command, it can be let through on a full Redis.
--
-- KEYS 1    the hash of a namespace's markers in one partition
-- ARGV 1..  pairs of the digest of a session's id and its marker

return redis.call('HSET', KEYS[1], unpack(ARGV))
