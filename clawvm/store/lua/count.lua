-- Records the size of a scope that format version 1 stored, if it is still the one that was measured.
--
-- KEYS 1-3  the scope's log, and the partition's list of scopes and live sessions
-- ARGV 1    the ledger
-- ARGV 2-3  the id of the last commit or '', and the size
-- ARGV 4    '1' if it is a session that is in Redis
--
-- Returns 1, or 0 if it must be measured again.

local ledger = cjson.decode(ARGV[1])
local used = redis.call('ZSCORE', KEYS[2], ledger.path)
if size_of(ledger) or not used then
  return 1
end
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
if (last and last[2][2] or '') ~= ARGV[2] then
  return 0
end
set_size(ledger, nil, tonumber(ARGV[3]))
if ARGV[4] == '1' then
  redis.call('ZADD', KEYS[3], 'NX', used, ledger.path)
end
return 1
