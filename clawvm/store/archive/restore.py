"""Creating a scope from a dump. Chunks go to hidden keys, and one short script renames them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any, Literal

from clawvm.core import events
from clawvm.core.errors import StoreUnavailableError
from clawvm.store import snapshots
from clawvm.store.archive.dumps import ITEMS_PER_CHUNK, Dump, Entry
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.redis.link import Script
from clawvm.store.replica import position

_ADD_CHUNK = Script("restore_chunk")
_PUBLISH = Script("restore", durable=True)
_BYTES_PER_CHUNK = 1_000_000
_ABANDONED_SECONDS = 600

_Pairs = Collection[tuple[str, Any]]


def restore_scope(log: Log, dump: Dump) -> Op[bool]:
    """Create the scope. False if something is stored under its name, which is then left alone."""
    scope, table, last = dump.scope, dump.table(), dump.entries[-1]
    keys = yield from log.keys(scope)
    yield from log.manifest.upgrade()
    parts: list[_Pairs] = [  # In the order of `keys.own`.
        [(entry.id, entry.payload) for entry in dump.entries],
        dump.texts.items(),
        dump.guards.items(),
        [("", snapshots.dump(table))] if snapshots.is_due(table, 0) else [],
        dump.receipts.items(),
        dump.receipt_expiry.items(),
    ]
    for number, pairs in enumerate(parts, 1):
        sent = 0
        for chunk in _chunks(pairs):
            arguments = [last.id, _ABANDONED_SECONDS, number, sent, *chain.from_iterable(chunk)]
            yield from log.link.call(_ADD_CHUNK, keys.restoring, arguments)
            sent += len(chunk)
    names = [*keys.own, *keys.restoring, *keys.listings, keys.partition.namespaces]
    if (opened := table.transcript.opened) and opened.user is not None:
        names.append(keys.partition.sessions_of(scope.namespace, opened.user))
        if (group := table.transcript.remember) is not None:
            names.append(keys.partition.remembered(scope.namespace, opened.user, group))
    written = int(events.decode(*last).at)
    arguments = [scope.path, scope.namespace, written, last.id, *map(len, parts), scope.id]
    outcome = yield from log.link.call(_PUBLISH, names, arguments)
    if outcome == b"incomplete":
        raise StoreUnavailableError(
            f"The restore of {scope.path} was interrupted by another restore, an erasure or a "
            "failover. Nothing of it is visible. Run it again.",
            code="STORE_CONTENDED",
        )
    return bool(outcome == b"created")


def occupant(log: Log, scope: Scope, last: Entry) -> Op[Literal["none", "same", "other"]]:
    """Say whether the scope's stored log is one that has this commit, whatever came after it."""
    keys = yield from log.keys(scope)
    found, exists = yield from log.link.send(
        ("XRANGE", keys.log, f"0-{last.seq}", f"0-{last.seq}"), ("EXISTS", *keys.own)
    )
    if found and position(found[0]) == (last.seq, last.id):
        return "same"
    return "other" if exists else "none"


def _chunks(pairs: _Pairs) -> Iterator[_Pairs]:
    chunk: list[tuple[str, Any]] = []
    size = 0
    for name, value in pairs:
        chunk.append((name, value))
        size += len(value) if isinstance(value, bytes) else 0
        if size >= _BYTES_PER_CHUNK or len(chunk) == ITEMS_PER_CHUNK:
            yield chunk
            chunk, size = [], 0
    if chunk:
        yield chunk
