"""Deleting the objects that no stub names any more.

An object is released when its session is brought back or erased. It is deleted only once Redis can
no longer lose that change: a crash or a failover could bring the stub back, with nothing behind it.

An upload that can no longer become a stub may still be on its way, even after its process was
killed, so deleting it is not enough. An empty object takes its name, which makes it fail.
"""

from __future__ import annotations

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from clawvm.core.errors import ArchiveError, StoreUnavailableError
from clawvm.core.texts import fingerprint
from clawvm.store import status
from clawvm.store.archive import errands
from clawvm.store.archive.objects import Objects
from clawvm.store.effects import Blocking, Op, Pause
from clawvm.store.keys import Partition, Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script
from clawvm.store.replica import position

_BLOCK = Script("archive_block", allow_oom=True)
# What `appendfsync everysec` can lose, and one more as times are in whole seconds.
_UNSYNCED_SECONDS = 3
_POLL_SECONDS = 0.05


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
    for find, are_done in ((_dead_uploads, _are_ended), (_released, _are_deleted)):
        if listed := (yield from find(log, namespace)):
            yield from errands.ask(log, errands.COLLECT, partial(are_done, log, listed))
    return None


def collect(log: Log, grace: float = 0, namespace: str | None = None) -> Op[None]:
    """Block the uploads that are dead, and delete what was released `grace` seconds ago or more."""
    try:  # Uploads come first, since one that ends meanwhile is released.
        yield from _block_dead_uploads(log, namespace)
    except ArchiveError:  # It may be full, and then deleting makes room.
        yield from _delete_released(log, namespace, grace)
        raise
    yield from _delete_released(log, namespace, grace)


def _block_dead_uploads(log: Log, namespace: str | None) -> Op[None]:
    if dead := (yield from _dead_uploads(log, namespace)):
        objects = yield from _safe_to_remove(log, dead, 0)
        for each in dead:
            yield Blocking(partial(objects.put, each.object, b""))
            keys = [each.key, each.partition.released]
            yield from log.link.call(_BLOCK, keys, [each.member, each.object, each.at])


def _delete_released(log: Log, namespace: str | None, grace: float) -> Op[None]:
    if released := (yield from _released(log, namespace, grace)):
        objects = yield from _safe_to_remove(log, released, min(each.age for each in released))
        for each in released:
            yield Blocking(partial(objects.delete, each.object))
            yield from log.link.send(("ZREM", each.key, each.member))


def _released(log: Log, namespace: str | None, grace: float = 0) -> Op[list[_Listed]]:
    listed = yield from _listed(log, namespace, lambda partition: partition.released)
    return [each for each in listed if each.age >= grace]


def _dead_uploads(log: Log, namespace: str | None) -> Op[list[_Listed]]:
    dead = []
    for upload in (yield from _listed(log, namespace, lambda partition: partition.uploads)):
        if (yield from _is_dead(log, upload)):
            dead.append(upload)
    return dead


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


def _are_ended(log: Log, uploads: list[_Listed]) -> Op[bool]:
    return not any((yield from log.link.send(*map(_score, uploads))))


def _are_deleted(log: Log, released: list[_Listed]) -> Op[bool]:
    """One that is listed for a later time has been emptied."""
    *scores, (now, _) = yield from log.link.send(*map(_score, released), ("TIME",))
    return all(at is None or float(at) > int(now) for at in scores)


def _score(listed: _Listed) -> tuple[str, str, str]:
    return "ZSCORE", listed.key, listed.member


def _is_dead(log: Log, upload: _Listed) -> Op[bool]:
    """Tell whether an upload can never become a stub, as its claim is gone or its log has grown."""
    keys = yield from log.keys(Scope.from_path(upload.member.partition(" ")[0]))
    # The record is read last, since a stub that lands in between takes it away.
    claim, last, recorded = yield from log.link.send(
        ("GET", keys.upload),
        ("XREVRANGE", keys.log, "+", "-", "COUNT", 1),
        _score(upload),
    )
    holds = last and claim == f"{upload.object} {position(last[0])[1]}".encode()
    return bool(recorded and not holds)


def _safe_to_remove(log: Log, listed: list[_Listed], age: float) -> Op[Objects]:
    """Wait until what Redis was told `age` seconds ago is on its disk and its replicas."""
    objects, syncs = (yield from log.archive.checked()), True
    for key in {each.key for each in listed}:
        yield from log.link.confirm(key)
    for server in (yield from status.primaries(log)):
        syncs &= (yield from status.setting(log, server, "appendfsync")) == "always"
        yield from _replicated(log, server)
    if not syncs and age < _UNSYNCED_SECONDS:
        yield Pause(_UNSYNCED_SECONDS - age)
    return objects


def _replicated(log: Log, server: str) -> Op[None]:
    deadline, goal = time.monotonic() + log.link.timeout, None
    while True:
        state = {}
        with suppress(StoreUnavailableError):  # Some ACLs deny INFO.
            state = yield from status.info(log, server, "replication")
        if goal is None and not state:
            return
        goal = int(state["master_repl_offset"]) if goal is None else goal
        replicas = [
            dict(field.split("=") for field in value.split(","))
            for name, value in state.items()
            if name.removeprefix("slave").isdigit()
        ]
        if state and all(int(each["offset"]) >= goal for each in replicas):
            return
        if time.monotonic() > deadline:
            raise StoreUnavailableError(
                "A replica of Redis is behind, so old objects in the archive cannot be deleted "
                "yet. Workers delete them once it has caught up.",
                code="STORE_UNCONFIRMED",
            )
        yield Pause(_POLL_SECONDS)
