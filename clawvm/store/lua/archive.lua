-- Ends a claim, and swaps the session for its stub if it is still what was written to the archive.
--
-- KEYS 1-7    the session's own keys, its log first, and its indexes
-- KEYS 8-9    a scratch key, and the session's claim
-- KEYS 10-12  the partition's uploads, released objects and live sessions
-- ARGV 1-2    the session's path and the object's name
-- ARGV 3-5    if the object was written: its last commit's id, and the stub's id and entry
--
-- Returns 'archived', 'changed' if this object has never had a stub and never will, or 'ended'.

local log, scratch, claim, uploads, released, live = KEYS[1], unpack(KEYS, 8, 12)
local path, object, last, stub, entry = unpack(ARGV)

local function id(entries)
  return entries[1] and entries[1][2][2]
end

if stub and id(redis.call('XRANGE', log, '-', '+', 'COUNT', 1)) == stub then
  return 'archived' -- an earlier try, whose reply was lost
end
local held = redis.call('GET', claim) or ''
local is_claimed = string.sub(held, 1, #object) == object
if is_claimed then
  redis.call('DEL', claim)
end
redis.call('ZREM', uploads, path .. ' ' .. object)
if not stub then
  return 'ended'
end
if held ~= object .. ' ' .. last or id(redis.call('XREVRANGE', log, '+', '-', 'COUNT', 1)) ~= last then
  redis.call('ZADD', released, 'NX', redis.call('TIME')[1], object)
  return is_claimed and 'changed' or 'ended'
end

redis.call('DEL', unpack(KEYS, 1, 8))
-- A new stream sets 4 KB aside. Its copy takes only what it needs.
redis.call('XADD', scratch, '0-1', 'id', stub, 'commit', entry)
redis.call('COPY', scratch, log)
redis.call('DEL', scratch)
redis.call('ZREM', live, path)
return 'archived'
