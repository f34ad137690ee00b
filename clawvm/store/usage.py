"""How many bytes each tenant stores."""

from __future__ import annotations

from clawvm.store.effects import Op
from clawvm.store.log import Log


def stored_bytes(log: Log, namespace: str) -> Op[int]:
    """Add up the bytes of a namespace's commits and text, in Redis and in the archive."""
    partitions = yield from log.partitions()
    totals = yield from log.link.send(*(("HGET", p.usage(namespace), "total") for p in partitions))
    return sum(int(total or 0) for total in totals)
