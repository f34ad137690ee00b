-- Revokes the claim of an upload whose session has changed, so that it can never become a stub.
--
-- KEYS 1-3  the session's log and its claim, and the partition's uploads
-- ARGV 1-2  the upload and its object
--
-- Returns 'revoked', 'dead' if it had no claim left, 'alive', or 'ended' if it is off the record.

if not redis.call('ZSCORE', KEYS[3], ARGV[1]) then
  return 'ended'
end
local held = redis.call('GET', KEYS[2]) or ''
if string.sub(held, 1, #ARGV[2]) ~= ARGV[2] then
  return 'dead'
end
local last = redis.call('XREVRANGE', KEYS[1], '+', '-', 'COUNT', 1)[1]
if last and held == ARGV[2] .. ' ' .. last[2][2] then
  return 'alive'
end
redis.call('DEL', KEYS[2])
return 'revoked'
