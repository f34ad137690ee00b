-- Removes members from a set that expires, and frees the room that they took.
--
-- KEYS 1    the set
-- ARGV 1..  the members

for _, member in ipairs(ARGV) do
  redis.call('SREM', KEYS[1], member)
end
local left = redis.call('PTTL', KEYS[1])
if left > 0 then
  -- A set may keep its large table. Its copy takes only what it needs.
  redis.call('SUNIONSTORE', KEYS[1], KEYS[1])
  redis.call('PEXPIRE', KEYS[1], left)
end
