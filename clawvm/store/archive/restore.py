"""Creating a scope from a dump. Chunks go to hidden keys, and one short script renames them."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any

import orjson

from clawvm.core import events
from clawvm.core.audit import record_of_scope
from clawvm.core.errors import StoreUnavailableError
from clawvm.core.events import Archived
from clawvm.store import limits, snapshots
from clawvm.store.archive.dumps import ITEMS_PER_CHUNK, Dump, Entry
from clawvm.store.effects import Command, Op
from clawvm.store.keys import Keys
from clawvm.store.ledger import LedgerScript, add_ledger
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

_ADD_CHUNK = Script("restore_chunk")
_PUBLISH = LedgerScript("restore", durable=True)
_BRING_BACK = Script("bring_back", allow_oom=True, durable=True)
_BYTES_PER_CHUNK = 1_000_000

_Pairs = Collection[tuple[str, Any]]


def restore_scope(log: Log, dump: Dump) -> Op[bool]:
    """Create the scope. False if something is stored under its name, which is then left alone."""
    scope, table, last = dump.scope, dump.table(), dump.entries[-1]
    keys = yield from log.keys(scope)
    yield from log.manifest.upgrade()
    room = yield from limits.take_room(log, scope.namespace, dump.size)
    if room is not None and dump.size > room:
        raise limits.over_limit(scope.namespace, dump.size, room)
    snapshot = snapshots.dump(table) if snapshots.is_due(table, 0) else None
    sizes = yield from _send_hidden(log, keys, replace(dump, snapshot=snapshot))
    names = [*keys.own, *keys.restoring, *keys.listings, keys.partition.namespaces]
    if (opened := table.transcript.opened) and opened.user is not None:
        names.append(keys.partition.sessions_of(scope.namespace, opened.user))
        if (group := table.transcript.remember) is not None:
            names.append(keys.partition.remembered(scope.namespace, opened.user, group))
    written = int(events.decode(*last).at)
    done = record_of_scope("import", scope, opened.user if opened else None)
    ledger = add_ledger(log.link, names, keys.partition, scope.namespace, scope.path, [done])
    arguments: Command = [
        scope.path,
        scope.namespace,
        written,
        last.id,
        *sizes,
        scope.id,
        scope.kind,
        dump.size,
        orjson.dumps(ledger),
    ]
    outcome = yield from log.link.call(_PUBLISH, names, arguments)
    if outcome == b"incomplete":
        raise StoreUnavailableError(
            f"The restore of {scope.path} was interrupted by another restore, an erasure or a "
            "failover. Nothing of it is visible. Run it again.",
            code="STORE_CONTENDED",
        )
    return bool(outcome == b"created")


def replace_stub(
    log: Log, dump: Dump, stub: list[Entry], archived: Archived, briefly: bool
) -> Op[bool]:
    """Put an archived session in its stub's place. False if the stub has changed."""
    keys = yield from log.keys(dump.scope)
    sizes = yield from _send_hidden(log, keys, dump, stub[0].id)
    names = [*keys.own, *keys.restoring, keys.lent, keys.partition.released, keys.partition.live]
    arguments: list[str | int] = [keys.path, archived.object, stub[-1].id, dump.entries[-1].id]
    idle_since = [int(events.decode(*stub[0]).at)] if briefly else []
    return bool((yield from log.link.call(_BRING_BACK, names, [*arguments, *sizes, *idle_since])))


def _send_hidden(log: Log, keys: Keys, dump: Dump, stub: str = "") -> Op[list[int]]:
    """Fill the hidden keys, and return how many items each must hold."""
    parts: list[_Pairs] = [  # In the order of `keys.own`.
        [(entry.id, entry.payload) for entry in dump.entries],
        dump.texts.items(),
        dump.guards.items(),
        [("", dump.snapshot)] if dump.snapshot else [],
        dump.receipts.items(),
        dump.receipt_expiry.items(),
    ]
    for number, pairs in enumerate(parts, 1):
        sent = 0
        for chunk in _chunks(pairs):
            arguments = [dump.entries[-1].id, stub, number, sent, *chain.from_iterable(chunk)]
            yield from log.link.call(_ADD_CHUNK, [*keys.restoring, keys.log], arguments)
            sent += len(chunk)
    return [len(pairs) for pairs in parts]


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
