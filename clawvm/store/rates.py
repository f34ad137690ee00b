"""Counts each tenant's requests in Redis, so that all replicas share one limit."""

from __future__ import annotations

import zlib

from clawvm.store.effects import Op
from clawvm.store.keys import PARTITIONS, Partition, escape
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

_RATE = Script("rate", allow_oom=True)


def count_request(log: Log, namespace: str) -> Op[float]:
    """Count a request and return 0, or return how many seconds it must wait, and count nothing."""
    limit = (yield from log.tenants.recent(namespace)).requests_per_minute
    if limit is None:
        return 0
    partition = Partition(zlib.crc32(namespace.encode()) % PARTITIONS)
    key = f"{partition.prefix}:{escape(namespace)}:rate"
    milliseconds: int = yield from log.link.call(_RATE, [key], [limit])
    return milliseconds / 1000
