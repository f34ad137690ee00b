-- A write for WAIT to wait for. WAIT covers only what its own connection wrote, and a commit that
-- is sent again, or finds its work done, writes nothing.
--
-- KEYS 1  the partition's fence

return redis.call('SET', KEYS[1], '', 'PX', 1000)
