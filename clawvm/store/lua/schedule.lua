-- Makes a scope due now for some tasks. One that has leased it will find that its lease is void.
--
-- KEYS 1    the partition's set of task names
-- KEYS 2..  each task's due scopes
-- ARGV 1    the scope's path
-- ARGV 2..  each task's name

local now = redis.call('TIME')[1]
for index = 2, #KEYS do
  redis.call('SADD', KEYS[1], ARGV[index])
  redis.call('ZADD', KEYS[index], 'LT', now, ARGV[1])
end
