"""Reading scopes from Redis: the manifest, page tables and text."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

from clawvm.core.draft import Caches
from clawvm.core.errors import StoreUnavailableError
from clawvm.core.events import Commit
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text
from clawvm.store import snapshots
from clawvm.store.effects import Command, Op
from clawvm.store.keys import Keys, Partition, Scope
from clawvm.store.manifest import Manifest
from clawvm.store.redis.link import Link
from clawvm.store.replica import Cursor, Replica, parse_entries, position

CACHED_SCOPES = 256
_ENTRIES_PER_READ = 1_000
_TEXTS_PER_READ = 1_000


class Log:
    def __init__(self, link: Link) -> None:
        self.link = link
        self.manifest = Manifest(link)
        self._replicas: OrderedDict[Scope, Replica] = OrderedDict()

    def forget(self) -> None:
        self._replicas = OrderedDict()

    def caches(self, scope: Scope) -> Caches:
        replica = self._replicas.get(scope)
        return replica.caches if replica else Caches()

    def partitions(self) -> Op[list[Partition]]:
        if not self.manifest.partitions:
            yield from self.manifest.read()
        return [Partition(number) for number in range(self.manifest.partitions)]

    def keys(self, scope: Scope) -> Op[Keys]:
        if not self.manifest.partitions:
            yield from self.manifest.read()
        return Keys(scope, self.manifest.partitions)

    def scopes(self, namespace: str) -> Op[dict[Scope, float]]:
        """Every scope of a namespace, with when it was last used (a session) or first (others)."""
        partitions = yield from self.partitions()
        listings = yield from self.link.send(
            *(("ZRANGE", each.scopes(namespace), 0, -1, "WITHSCORES") for each in partitions)
        )
        return {
            Scope.from_path(path.decode()): float(written)
            for listing in listings
            for path, written in zip(listing[::2], listing[1::2], strict=True)
        }

    def replica(self, scope: Scope) -> Op[Replica]:
        """The cached copy, which may be behind or not yet loaded."""
        if scope not in self._replicas:
            keys = yield from self.keys(scope)
            self._replicas.setdefault(scope, Replica(scope, keys))
            if len(self._replicas) > CACHED_SCOPES:
                self._replicas.popitem(last=False)
        self._replicas.move_to_end(scope)
        return self._replicas[scope]

    def load(self, replica: Replica, *, whole: bool = False) -> Op[None]:
        """Build the table from the snapshot and the log after it, or from the whole log."""
        yield from self.manifest.read()
        generation = replica.generation
        stored = None if whole else (yield from self.link.send(("GET", replica.keys.snapshot)))[0]
        table = snapshots.load(stored)
        snapshot_seq = replica.snapshot_seq if whole else table.seq
        if not (yield from self.fold(replica.keys, table)):
            table, snapshot_seq = PageTable(), 0
            if not (yield from self.fold(replica.keys, table)):
                return
        # While this one waited, another operation may have got further.
        if replica.generation == generation and table.seq >= replica.table.seq:
            replica.table, replica.caches = table, Caches()
            replica.loaded, replica.snapshot_seq = True, snapshot_seq
        elif whole:
            yield from self.refresh([replica])

    def fold(self, keys: Keys, table: PageTable) -> Op[bool]:
        """Bring a table up to date. False if it was made from another log."""
        while True:
            commits = yield from self.after(keys, (table.seq, table.commit_id))
            for commit in commits or ():
                table.apply(commit)
            if commits is None or len(commits) < _ENTRIES_PER_READ:
                return commits is not None

    def after(self, keys: Keys, cursor: Cursor) -> Op[list[Commit] | None]:
        """The next commits after a cursor, or None if the log does not hold that cursor."""
        (entries,) = yield from self.link.send(_read_from(keys, cursor))
        return _following(cursor, entries)

    def between(self, keys: Keys, first: int, last: int) -> Op[list[Commit]]:
        (entries,) = yield from self.link.send(("XRANGE", keys.log, f"0-{first}", f"0-{last}"))
        return parse_entries(entries)

    def refresh(self, replicas: Sequence[Replica]) -> Op[None]:
        """Catch up with everything committed before this call, usually in one round trip."""
        while replicas:
            cursors = [replica.cursor for replica in replicas]
            replies = yield from self.link.send(
                *map(_read_from, (r.keys for r in replicas), cursors)
            )
            pairs = zip(replicas, cursors, replies, strict=True)
            replicas = [each for each, cursor, read in pairs if not _caught_up(each, cursor, read)]
            for replica in replicas:
                if not replica.loaded:
                    yield from self.load(replica)

    def fetch(self, replica: Replica, refs: Sequence[str]) -> Op[dict[str, Any]]:
        """Text by reference, None where there is none.

        The log is read after the text, so a replaced log or an erasure is seen before the text
        is used: either gives the replica new caches.
        """
        cursor = replica.cursor
        starts = range(0, len(refs), _TEXTS_PER_READ)
        reads = [("HMGET", replica.keys.text, *refs[at : at + _TEXTS_PER_READ]) for at in starts]
        *batches, entries = yield from self.link.send(*reads, _read_from(replica.keys, cursor))
        if not _caught_up(replica, cursor, entries) and replica.loaded:
            yield from self.refresh([replica])
        texts = (decode_text(stored) if stored else None for batch in batches for stored in batch)
        try:
            return dict(zip(refs, texts, strict=True))
        except ValueError:
            problem = f"{replica.keys.text} is damaged."
            raise StoreUnavailableError(problem, code="STORE_FORMAT") from None

    def confirm_read(self, replica: Replica, cursor: Cursor) -> Op[None]:
        """Wait for Redis's replicas to hold the log up to here, which its writer may not have."""
        if cursor == replica.confirmed:
            return
        yield from self.link.confirm(replica.keys.log)
        if (yield from self.after(replica.keys, cursor)) is None:
            raise StoreUnavailableError(
                "A failover lost an unconfirmed write that this call had read. Repeat the call.",
                code="STORE_UNCONFIRMED",
            )
        replica.confirmed = cursor


def _read_from(keys: Keys, cursor: Cursor) -> Command:
    return ("XRANGE", keys.log, f"0-{cursor[0]}", "+", "COUNT", _ENTRIES_PER_READ + 1)


def _following(cursor: Cursor, entries: list[Any]) -> list[Commit] | None:
    if not cursor[0]:
        return parse_entries(entries)
    return parse_entries(entries[1:]) if entries and position(entries[0]) == cursor else None


def _caught_up(replica: Replica, cursor: Cursor, entries: list[Any]) -> bool:
    commits = _following(cursor, entries)
    if commits is None:
        replica.forget()
        return False
    replica.advance(cursor, commits)
    return replica.loaded and len(commits) < _ENTRIES_PER_READ
