-- Adds one chunk to a scope that is being restored, under names that no reader looks at.
-- Sending a chunk twice, or from two restores of one dump, has the effect of sending it once.
--
-- KEYS 1-6  the hidden log, text, guards, snapshot, receipts and receipt expiry
-- KEYS 7    the id of the last commit of the dump that they are from
-- KEYS 8    the scope's log
-- ARGV 1    that id for this dump
-- ARGV 2    the id of the stub that it will replace, or ''
-- ARGV 3    which of KEYS 1-6 the chunk is for
-- ARGV 4    how many pairs of that key came before it
-- ARGV 5..  pairs: a commit id and its entry, a field and its value, or '' and a snapshot

local ABANDONED_SECONDS = 600

-- Once the stub is gone, this text may have been erased.
if ARGV[2] ~= '' then
  local first = redis.call('XRANGE', KEYS[8], '-', '+', 'COUNT', 1)[1]
  if not first or first[2][2] ~= ARGV[2] then
    return
  end
end
if redis.call('GET', KEYS[7]) ~= ARGV[1] then
  redis.call('UNLINK', unpack(KEYS, 1, 6))
  redis.call('SET', KEYS[7], ARGV[1])
end

local part, before = tonumber(ARGV[3]), tonumber(ARGV[4])
local key = KEYS[part]
for at = 5, #ARGV, 2 do
  local name, value = ARGV[at], ARGV[at + 1]
  if part == 1 then
    if redis.call('XLEN', key) == before + (at - 5) / 2 then
      redis.call('XADD', key, '0-*', 'id', name, 'commit', value)
    end
  elseif part == 4 then
    redis.call('SET', key, value)
  elseif part == 6 then
    redis.call('ZADD', key, value, name)
  else
    redis.call('HSET', key, name, value)
  end
end
for each = 1, 7 do
  redis.call('EXPIRE', KEYS[each], ABANDONED_SECONDS)
end
