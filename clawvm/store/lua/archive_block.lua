-- Records that an empty object stands where an upload was going. It is released from the time
-- when the upload can no longer arrive.
--
-- KEYS 1-2  the partition's uploads and released objects
-- ARGV 1-3  the upload, its object, and that time

redis.call('ZREM', KEYS[1], ARGV[1])
return redis.call('ZADD', KEYS[2], 'NX', ARGV[3], ARGV[2])
