"""The record of background work: for each task, which scopes are due and which keep failing.

A commit makes its scope due in the outbox alone, so a turn costs the same however many tasks there
are. Reading the outbox is itself a task, which makes the scope due for the others.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from typing import NamedTuple

import orjson

from clawvm.store.effects import Command, Op
from clawvm.store.keys import MANIFEST, OUTBOX, Partition, Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

MOST_TRIES = 5

_SCHEDULE = Script("schedule")
_CLAIM = Script("claim", allow_oom=True)
_RELEASE = Script("release", allow_oom=True)
_ADOPT = Script("adopt", allow_oom=True)


class Lease(NamedTuple):
    """One task's hold on one scope."""

    task: str
    path: str
    ends: str


class Failure(NamedTuple):
    """How often in a row a task has failed on a scope."""

    tries: int = 0
    at: float = 0.0
    error: str = ""
    """The exception's class. Its message could hold page text, so only the worker's log has it."""

    @property
    def parked(self) -> bool:
        return self.tries >= MOST_TRIES

    def plus(self, error: str) -> Failure:
        return Failure(self.tries + 1, time.time(), error)


def schedule(log: Log, scope: Scope, tasks: Sequence[str]) -> Op[None]:
    """Make a scope due for these tasks."""
    partition = (yield from log.keys(scope)).partition
    keys = [partition.tasks, *map(partition.due, tasks)]
    yield from log.link.call(_SCHEDULE, keys, [scope.path, *tasks])


def claim(log: Log, task: str, lease_seconds: int, most: int) -> Op[list[Lease]]:
    """Lease the scopes that have waited longest for a task."""
    leases: list[Lease] = []
    for _, key in (yield from _waits(log, [task])):
        ends, paths = yield from log.link.call(_CLAIM, [key], [lease_seconds, most - len(leases)])
        leases += [Lease(task, path.decode(), ends.decode()) for path in paths]
        if len(leases) == most:
            break
    return leases


def longest_wait(log: Log, tasks: Sequence[str]) -> Op[float]:
    """Return how many seconds the oldest due work of these tasks has waited."""
    waits = yield from _waits(log, tasks)
    return waits[0][0] if waits else 0


def _waits(log: Log, tasks: Sequence[str]) -> Op[list[tuple[float, str]]]:
    """List the keys that have work due, with how long it has waited, longest first."""
    keys = [partition.due(task) for partition in (yield from log.partitions()) for task in tasks]
    (seconds, micros), *oldest = yield from log.link.send(
        ("TIME",), *(("ZRANGE", key, 0, 0, "WITHSCORES") for key in keys)
    )
    now = int(seconds) + int(micros) / 1e6
    waits = [(now - float(first[1]), key) for first, key in zip(oldest, keys, strict=True) if first]
    return sorted((each for each in waits if each[0] >= 0), reverse=True)


def release(log: Log, lease: Lease, again_in: float | None, failure: Failure) -> Op[None]:
    """End a lease. With no `again_in`, the scope is due again only when it is next scheduled."""
    partition = yield from _partition(log, lease)
    keys = [partition.due(lease.task), partition.failures(lease.task)]
    pause = "" if again_in is None else str(again_in)
    record = orjson.dumps(list(failure)) if failure.tries else ""
    yield from log.link.call(_RELEASE, keys, [lease.path, lease.ends, pause, record])


def failure_of(log: Log, lease: Lease) -> Op[Failure]:
    key = (yield from _partition(log, lease)).failures(lease.task)
    (stored,) = yield from log.link.send(("HGET", key, lease.path))
    return Failure(*orjson.loads(stored)) if stored else Failure()


def record_failure(log: Log, lease: Lease, failure: Failure) -> Op[None]:
    key = (yield from _partition(log, lease)).failures(lease.task)
    yield from log.link.send(("HSET", key, lease.path, orjson.dumps(list(failure))))


def _partition(log: Log, lease: Lease) -> Op[Partition]:
    return (yield from log.keys(Scope.from_path(lease.path))).partition


def forget(log: Log, scope: Scope) -> Op[None]:
    """Remove an erased scope from every task's record. Erasing it has emptied the outbox."""
    partition = (yield from log.keys(scope)).partition
    (tasks,) = yield from log.link.send(("SMEMBERS", partition.tasks))
    commands: list[Command] = [
        ("HDEL", partition.version_1_failures, scope.path),
        ("HDEL", partition.failures(OUTBOX), scope.path),
    ]
    for task in map(bytes.decode, tasks):
        commands.append(("ZREM", partition.due(task), scope.path))
        commands.append(("HDEL", partition.failures(task), scope.path))
    yield from log.link.send(*commands)


def parked(log: Log) -> Op[list[tuple[str, Scope, Failure]]]:
    """List each task and scope that has failed too often."""
    if (yield from log.link.send(("EXISTS", MANIFEST))) == [0]:
        return []  # Looking must not create the manifest.
    partitions = yield from log.partitions()
    names = yield from log.link.send(*(("SMEMBERS", each.tasks) for each in partitions))
    records = [
        (task, partition.failures(task))
        for partition, tasks in zip(partitions, names, strict=True)
        for task in (OUTBOX, *map(bytes.decode, tasks))
    ]
    records += [(OUTBOX, partition.version_1_failures) for partition in partitions]
    replies = yield from log.link.send(*(("HGETALL", key) for _, key in records))
    failures = [
        (task, Scope.from_path(path.decode()), Failure(*orjson.loads(stored)))
        for (task, _), reply in zip(records, replies, strict=True)
        for path, stored in zip(reply[::2], reply[1::2], strict=True)
    ]
    return [each for each in failures if each[2].parked]


def adopt_version_1_failures(log: Log) -> Op[None]:
    """Take over what a version 1 worker parked, as it does with sessions that it cannot read."""
    partitions = yield from log.partitions()
    found = yield from log.link.send(*(("EXISTS", each.version_1_failures) for each in partitions))
    for partition, exists in zip(partitions, found, strict=True):
        if exists:
            yield from log.link.call(_ADOPT, [partition.version_1_failures, partition.outbox], [])


def namespaces(log: Log) -> Op[list[str]]:
    partitions = yield from log.partitions()
    replies = yield from log.link.send(*(("SMEMBERS", each.namespaces) for each in partitions))
    return sorted({name.decode() for reply in replies for name in reply})
