-- Reads all of a scope at one instant. It writes nothing.
--
-- KEYS 1-6  the scope's log, text, guards, snapshot, receipts and receipt expiry
-- KEYS 7-8  the partition's list of scopes and set of namespaces
-- ARGV 1-2  the scope's path and its namespace

return {
  redis.call('XRANGE', KEYS[1], '-', '+'),
  redis.call('HGETALL', KEYS[2]),
  redis.call('HGETALL', KEYS[3]),
  redis.call('GET', KEYS[4]),
  redis.call('HGETALL', KEYS[5]),
  redis.call('ZRANGE', KEYS[6], 0, -1, 'WITHSCORES'),
  redis.call('ZSCORE', KEYS[7], ARGV[1]) and redis.call('SISMEMBER', KEYS[8], ARGV[2]),
}
