-- Makes a restored scope visible, whole, if nothing is stored under its name.
--
-- KEYS 1-6    the scope's log, text, guards, snapshot, receipts and receipt expiry
-- KEYS 7-13   the keys of restore_chunk.lua
-- KEYS 14-17  the partition's outbox, list of scopes, live sessions and set of namespaces
-- KEYS 18..   its owner's set of sessions if it has an owner, then the hash that lists it if it
--             remembers, then the ledger's
-- ARGV 1-4    the scope's path, its namespace, and the time and the id of its last commit
-- ARGV 5-10   how many items each of KEYS 7-12 must hold
-- ARGV 11-12  the scope's id and its kind
-- ARGV 13-14  its size, and the ledger
--
-- Returns 'created', 'taken', or 'incomplete' if chunks were lost.

if redis.call('EXISTS', unpack(KEYS, 1, 6)) > 0 then
  redis.call('UNLINK', unpack(KEYS, 7, 13))
  return 'taken'
end
if redis.call('GET', KEYS[13]) ~= ARGV[4] then
  return 'incomplete'
end
for part, count in ipairs({'XLEN', 'HLEN', 'HLEN', 'EXISTS', 'HLEN', 'ZCARD'}) do
  if redis.call(count, KEYS[6 + part]) ~= tonumber(ARGV[4 + part]) then
    return 'incomplete'
  end
end

for part = 1, 6 do
  if ARGV[4 + part] ~= '0' then
    redis.call('RENAME', KEYS[6 + part], KEYS[part])
    redis.call('PERSIST', KEYS[part])
  end
end
redis.call('DEL', KEYS[13])
redis.call('ZADD', KEYS[14], ARGV[3], ARGV[1])
redis.call('ZADD', KEYS[15], ARGV[3], ARGV[1])
if ARGV[12] == 'session' then
  redis.call('ZADD', KEYS[16], ARGV[3], ARGV[1])
end
redis.call('SADD', KEYS[17], ARGV[2])
local ledger = cjson.decode(ARGV[14])
if ledger.first > 18 then
  redis.call('SADD', KEYS[18], ARGV[1])
end
if ledger.first > 19 then
  redis.call('HSET', KEYS[19], ARGV[11], ARGV[4])
end
set_size(ledger, size_of(ledger), tonumber(ARGV[13]))
keep_records(ledger)
return 'created'
