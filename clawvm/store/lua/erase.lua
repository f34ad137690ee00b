-- Deletes a scope whole, if it is still the one that the caller looked at.
--
-- KEYS 1-8    the scope's own keys, its log first, its indexes, and its lent object
-- KEYS 9-12   the partition's outbox, list of scopes, live sessions and released objects
-- KEYS 13..   its owner's set of sessions if it has an owner, then the hash that lists it if it
--             remembers, then the ledger's
-- ARGV 1      the scope's path
-- ARGV 2-3    the caller's cursor: a sequence number and a commit id
-- ARGV 4      '1' to leave the scope alone if anything was committed after the cursor
-- ARGV 5      the scope's id
-- ARGV 6      its object in the archive, or ''
-- ARGV 7      the ledger
--
-- Returns 1 if it was deleted, and 0 if the caller must look again.

local entries = redis.call('XRANGE', KEYS[1], '0-' .. ARGV[2], '+', 'COUNT', 2)
if not entries[1] or entries[1][2][2] ~= ARGV[3] or (ARGV[4] == '1' and entries[2]) then
  return 0
end
if tonumber(redis.call('HGET', KEYS[3], 'owner') or 0) > tonumber(ARGV[2]) then
  return 0 -- it was claimed, and is listed elsewhere
end
local ledger = cjson.decode(ARGV[7])
redis.call('DEL', unpack(KEYS, 1, 8))
for listing = 9, 11 do
  redis.call('ZREM', KEYS[listing], ARGV[1])
end
if ARGV[6] ~= '' then
  redis.call('ZADD', KEYS[12], redis.call('TIME')[1], ARGV[6])
end
if ledger.first > 13 then
  redis.call('SREM', KEYS[13], ARGV[1])
end
if ledger.first > 14 then
  redis.call('HDEL', KEYS[14], ARGV[5])
end
set_size(ledger, size_of(ledger), nil)
keep_records(ledger)
return 1
