-- Adds audit records, and with them replaces a tenant's settings if any are given.
--
-- KEYS 1  the partition's set of namespaces, by which a backup finds the tenant
-- ARGV 1  the ledger
-- ARGV 2  optional: the settings

local ledger = cjson.decode(ARGV[1])
if ARGV[2] then
  redis.call('SET', select(4, ledger_keys(ledger)), ARGV[2])
end
redis.call('SADD', KEYS[1], ledger.namespace)
keep_records(ledger)
