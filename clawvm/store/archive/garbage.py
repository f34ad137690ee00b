"""Deleting the objects that no stub names any more.

An object is released when its session is brought back or erased. It is deleted only once Redis can
no longer lose that change: a crash or a failover could bring the stub back, with nothing behind it.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from clawvm.core.errors import StoreUnavailableError
from clawvm.core.texts import fingerprint
from clawvm.store import status
from clawvm.store.archive import errands
from clawvm.store.effects import Blocking, Op, Pause
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.replica import position

# What `appendfsync everysec` can lose, and one more as times are in whole seconds.
_UNSYNCED_SECONDS = 3
_POLL_SECONDS = 0.05


class _Listed(NamedTuple):
    key: str
    member: str
    at: float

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
    """Finish an erasure: when this returns, the tenant's old objects are gone."""
    if log.archive.objects:
        return (yield from collect(log, namespace=namespace))
    _, released, uploads = yield from _listed(log, namespace)

    def is_done() -> Op[bool]:
        scores = yield from log.link.send(*(("ZSCORE", key, name) for key, name, _ in released))
        return not any(scores)

    if released:
        yield from errands.ask(log, errands.COLLECT, is_done)
    elif uploads:
        yield from errands.send(log, errands.COLLECT)
    return None


def collect(log: Log, grace: float = 0, namespace: str | None = None) -> Op[None]:
    """Delete what was released at least `grace` seconds ago, and the uploads that are dead."""
    now, released, uploads = yield from _listed(log, namespace)
    released = [each for each in released if each.at <= now - grace]
    dead = []
    for upload in uploads:
        if (yield from _is_dead(log, upload)):
            dead.append(upload)
    if not (released or dead):
        return
    objects = yield from log.archive.checked()
    for key in {each.key for each in (*released, *dead)}:
        yield from log.link.confirm(key)
    yield from _outlast_a_crash(log, 0 if dead else now - max(each.at for each in released))
    for each in (*released, *dead):
        yield Blocking(partial(objects.delete, each.object))
        if each.at <= now:  # An upload stays on record for as long as its object could arrive.
            yield from log.link.send(("ZREM", each.key, each.member))


def _listed(log: Log, namespace: str | None) -> Op[tuple[int, list[_Listed], list[_Listed]]]:
    """Read Redis's time, the released objects and the uploads."""
    partitions = yield from log.partitions()
    keys = [*(each.released for each in partitions), *(each.uploads for each in partitions)]
    *replies, (now, _) = yield from log.link.send(
        *(("ZRANGE", key, 0, -1, "WITHSCORES") for key in keys), ("TIME",)
    )
    released, uploads, ending = list[_Listed](), list[_Listed](), _ending(namespace)
    for index, (key, reply) in enumerate(zip(keys, replies, strict=True)):
        for member, at in zip(reply[::2], reply[1::2], strict=True):
            listing = released if index < len(partitions) else uploads
            if member.decode().endswith(ending):
                listing.append(_Listed(key, member.decode(), float(at)))
    return int(now), released, uploads


def _is_dead(log: Log, upload: _Listed) -> Op[bool]:
    """Tell whether an upload can never become a stub, as its claim is gone or its log has grown."""
    keys = yield from log.keys(Scope.from_path(upload.member.partition(" ")[0]))
    # The record is read last, since a stub that lands in between takes it away.
    claim, last, recorded = yield from log.link.send(
        ("GET", keys.upload),
        ("XREVRANGE", keys.log, "+", "-", "COUNT", 1),
        ("ZSCORE", upload.key, upload.member),
    )
    holds = last and claim == f"{upload.object} {position(last[0])[1]}".encode()
    return bool(recorded and not holds)


def _outlast_a_crash(log: Log, age: float) -> Op[None]:
    """Wait until what Redis was told `age` seconds ago is on its disk and its replicas."""
    syncs = True
    for server in (yield from status.primaries(log)):
        syncs &= (yield from status.setting(log, server, "appendfsync")) == "always"
        yield from _replicated(log, server)
    if not syncs and age < _UNSYNCED_SECONDS:
        yield Pause(_UNSYNCED_SECONDS - age)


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
