"""Reading a tenant's audit records, and adding those that stand alone."""

from __future__ import annotations

import heapq
import re
import time
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from clawvm.core.audit import KEEP_SECONDS, MOST_RECORDS, Record, hidden_actor, pseudonym
from clawvm.core.errors import InvalidInputError
from clawvm.store import ledger, status
from clawvm.store.effects import Op
from clawvm.store.log import Log

_ID = re.compile(r"[0-9]{16}-[0-9a-f]{8}")
_RECORDS_AT_ONCE = 500


@dataclass(frozen=True, kw_only=True)
class Query:
    """Which records to list. Ids are given as they are, or as a record spells them."""

    actions: Sequence[str] = ()
    actor: str | None = None
    user: str | None = None
    session: str | None = None
    page: str | None = None
    since: float | None = None
    until: float | None = None


class Found(NamedTuple):
    records: list[Record]
    next_cursor: str | None


def find(
    log: Log, namespace: str, query: Query, limit: int, cursor: str | None = None
) -> Op[Found]:
    """List the newest records that match, or those that follow an earlier answer's cursor."""
    if cursor is not None and not _ID.fullmatch(cursor):
        raise InvalidInputError("cursor must be the next_cursor of the previous page.")
    if unknown := [action for action in query.actions if action not in MOST_RECORDS]:
        known = ", ".join(MOST_RECORDS)
        raise InvalidInputError(f"There is no action {unknown[0]!r:.60}. Choose from {known}.")
    if not (yield from status.has_data(log)):
        return Found([], None)
    wanted = _spellings(namespace, query)
    oldest = b"[" + _id_at(max(query.since or 0, time.time() - KEEP_SECONDS))
    newest = min((cursor or "~").encode(), b"~" if query.until is None else _id_at(query.until))
    partitions = yield from log.partitions()
    actions = query.actions or list(MOST_RECORDS)
    # How far back each trail has been read, for those that may hold more of the answer.
    reached = {each.audit(namespace, action): newest for each in partitions for action in actions}
    size = _RECORDS_AT_ONCE if wanted else min(limit + 1, _RECORDS_AT_ONCE)
    best: list[bytes] = []
    while reached:
        batches = yield from log.link.send(
            *(
                ("ZRANGE", key, b"(" + at, oldest, "BYLEX", "REV", "LIMIT", 0, size)
                for key, at in reached.items()
            )
        )
        matches = (each for batch in batches for each in batch if _matches(each, wanted))
        best = heapq.nlargest(limit + 1, {*best, *matches})
        enough = best[-1] if len(best) > limit else b""
        reached = {
            key: batch[-1]
            for key, batch in zip(reached, batches, strict=True)
            if len(batch) == size and batch[-1] > enough
        }
    records = list(map(ledger.parse, best[:limit]))
    return Found(records, records[-1]["id"] if len(best) > limit else None)


def with_time(record: Record) -> Record:
    """Add `at`, in seconds since the epoch."""
    return {"at": int(record["id"].partition("-")[0]) / 1e6, **record}


def add(log: Log, namespace: str, records: Sequence[Record]) -> Op[None]:
    """Store records that no change brings along, such as a backup's. None is listed twice."""
    partitions = len((yield from log.partitions())) if log.link.topology.sharded else 1
    spread: dict[int, list[Record]] = defaultdict(list)
    for record in records:
        spread[zlib.crc32(record["id"].encode()) % partitions].append(record)
    for partition, some in spread.items():
        for start in range(0, len(some), _RECORDS_AT_ONCE):
            chunk = some[start : start + _RECORDS_AT_ONCE]
            yield from ledger.keep_records(log.link, namespace, chunk, partition)


def _id_at(seconds: float) -> bytes:
    return b"%016d" % min(max(seconds * 1e6, 0), 9e15)


def _spellings(namespace: str, query: Query) -> dict[str, set[str]]:
    names = {"user": query.user, "session": query.session, "page": query.page}
    wanted = {
        kind: {name, pseudonym(namespace, kind, name)}
        for kind, name in names.items()
        if name is not None
    }
    if query.actor is not None:
        wanted["actor"] = {query.actor, hidden_actor(namespace, query.actor)}
    return wanted


def _matches(member: bytes, wanted: dict[str, set[str]]) -> bool:
    if not wanted:
        return True
    record = ledger.parse(member)
    has = {
        "actor": [record["actor"]],
        "user": [record.get("user"), record.get("guest")],
        "session": [record.get("session")],
        "page": [each["page"] for each in record.get("pages", ())],
    }
    return not any(spellings.isdisjoint(has[kind]) for kind, spellings in wanted.items())
