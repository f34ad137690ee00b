"""Deleting the objects that no stub names any more.

An object is released when its session is brought back or erased. It is deleted only once Redis can
no longer lose that change: a crash or a failover could bring the stub back, with nothing behind it.

An upload that can no longer become a stub may still be on its way, even after its process was
killed, so deleting it is not enough. An empty object takes its name, which makes it fail.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from clawvm.core.errors import ArchiveError
from clawvm.core.texts import fingerprint
from clawvm.store.archive import errands
from clawvm.store.archive.durability import outlast_a_crash
from clawvm.store.archive.objects import Objects
from clawvm.store.effects import Blocking, Op
from clawvm.store.keys import Partition, Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

_REVOKE = Script("archive_revoke", allow_oom=True)
_BLOCK = Script("archive_block", allow_oom=True)
_EMPTY = "empty "
"""Begins the entry of a released object that blocks an upload."""


class _Listed(NamedTuple):
    partition: Partition
    key: str
    member: str
    at: float
    age: float

    @property
    def object(self) -> str:
        return self.member.rpartition(" ")[2]


def new_name(namespace: str) -> str:
    """Name an object. It shows its tenant by a hash, so an erasure waits for no other's objects."""
    own = os.urandom(16).hex()
    return f"sessions/{own[:2]}/{own}{_ending(namespace)}"


def _ending(namespace: str | None) -> str:
    return "" if namespace is None else f"-{fingerprint(namespace)[:12]}"


def purge(log: Log, namespace: str) -> Op[None]:
    """Finish an erasure: when this returns, the tenant's old objects are gone and cannot arrive."""
    if log.archive.objects:
        return (yield from collect(log, namespace=namespace))
    for find in (_dead_uploads, _released):
        if listed := (yield from find(log, namespace)):
            yield from errands.ask(log, errands.COLLECT, partial(_are_gone, log, listed))
    return None


def collect(log: Log, grace: float = 0, namespace: str | None = None) -> Op[None]:
    """Block the uploads that are dead, and delete what was released `grace` seconds ago or more."""
    # Uploads come first, since one that ends meanwhile is released.
    failures = yield from _block_dead_uploads(log, namespace)
    yield from _delete_released(log, namespace, grace)
    if failures:
        raise failures[0]


def _block_dead_uploads(log: Log, namespace: str | None) -> Op[list[ArchiveError]]:
    """Return the failures. None stops the rest, since a full archive needs the deletions."""
    failures = []
    if dead := (yield from _dead_uploads(log, namespace)):
        objects = yield from log.archive.checked()
        yield from outlast_a_crash(log, {each.key for each in dead}, 0)
        for each in dead:
            try:
                if (yield from _revoke(log, each)) == b"dead":
                    yield from _block(log, objects, each)
            except ArchiveError as error:
                failures.append(error)
    return failures


def _block(log: Log, objects: Objects, upload: _Listed) -> Op[None]:
    try:
        yield Blocking(partial(objects.put, upload.object, b""))
    except ArchiveError:
        yield Blocking(partial(objects.delete, upload.object))
        if upload.age < 0:  # It could still arrive.
            raise
    keys = [upload.key, upload.partition.released]
    yield from log.link.call(_BLOCK, keys, [upload.member, _EMPTY + upload.object, upload.at])


def _delete_released(log: Log, namespace: str | None, grace: float) -> Op[None]:
    if not (released := (yield from _released(log, namespace, grace))):
        return
    objects = yield from log.archive.checked()
    youngest = min(each.age for each in released)
    yield from outlast_a_crash(log, {each.key for each in released}, youngest)
    for each, at in zip(released, (yield from _times(log, released)), strict=True):
        if at == each.at:
            yield Blocking(partial(objects.delete, each.object))
            yield from log.link.send(("ZREM", each.key, each.member))


def _released(log: Log, namespace: str | None, grace: float = 0) -> Op[list[_Listed]]:
    def is_due(each: _Listed) -> bool:
        if grace or each.member.startswith(_EMPTY):
            return each.age >= grace
        return True  # An erasure does not go by the time, as a cluster's clocks differ.

    listed = yield from _listed(log, namespace, lambda partition: partition.released)
    return list(filter(is_due, listed))


def _dead_uploads(log: Log, namespace: str | None) -> Op[list[_Listed]]:
    dead = []
    for upload in (yield from _listed(log, namespace, lambda partition: partition.uploads)):
        if (yield from _revoke(log, upload)) in (b"revoked", b"dead"):
            dead.append(upload)
    return dead


def _revoke(log: Log, upload: _Listed) -> Op[bytes]:
    keys = yield from log.keys(Scope.from_path(upload.member.partition(" ")[0]))
    names = [keys.log, keys.upload, upload.key]
    outcome: bytes = yield from log.link.call(_REVOKE, names, [upload.member, upload.object])
    return outcome


def _listed(
    log: Log, namespace: str | None, key_of: Callable[[Partition], str]
) -> Op[list[_Listed]]:
    partitions, ending = (yield from log.partitions()), _ending(namespace)
    *replies, (now, _) = yield from log.link.send(
        *(("ZRANGE", key_of(each), 0, -1, "WITHSCORES") for each in partitions), ("TIME",)
    )
    return [
        _Listed(partition, key_of(partition), member.decode(), float(at), int(now) - float(at))
        for partition, reply in zip(partitions, replies, strict=True)
        for member, at in zip(reply[::2], reply[1::2], strict=True)
        if member.decode().endswith(ending)
    ]


def _are_gone(log: Log, listed: list[_Listed]) -> Op[bool]:
    return not any((yield from _times(log, listed)))


def _times(log: Log, listed: list[_Listed]) -> Op[list[float | None]]:
    scores = yield from log.link.send(*(("ZSCORE", each.key, each.member) for each in listed))
    return [score and float(score) for score in scores]
