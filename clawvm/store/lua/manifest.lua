-- Replaces the manifest, unless another process has changed it since it was read.
--
-- KEYS 1  the manifest
-- ARGV 1  what was read, or '' if there was none
-- ARGV 2  the new manifest
--
-- Returns the manifest as it now stands.

local stored = redis.call('GET', KEYS[1])
if stored and stored ~= ARGV[1] then
  return stored
end
redis.call('SET', KEYS[1], ARGV[2])
return ARGV[2]
