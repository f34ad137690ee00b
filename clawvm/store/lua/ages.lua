-- Compares a listing of ages with the scopes that there are. It only reads.
--
-- KEYS 1  a namespace's scopes, in one partition
-- KEYS 2  the time of the oldest message or page of each
-- ARGV 1  the time up to which things have expired
--
-- Returns {Redis's time, unlisted scopes, due scopes with their times, listed ones that are gone}.

return {
  redis.call('TIME')[1],
  redis.call('ZDIFF', 2, KEYS[1], KEYS[2]),
  redis.call('ZRANGE', KEYS[2], '-inf', ARGV[1], 'BYSCORE', 'WITHSCORES'),
  redis.call('ZDIFF', 2, KEYS[2], KEYS[1]),
}
