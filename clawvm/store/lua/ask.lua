-- Adds an errand for the workers, unless it is waiting already.
--
-- KEYS 1-2  the key that workers keep alive, and the list of errands
-- ARGV 1    the errand
--
-- Returns 1, or 0 if there is no worker.

if redis.call('EXISTS', KEYS[1]) == 0 then
  return 0
end
if not redis.call('LPOS', KEYS[2], ARGV[1]) then
  redis.call('RPUSH', KEYS[2], ARGV[1])
  redis.call('EXPIRE', KEYS[2], 60)
end
return 1
