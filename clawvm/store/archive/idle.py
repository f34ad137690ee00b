"""The listing of the sessions that are in Redis, by when each was last written or brought back."""

from __future__ import annotations

import time
from collections import defaultdict

from clawvm.store import outbox
from clawvm.store.effects import Op
from clawvm.store.keys import ARCHIVE, Keys, Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

_RANK = Script("rank", allow_oom=True)
_SET = Script("set", allow_oom=True)
_LISTED = f"{ARCHIVE}:listed"
_PAIRS_AT_ONCE = 1_000


def longest_idle(log: Log, seconds: float, most: int = -1) -> Op[dict[Scope, float]]:
    """Map the live sessions that are at least this idle to their idle seconds, the longest first.

    `most` limits how many are taken from each partition.
    """
    partitions, now = (yield from log.partitions()), time.time()
    window = (0, now - seconds, "BYSCORE", "LIMIT", 0, most, "WITHSCORES")
    listings = yield from log.link.send(*(("ZRANGE", each.live, *window) for each in partitions))
    found = [
        (float(at), path)
        for listing in listings
        for path, at in zip(listing[::2], listing[1::2], strict=True)
    ]
    return {Scope.from_path(path.decode()): now - at for at, path in sorted(found)}


def put_last(log: Log, scope: Scope) -> Op[None]:
    """Move a session that cannot be archived yet to the end of the line."""
    live = (yield from log.keys(scope)).partition.live
    yield from log.link.call(_RANK, [live], ["XX", int(time.time()), scope.path])


def list_older_sessions(log: Log) -> Op[None]:
    """Add the sessions that format version 1 stored, which kept no such listing. It runs once."""
    if (yield from log.link.send(("EXISTS", _LISTED))) == [1]:
        return
    partitions = len((yield from log.partitions()))
    for namespace in (yield from outbox.namespaces(log)):
        pairs: dict[str, list[float | str]] = defaultdict(list)
        for scope, at in (yield from log.scopes(namespace)).items():
            if scope.kind == "session":
                pairs[Keys(scope, partitions).partition.live] += at, scope.path
        for live, flat in pairs.items():
            for start in range(0, len(flat), 2 * _PAIRS_AT_ONCE):
                chunk = flat[start : start + 2 * _PAIRS_AT_ONCE]
                yield from log.link.call(_RANK, [live], ["NX", *chunk])
    yield from log.link.call(_SET, [_LISTED], [""])
