-- Claims an index, or publishes it if the claim still holds.
--
-- KEYS 1    the hash of indexes
-- ARGV 1-2  the claim's field, and its token
-- ARGV 3    to claim, for how many seconds a hash that holds nothing else is kept
-- ARGV 4..  to publish, pairs of a field and its value
--
-- Returns 1, or 0 if the claim was lost.

if not ARGV[4] then
  local is_new = redis.call('EXISTS', KEYS[1]) == 0
  redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
  if is_new then
    redis.call('EXPIRE', KEYS[1], ARGV[3])
  end
  return 1
end
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then
  return 0
end
redis.call('HSET', KEYS[1], unpack(ARGV, 4))
redis.call('PERSIST', KEYS[1])
return 1
