-- Puts the scopes that a version 1 worker gave up on back in the outbox.
--
-- KEYS 1-2  a partition's version 1 failures, and its outbox

local now = redis.call('TIME')[1]
for _, scope in ipairs(redis.call('HKEYS', KEYS[1])) do
  redis.call('ZADD', KEYS[2], 'NX', now, scope)
end
return redis.call('DEL', KEYS[1])
