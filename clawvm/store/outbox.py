"""The outboxes: which scopes have work pending, who has taken it, and what keeps failing."""

from __future__ import annotations

import time
from typing import NamedTuple

import orjson

from clawvm.store.effects import Op
from clawvm.store.keys import MANIFEST, Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

MOST_TRIES = 5

_CLAIM = Script("claim", allow_oom=True)
_RELEASE = Script("release", allow_oom=True)


class Lease(NamedTuple):
    path: str
    ends: str


class Failure(NamedTuple):
    tries: int = 0
    at: float = 0.0
    error: str = ""
    """The exception's class. Its message could hold page text, so only the worker's log has it."""

    @property
    def parked(self) -> bool:
        return self.tries >= MOST_TRIES


def claim(log: Log, lease_seconds: int, most: int) -> Op[list[Lease]]:
    """Lease the scopes that have waited longest."""
    outboxes = [partition.outbox for partition in (yield from log.partitions())]
    (seconds, micros), *oldest = yield from log.link.send(
        ("TIME",), *(("ZRANGE", outbox, 0, 0, "WITHSCORES") for outbox in outboxes)
    )
    waiting = [(float(first[1]), key) for first, key in zip(oldest, outboxes, strict=True) if first]
    leases: list[Lease] = []
    for due, outbox in sorted(waiting):
        if due > int(seconds) + int(micros) / 1e6 or len(leases) == most:
            break
        ends, paths = yield from log.link.call(
            _CLAIM, [outbox], [lease_seconds, most - len(leases)]
        )
        leases += [Lease(path.decode(), ends.decode()) for path in paths]
    return leases


def release(log: Log, lease: Lease, again_in: float | None = None) -> Op[None]:
    keys = yield from log.keys(Scope.from_path(lease.path))
    arguments = [*lease, "" if again_in is None else str(again_in)]
    yield from log.link.call(_RELEASE, [keys.partition.outbox], arguments)


def failure_of(log: Log, scope: Scope) -> Op[Failure]:
    keys = yield from log.keys(scope)
    (stored,) = yield from log.link.send(("HGET", keys.partition.failures, keys.path))
    return Failure(*orjson.loads(stored)) if stored else Failure()


def record_try(log: Log, scope: Scope, tries: int, error: str) -> Op[None]:
    keys = yield from log.keys(scope)
    record = orjson.dumps([tries, time.time(), error])
    yield from log.link.send(("HSET", keys.partition.failures, keys.path, record))


def clear_failure(log: Log, scope: Scope) -> Op[None]:
    keys = yield from log.keys(scope)
    yield from log.link.send(("HDEL", keys.partition.failures, keys.path))


def parked(log: Log) -> Op[dict[Scope, Failure]]:
    if (yield from log.link.send(("EXISTS", MANIFEST))) == [0]:
        return {}  # Looking must not create the manifest.
    partitions = yield from log.partitions()
    replies = yield from log.link.send(*(("HGETALL", each.failures) for each in partitions))
    failures = {
        Scope.from_path(path.decode()): Failure(*orjson.loads(stored))
        for reply in replies
        for path, stored in zip(reply[::2], reply[1::2], strict=True)
    }
    return {scope: failure for scope, failure in failures.items() if failure.parked}


def namespaces(log: Log) -> Op[list[str]]:
    partitions = yield from log.partitions()
    replies = yield from log.link.send(*(("SMEMBERS", each.namespaces) for each in partitions))
    return sorted({name.decode() for reply in replies for name in reply})
