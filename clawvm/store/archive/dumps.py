"""Reading a whole scope out of Redis, for an export or a check."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from clawvm.core import events
from clawvm.core.errors import StoreUnavailableError
from clawvm.core.table import PageTable
from clawvm.store.effects import Op
from clawvm.store.keys import Keys, Scope, escape
from clawvm.store.log import Log

ITEMS_PER_CHUNK = 200

_MOST_READS = 100
_STRICT_READS = 2


class Entry(NamedTuple):
    """A commit as it is stored."""

    seq: int
    id: str
    payload: bytes


@dataclass(slots=True)
class Dump:
    """All that is stored of one scope."""

    scope: Scope
    entries: list[Entry] = field(default_factory=list)
    texts: dict[str, bytes] = field(default_factory=dict)
    guards: dict[str, int] = field(default_factory=dict)
    receipts: dict[str, str] = field(default_factory=dict)
    receipt_expiry: dict[str, int] = field(default_factory=dict)
    snapshot: bytes | None = None
    listed: bool = False

    @property
    def size(self) -> int:
        """The bytes of its commits and its text."""
        return sum(len(each.payload) for each in self.entries) + sum(map(len, self.texts.values()))

    def table(self) -> PageTable:
        table = PageTable()
        for entry in self.entries:
            table.apply(events.decode(*entry))
        return table


def dump_scope(log: Log, scope: Scope) -> Op[Dump]:
    """Read a scope as it was at one commit, in chunks.

    It only reads, so it works on a replica, and for a user who can run neither a script nor MULTI.
    """
    keys = yield from log.keys(scope)
    for attempt in range(_MOST_READS):
        if dump := (yield from _read(log, scope, keys, busy=attempt >= _STRICT_READS)):
            return dump
    raise StoreUnavailableError(
        f"{keys.log} changed during each of {_MOST_READS} reads.", code="STORE_CONTENDED"
    )


def _read(log: Log, scope: Scope, keys: Keys, *, busy: bool) -> Op[Dump | None]:
    """None if the scope changed meanwhile. A `busy` one may have been added to."""
    newest = ("XREVRANGE", keys.log, "+", "-", "COUNT", 1)
    # Redis runs a short pipeline in one go, and the log's last entry shows when it did not.
    last, refs, guards, snapshot, receipts, expiry, written, named, same = yield from log.link.send(
        newest,
        ("HKEYS", keys.text),
        ("HGETALL", keys.guards),
        ("GET", keys.snapshot),
        ("HGETALL", keys.receipts),
        ("ZRANGE", keys.receipt_expiry, 0, -1, "WITHSCORES"),
        ("ZSCORE", keys.partition.scopes(scope.namespace), scope.path),
        ("SISMEMBER", keys.partition.namespaces, scope.namespace),
        newest,
    )
    if last != same:
        return None
    end = last[0][0] if last else b"0-0"
    entries = (yield from _entries(log, keys, b"-", end)) if last else []
    texts: dict[str, bytes] = {}
    refs = sorted(ref.decode() for ref in refs)
    for start in range(0, len(refs), ITEMS_PER_CHUNK):
        chunk = refs[start : start + ITEMS_PER_CHUNK]
        (stored,) = yield from log.link.send(("HMGET", keys.text, *chunk))
        if None in stored:
            return None
        texts.update(zip(chunk, stored, strict=True))
    since = yield from _entries(log, keys, end, b"+")
    known, later = since[: len(last)], since[len(last) :]
    if known != entries[-1:] or (later and not (busy and all(map(_only_adds, later)))):
        return None
    return Dump(
        scope,
        entries,
        texts,
        {guard: int(seq) for guard, seq in _fields(guards).items()},
        {key: receipt.decode() for key, receipt in _fields(receipts).items()},
        {key: int(expires) for key, expires in _fields(expiry).items()},
        snapshot,
        written is not None and bool(named),
    )


def _entries(log: Log, keys: Keys, start: bytes, end: bytes) -> Op[list[Entry]]:
    entries: list[Entry] = []
    while True:
        (chunk,) = yield from log.link.send(
            ("XRANGE", keys.log, start, end, "COUNT", ITEMS_PER_CHUNK)
        )
        entries += (_entry(*each) for each in chunk)
        if len(chunk) < ITEMS_PER_CHUNK:
            return entries
        start = b"(" + chunk[-1][0]


def _only_adds(entry: Entry) -> bool:
    """Say whether a commit left the text of earlier commits as it was."""
    commit = events.decode(*entry)
    erasing = events.PageErased | events.StageRedacted | events.CopiesErased
    return not commit.lossy and not any(isinstance(event, erasing) for event in commit.events)


def scan_scopes(log: Log, namespace: str) -> Op[set[Scope]]:
    """Find the scopes that have a log or text, without trusting the listings."""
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
    """Parse an entry. One that the commit script did not write gets position 0, or no payload."""
    epoch, _, seq = stream_id.partition(b"-")
    values = _fields(fields)
    commit_id = values.get("id", b"").decode(errors="replace")
    return Entry(int(seq) if epoch == b"0" else 0, commit_id, values.get("commit", b""))


def _fields(reply: list[bytes]) -> dict[str, bytes]:
    return dict(sorted(zip((name.decode() for name in reply[::2]), reply[1::2], strict=True)))
