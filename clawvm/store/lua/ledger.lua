-- Comes before every script that changes what a tenant stores, so that the change, its size and its
-- audit records are written together.
--
-- A `ledger` is JSON from store/ledger.py: namespace, path (the scope's), keep (seconds), trails
-- (for each, its limit and its new records) and first. From KEYS[first] on come the scopes' sizes,
-- the tenants' bytes, the counters, the tenant's settings, and one key for each of the trails.

local function ledger_keys(ledger)
  return unpack(KEYS, ledger.first, ledger.first + 3)
end

local function add_to(hash, field, amount)
  if amount ~= 0 and redis.call('HINCRBY', hash, field, amount) == 0 then
    redis.call('HDEL', hash, field)
  end
end

-- Sets the scope's size, or with nil forgets it. `old` is nil if it has not been counted.
local function set_size(ledger, old, new)
  local sizes, usage, counts = ledger_keys(ledger)
  if new then
    redis.call('HSET', sizes, ledger.path, new)
  else
    redis.call('HDEL', sizes, ledger.path)
  end
  add_to(usage, ledger.namespace, (new or 0) - (old or 0))
  if not (old and new) and string.find(ledger.path, ':session:', 1, true) then
    add_to(counts, 'sessions', (new and 1 or 0) - (old and 1 or 0))
  end
end

local function size_of(ledger)
  return tonumber(redis.call('HGET', KEYS[ledger.first], ledger.path))
end

local function keep_records(ledger)
  for index, trail in ipairs(ledger.trails) do
    local key, most = KEYS[ledger.first + 3 + index], trail[1]
    for at = 2, #trail do
      redis.call('ZADD', key, 0, trail[at])
    end
    local oldest = redis.call('TIME')[1] - ledger.keep
    redis.call('ZREMRANGEBYLEX', key, '-', string.format('(%010d', oldest))
    if most > 0 then
      redis.call('ZREMRANGEBYRANK', key, 0, -most - 1)
    end
    redis.call('EXPIRE', key, ledger.keep)
  end
end

