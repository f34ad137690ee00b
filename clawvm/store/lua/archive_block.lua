-- Records that an empty object stands where an upload was going.
--
-- KEYS 1-2  the partition's uploads and released objects
-- ARGV 1-3  the upload, the empty object's entry, and when the upload can no longer arrive

redis.call('ZREM', KEYS[1], ARGV[1])
return redis.call('ZADD', KEYS[2], ARGV[3], ARGV[2])
