"""Reading and creating a whole scope, each in one atomic step."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, Literal, NamedTuple

from clawvm.core import events
from clawvm.core.errors import StoreUnavailableError
from clawvm.core.table import PageTable
from clawvm.store import snapshots
from clawvm.store.effects import Command, Op
from clawvm.store.keys import Keys, Scope, escape
from clawvm.store.log import Log
from clawvm.store.redis.link import Script
from clawvm.store.replica import position

_RESTORE = Script("restore", durable=True)
_MOST_READS = 100


class Entry(NamedTuple):
    """A commit as it is stored."""

    seq: int
    id: str
    payload: bytes


@dataclass(slots=True)
class Dump:
    scope: Scope
    entries: list[Entry] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)
    guards: dict[str, int] = field(default_factory=dict)
    receipts: dict[str, str] = field(default_factory=dict)
    receipt_expiry: dict[str, int] = field(default_factory=dict)
    snapshot: bytes | None = None
    listed: bool = False

    def table(self) -> PageTable:
        table = PageTable()
        for entry in self.entries:
            table.apply(events.decode(*entry))
        return table


def dump_scope(log: Log, scope: Scope) -> Op[Dump]:
    """It only reads, so it works on a replica and on a Redis that refuses writes."""
    keys = yield from log.keys(scope)
    entries, texts, guards, snapshot, receipts, expiry, written, named = yield from _at_one_commit(
        log,
        keys,
        ("XRANGE", keys.log, "-", "+"),
        ("HGETALL", keys.text),
        ("HGETALL", keys.guards),
        ("GET", keys.snapshot),
        ("HGETALL", keys.receipts),
        ("ZRANGE", keys.receipt_expiry, 0, -1, "WITHSCORES"),
        ("ZSCORE", keys.partition.scopes(scope.namespace), scope.path),
        ("SISMEMBER", keys.partition.namespaces, scope.namespace),
    )
    return Dump(
        scope,
        [_entry(*entry) for entry in entries],
        _fields(texts),
        {guard: int(seq) for guard, seq in _fields(guards).items()},
        {key: receipt.decode() for key, receipt in _fields(receipts).items()},
        {key: int(expires) for key, expires in _fields(expiry).items()},
        snapshot,
        written is not None and bool(named),
    )


def _at_one_commit(log: Log, keys: Keys, *reads: Command) -> Op[list[Any]]:
    """The replies to reads of a scope, with no commit or erasure between them.

    A user who may only read can run neither a script nor MULTI. Redis runs a short pipeline in one
    go, and the log's last entry shows when it did not.
    """
    last = ("XREVRANGE", keys.log, "+", "-", "COUNT", 1)
    for _ in range(_MOST_READS):
        before, *replies, after = yield from log.link.send(last, *reads, last)
        if before == after:
            return replies
    raise StoreUnavailableError(
        f"{keys.log} changed during each of {_MOST_READS} reads.", code="STORE_CONTENDED"
    )


def restore_scope(log: Log, dump: Dump) -> Op[bool]:
    """False if something is stored under the scope's name, which is then left alone."""
    scope, table = dump.scope, dump.table()
    keys = yield from log.keys(scope)
    yield from log.manifest.upgrade()
    names = [*keys.own, *keys.listings, keys.partition.namespaces]
    if (opened := table.transcript.opened) and opened.user is not None:
        names.append(keys.partition.sessions_of(scope.namespace, opened.user))
    written = int(events.decode(*dump.entries[-1]).at)
    snapshot = snapshots.dump(table) if snapshots.is_due(table, 0) else b""
    arguments: list[Any] = [scope.path, scope.namespace, written, snapshot]
    sections: list[Collection[tuple[str, Any]]] = [
        [(entry.id, entry.payload) for entry in dump.entries],
        *(each.items() for each in (dump.texts, dump.guards, dump.receipts, dump.receipt_expiry)),
    ]
    for pairs in sections:
        arguments += [len(pairs), *chain.from_iterable(pairs)]
    return bool((yield from log.link.call(_RESTORE, names, arguments)))


def occupant(log: Log, scope: Scope, last: Entry) -> Op[Literal["none", "same", "other"]]:
    """Whether the scope's stored log is one that has this commit, whatever came after it."""
    keys = yield from log.keys(scope)
    found, exists = yield from log.link.send(
        ("XRANGE", keys.log, f"0-{last.seq}", f"0-{last.seq}"), ("EXISTS", *keys.own)
    )
    if found and position(found[0]) == (last.seq, last.id):
        return "same"
    return "other" if exists else "none"


def scan_scopes(log: Log, namespace: str) -> Op[set[Scope]]:
    """The scopes that have a log or text, found without trusting the listings."""
    scopes, pattern = set(), f"clawvm:{{p*}}:{escape(namespace)}:*"
    for primary in (yield from log.link.primaries()):
        cursor = None
        while cursor != b"0":
            scan = ("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 1_000)
            cursor, names = yield from log.link.send_to(primary, scan)
            for name in names:
                _, _, *path, suffix = name.decode(errors="replace").split(":")
                if suffix in ("log", "text") and len(path) == 3:
                    scopes.add(Scope.from_path(":".join(path)))
    return scopes


def _entry(stream_id: bytes, fields: list[bytes]) -> Entry:
    """An entry that the commit script did not write gets position 0, or no payload."""
    epoch, _, seq = stream_id.partition(b"-")
    values = _fields(fields)
    commit_id = values.get("id", b"").decode(errors="replace")
    return Entry(int(seq) if epoch == b"0" else 0, commit_id, values.get("commit", b""))


def _fields(reply: list[bytes]) -> dict[str, bytes]:
    return dict(sorted(zip((name.decode() for name in reply[::2]), reply[1::2], strict=True)))
