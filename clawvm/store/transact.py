"""Running a decision until it stands: fetch what it lacks, commit it, retry if it lost a race."""

from __future__ import annotations

import random
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from clawvm.core.draft import Caches, Draft, MissingTextError
from clawvm.core.errors import ClawVMError, StoreUnavailableError
from clawvm.core.table import PageTable
from clawvm.core.transcript import PartialTableError
from clawvm.store.commit import Written, commit
from clawvm.store.effects import Op, Pause
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.replica import Cursor, Replica

T = TypeVar("T")

_MAX_RACES = 500
_RACES_BEFORE_PAUSING = 2
_LONGEST_PAUSE = 0.05


class Outcome(NamedTuple, Generic[T]):
    value: T
    written: Written | None
    table: PageTable


class _Reading:
    """The text that one operation has fetched from a scope. It lapses with the scope's caches."""

    def __init__(self, replica: Replica) -> None:
        self.replica = replica
        self.caches: Caches | None = None
        self.fetched: dict[str, Any] = {}

    def draft(self, *, current: bool) -> Draft:
        if self.caches is not self.replica.caches:
            self.caches, self.fetched = self.replica.caches, {}
        return Draft(self.replica.table, self.replica.caches, self.fetched, current)


def transact(
    log: Log, scopes: Sequence[Scope], decide: Callable[[Sequence[Draft]], T]
) -> Op[Outcome[T]]:
    """Commit what `decide` drafts for the first scope; it may read the others.

    It first runs on the cached tables, and the commit checks them, so the usual cost is one round
    trip. Whatever it returns or raises reflects every write committed before this call.
    """
    replicas = []
    for scope in scopes:
        replicas.append((yield from log.replica(scope)))
    readings = [_Reading(replica) for replica in replicas]
    watched = replicas[1:]
    if watched and log.link.topology.sharded:
        # A script cannot look at another shard, so these are read first.
        yield from log.refresh([replica for replica in watched if replica.loaded])
        watched = []
    current = False
    races = 0
    while True:
        if unloaded := [replica for replica in replicas if not replica.loaded]:
            yield from log.load(unloaded[0])
            continue
        drafts = [reading.draft(current=current) for reading in readings]
        try:
            value = decide(drafts)
        except MissingTextError as missing:
            source = next(r for r, d in zip(replicas, drafts, strict=True) if d is missing.draft)
            missing.draft.fetched.update((yield from log.fetch(source, missing.refs)))
            continue
        except PartialTableError:
            yield from log.load(replicas[0], whole=True)
            continue
        except ClawVMError:
            if current or not (yield from _changed(log, replicas)):
                raise
            current = True
            continue

        written, relied_on = None, _on_other_shards(log, replicas, drafts[0])
        if drafts[0].events:
            # Once they have been read, a busy shared scope must not keep a turn from landing.
            written = yield from commit(log, replicas[0], drafts[0], [] if current else watched)
            if not written:
                races += 1
                # A refused commit brings what it had missed of its own scope.
                behind = replicas if (yield from _back_off(races)) else replicas[1:]
                yield from log.refresh([replica for replica in behind if replica.loaded])
                current = True
                continue
        elif not current and (yield from _changed(log, replicas)):
            current = True
            continue
        elif drafts[0].acknowledges:
            yield from log.link.confirm(replicas[0].keys.log)
        if not (written and written.repeat):
            for draft in drafts:
                draft.settle()
        for replica, cursor in relied_on:
            yield from log.confirm_read(replica, cursor)
        return Outcome(value, written, replicas[0].table)


def _on_other_shards(
    log: Log, replicas: Sequence[Replica], draft: Draft
) -> list[tuple[Replica, Cursor]]:
    """A turn refers to other scopes' pages, which its own shard's replicas do not vouch for."""
    if draft.acknowledges and log.link.topology.sharded and log.link.address.wait_replicas:
        return [(replica, replica.cursor) for replica in replicas[1:]]
    return []


def _changed(log: Log, replicas: Sequence[Replica]) -> Op[bool]:
    before = [replica.cursor for replica in replicas]
    yield from log.refresh(replicas)
    return before != [replica.cursor for replica in replicas]


def _back_off(races: int) -> Op[bool]:
    if races > _MAX_RACES:
        raise StoreUnavailableError(
            f"Other writers got there first {_MAX_RACES} times in a row. Nothing was written.",
            code="STORE_CONTENDED",
        )
    if races > _RACES_BEFORE_PAUSING:
        yield Pause(random.random() * min(_LONGEST_PAUSE, 0.001 * races))
    return races > _RACES_BEFORE_PAUSING
