-- Deletes a scope whole, if it is still the one that the caller looked at.
--
-- KEYS 1-7  the scope's own keys, its log first, and its indexes
-- KEYS 8-9  the partition's outbox and list of scopes
-- KEYS 10   optional: its owner's set of sessions
-- KEYS 11   optional: the hash that lists it as remembering
-- ARGV 1    the scope's path
-- ARGV 2-3  the caller's cursor: a sequence number and a commit id
-- ARGV 4    '1' to leave the scope alone if anything was committed after the cursor
-- ARGV 5    the scope's id
--
-- Returns 1 if it was deleted, and 0 if the caller must look again.

local entries = redis.call('XRANGE', KEYS[1], '0-' .. ARGV[2], '+', 'COUNT', 2)
if not entries[1] or entries[1][2][2] ~= ARGV[3] or (ARGV[4] == '1' and entries[2]) then
  return 0
end
redis.call('DEL', unpack(KEYS, 1, 7))
redis.call('ZREM', KEYS[8], ARGV[1])
redis.call('ZREM', KEYS[9], ARGV[1])
if KEYS[10] then
  redis.call('SREM', KEYS[10], ARGV[1])
end
if KEYS[11] then
  redis.call('HDEL', KEYS[11], ARGV[5])
end
return 1
