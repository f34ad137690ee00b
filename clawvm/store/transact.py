"""Running a decision until it stands: fetch what it lacks, commit it, retry if it lost a race."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from clawvm.core.draft import CheckpointWantedError, DetourError, Draft, MissingTextError
from clawvm.core.effort import LongWorkError
from clawvm.core.errors import ClawVMError, StoreUnavailableError
from clawvm.core.table import PageTable
from clawvm.core.transcript import PartialTableError
from clawvm.store import checkpoints
from clawvm.store.archive.reading import bring_back
from clawvm.store.commit import Written, commit
from clawvm.store.effects import Blocking, Op, Pause
from clawvm.store.keys import Scope
from clawvm.store.locks import END_STEP, OvertakenError, current_hold, leave_loop
from clawvm.store.log import Log
from clawvm.store.replica import Cursor, Replica

T = TypeVar("T")

Needs = Callable[[Sequence[Draft], bool], Sequence[Iterable[str]]]
"""Names the text that a decision will read in each scope. It is asked again after each fetch.

Its flag says that the call is routine so far: nothing has been read or missed, as in a warm turn.
"""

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
        self.identity: object = None
        self.fetched: dict[str, Any] = {}

    def draft(self, *, current: bool) -> Draft:
        if self.identity is not self.replica.caches.identity:
            self.identity, self.fetched = self.replica.caches.identity, {}
        return Draft(self.replica.table, self.replica.caches, self.fetched, current)


def transact(
    log: Log,
    scopes: Sequence[Scope],
    decide: Callable[[Sequence[Draft]], T],
    needs: Needs | None = None,
    *,
    on_stubs: bool = False,
) -> Op[Outcome[T]]:
    """Commit what `decide` drafts for the first scope; it may read the others.

    It first runs on the cached tables, and the commit checks them, so the usual cost is one round
    trip. Whatever it returns or raises reflects every write committed before this call. An archived
    session is brought back first, unless the decision can be made `on_stubs`.
    """
    replicas, hold = log.replicas(scopes), current_hold.get()
    if not hold.want(replicas):
        yield END_STEP
    readings = [_Reading(replica) for replica in replicas]
    watched = replicas[1:]
    if watched and log.link.topology.sharded and all(each.loaded for each in replicas):
        # A script cannot look at another shard, so these are read first.
        yield from log.refresh(watched)
        watched = []
    current = False
    races = 0
    # The scopes to read before the next decision, each with the text to fetch from it.
    to_read: dict[Replica, list[str]] = {}
    while True:
        if not all(each.loaded for each in replicas):
            yield from log.refresh(replicas)
            current, to_read = True, {}
            continue
        if not on_stubs and (stubs := [each for each in replicas if each.table.archived]):
            for stub in stubs:
                yield from bring_back(log, stub.scope)
            yield from log.refresh(stubs)
            continue
        drafts = [reading.draft(current=current) for reading in readings]
        try:
            if needs and (needed := needs(drafts, not (current or to_read))):
                _add_unfetched(to_read, replicas, drafts, needed)
        except (ClawVMError, PartialTableError):
            pass  # It is for the decision to meet these.
        if to_read:
            if not current:
                to_read = {each: [] for each in (replicas[0], *watched)} | to_read
            for replica, texts in (yield from log.fetch(to_read)).items():
                drafts[replicas.index(replica)].fetched.update(texts)
            current, to_read = True, {}
            continue
        try:
            value = hold.decide(decide, replicas[0], drafts)
        except LongWorkError:
            yield from leave_loop()
            continue
        except OvertakenError:
            to_read = {replica: [] for replica in replicas}
            continue
        except MissingTextError as missing:
            to_read = {replicas[drafts.index(missing.draft)]: missing.refs}
            continue
        except CheckpointWantedError as wanted:
            keys = replicas[drafts.index(wanted.draft)].keys
            body = yield from checkpoints.read_of_scope(log, keys, wanted.name)
            yield Blocking(partial(wanted.start, body))
            continue
        except DetourError as detour:
            yield from detour.operation()
            if not hold.want(replicas):  # It may have gone on to other scopes.
                yield END_STEP
            continue
        except PartialTableError:
            yield from log.load_whole(replicas[0])
            continue
        except ClawVMError:
            log.cache.count(replicas, drafts)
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
                current, to_read = True, {replica: [] for replica in behind}
                continue
        elif not current and (yield from _changed(log, replicas)):
            current = True
            continue
        elif drafts[0].acknowledges:
            yield from log.link.confirm(replicas[0].keys.log)
        if not (written and written.repeat):
            for draft in drafts:
                draft.settle()
        log.cache.count(replicas, drafts)
        for replica, cursor in relied_on:
            yield from log.confirm_read(replica, cursor)
        return Outcome(value, written, replicas[0].table)


def table_or_stub(log: Log, scope: Scope) -> Op[PageTable]:
    """Read a scope's current page table, and leave an archived session where it is."""
    return (yield from transact(log, [scope], lambda _: None, on_stubs=True)).table


def _add_unfetched(
    to_read: dict[Replica, list[str]],
    replicas: Sequence[Replica],
    drafts: Sequence[Draft],
    needed: Sequence[Iterable[str]],
) -> None:
    for replica, draft, refs in zip(replicas, drafts, needed, strict=True):
        if unfetched := set(refs).difference(draft.fetched):
            to_read[replica] = list(unfetched.union(to_read.get(replica, ())))


def _on_other_shards(
    log: Log, replicas: Sequence[Replica], draft: Draft
) -> list[tuple[Replica, Cursor]]:
    """List the other scopes that a turn relied on, which its own shard cannot confirm."""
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
