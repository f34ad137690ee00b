-- Stores the markers of erased sessions. Unlike the command, it can be let through on a full Redis.
--
-- KEYS 1    the hash of a namespace's markers in one partition
-- KEYS 2    the partition's set of namespaces, by which a backup finds one that holds nothing else
-- ARGV 1    the namespace
-- ARGV 2..  pairs of the digest of a session's id and its marker

redis.call('SADD', KEYS[2], ARGV[1])
return redis.call('HSET', KEYS[1], unpack(ARGV, 2))
