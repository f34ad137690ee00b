"""Waiting until Redis can no longer lose a change, before the archive acts on it."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress

from clawvm.core.errors import StoreUnavailableError
from clawvm.store import status
from clawvm.store.effects import Op, Pause
from clawvm.store.log import Log

# What `appendfsync everysec` can lose, and one more as times are in whole seconds.
_UNSYNCED_SECONDS = 3
_POLL_SECONDS = 0.05


def outlast_a_crash(log: Log, keys: Iterable[str], age: float) -> Op[None]:
    """Wait until what the keys were told `age` seconds ago is on disk and on the replicas.

    A crash during the wait may have lost it, so the caller has to read it again.
    """
    for key in keys:
        yield from log.link.confirm(key)
    syncs = True
    for server in (yield from status.primaries(log)):
        syncs &= (yield from status.setting(log, server, "appendfsync")) == "always"
        yield from _replicated(log, server)
    if not syncs and age < _UNSYNCED_SECONDS:
        yield Pause(_UNSYNCED_SECONDS - max(age, 0))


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
