"""Reading scopes from Redis: the manifest, page tables and text."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from clawvm.core.draft import Caches
from clawvm.core.errors import StoreUnavailableError
from clawvm.core.events import Commit
from clawvm.core.table import PageTable
from clawvm.core.texts import decode_text
from clawvm.store import snapshots
from clawvm.store.archive.location import Archive
from clawvm.store.cache import ScopeCache
from clawvm.store.effects import Command, Op
from clawvm.store.keys import MANIFEST, PARTITIONS, Keys, Partition, Scope
from clawvm.store.manifest import Manifest
from clawvm.store.redis.link import Link
from clawvm.store.replica import Cursor, Replica, parse_entries, position
from clawvm.store.tenants import Tenants

_ENTRIES_PER_READ = 1_000
_TEXTS_PER_READ = 1_000
# Enough of a log's end to reach back to its snapshot, which is read in the same round trip.
_TAIL_ENTRIES = snapshots.SNAPSHOT_EVERY + 10


class Log:
    def __init__(self, link: Link, cache_bytes: int) -> None:
        self.link = link
        self.manifest = Manifest(link)
        self.archive = Archive(link)
        self.tenants = Tenants(link)
        self.cache = ScopeCache(cache_bytes)

    def forget(self) -> None:
        self.cache = ScopeCache(self.cache.max_bytes)

    def caches(self, scope: Scope) -> Caches:
        return self.replica(scope).caches

    def partitions(self) -> Op[list[Partition]]:
        if not self.manifest.partitions:
            yield from self.manifest.read()
        return [Partition(number) for number in range(self.manifest.partitions)]

    def keys(self, scope: Scope) -> Op[Keys]:
        if not self.manifest.partitions:
            yield from self.manifest.read()
        return Keys(scope, self.manifest.partitions)

    def scopes(self, namespace: str, until: float | str = "+inf") -> Op[dict[Scope, float]]:
        """List a namespace's scopes, with when each was last used (a session) or first (others)."""
        partitions = yield from self.partitions()
        window = "-inf", until, "BYSCORE", "WITHSCORES"
        listings = yield from self.link.send(
            *(("ZRANGE", each.scopes(namespace), *window) for each in partitions)
        )
        return {
            Scope.from_path(path.decode()): float(written)
            for listing in listings
            for path, written in zip(listing[::2], listing[1::2], strict=True)
        }

    def replica(self, scope: Scope) -> Replica:
        """Return the cached copy, which may be behind or not yet loaded."""
        return self.replicas([scope])[0]

    def replicas(self, scopes: Sequence[Scope]) -> list[Replica]:
        # Loading corrects the keys if the manifest, which it reads too, has another number.
        return self.cache.replicas(scopes, self.manifest.partitions or PARTITIONS)

    def load_whole(self, replica: Replica) -> Op[None]:
        """Build the table from the whole log, for the old pages that a snapshot leaves out."""
        generation, table = replica.generation, PageTable()
        if not (yield from self.fold(replica.keys, table)):
            return
        # While this one waited, another operation may have got further.
        if replica.generation == generation and table.seq >= replica.table.seq:
            replica.load(table, replica.snapshot_seq)
        else:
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
        """Read the next commits after a cursor. None if the log does not hold that cursor."""
        (entries,) = yield from self.link.send(_read_from(keys, cursor))
        return _following(cursor, entries)

    def holds(self, cursors: Mapping[Keys, Cursor]) -> Op[bool]:
        """Tell whether each log still has this commit, and so is the one that was read."""
        reads = [("XRANGE", keys.log, f"0-{at[0]}", f"0-{at[0]}") for keys, at in cursors.items()]
        found = (yield from self.link.send(*reads)) if reads else []
        return [position(each[0]) for each in found if each] == list(cursors.values())

    def between(self, keys: Keys, first: int, last: int) -> Op[list[Commit]]:
        (entries,) = yield from self.link.send(("XRANGE", keys.log, f"0-{first}", f"0-{last}"))
        return parse_entries(entries)

    def refresh(self, replicas: Sequence[Replica]) -> Op[None]:
        """Load each scope or catch up with its log, usually in one round trip for them all."""
        while replicas:
            loaded = {each: each.cursor for each in replicas if each.loaded}
            unloaded = {each: (each.keys, each.generation) for each in replicas if not each.loaded}
            reads = [_read_from(each.keys, cursor) for each, cursor in loaded.items()]
            for keys, _ in unloaded.values():
                reads.append(("GET", keys.snapshot))
                reads.append(("XREVRANGE", keys.log, "+", "-", "COUNT", _TAIL_ENTRIES))
            if unloaded:
                manifest, *replies = yield from self.link.send(("GET", MANIFEST), *reads)
                yield from self.manifest.accept_or_create(manifest)
            else:
                replies = yield from self.link.send(*reads)
            reply = iter(replies)
            replicas = [
                each for each, at in loaded.items() if not _caught_up(each, at, next(reply))
            ]
            for replica, (keys, generation) in unloaded.items():
                if not (yield from self._load(replica, keys, generation, next(reply), next(reply))):
                    replicas.append(replica)

    def _load(
        self, replica: Replica, keys: Keys, generation: int, snapshot: bytes | None, tail: list[Any]
    ) -> Op[bool]:
        """Build the table from a snapshot and its log's end. False if it must be read again."""
        replica.keys = Keys(replica.scope, self.manifest.partitions)
        if replica.keys.log != keys.log:
            return False  # The store has another number of partitions than was assumed.
        table = snapshots.load(snapshot)
        snapshot_seq = table.seq
        if not (yield from self._fold_tail(keys, table, tail)):
            table, snapshot_seq = PageTable(), 0
            if not (yield from self.fold(keys, table)):
                return False
        # While this one waited, another operation may have loaded it, or found the log replaced.
        if replica.generation != generation:
            return False
        if not replica.loaded or table.seq > replica.table.seq:
            replica.load(table, snapshot_seq)
        # A table that is ahead of what was just read may be that of an erased log.
        return replica.cursor == (table.seq, table.commit_id)

    def _fold_tail(self, keys: Keys, table: PageTable, newest_first: list[Any]) -> Op[bool]:
        """Do as `fold` does, with no further read if these entries reach back to the table."""
        if len(newest_first) == _TAIL_ENTRIES and position(newest_first[-1])[0] > table.seq:
            return (yield from self.fold(keys, table))
        entries = [entry for entry in reversed(newest_first) if position(entry)[0] >= table.seq]
        commits = _following((table.seq, table.commit_id), entries)
        for commit in commits or ():
            table.apply(commit)
        return commits is not None

    def fetch(self, wanted: Mapping[Replica, Sequence[str]]) -> Op[dict[Replica, dict[str, Any]]]:
        """Read text by reference, None where there is none, and catch up with the scopes' logs.

        Each log is read after its text, so a replaced log or an erasure is seen before the text
        is used: either gives the replica new caches.
        """
        cursors = {replica: replica.cursor for replica in wanted}
        reads: list[Command] = []
        for replica, refs in wanted.items():
            reads += (("HMGET", replica.keys.text, *batch) for batch in _batches(refs))
            reads.append(_read_from(replica.keys, cursors[replica]))
        reply = iter((yield from self.link.send(*reads)))
        texts, behind = {}, []
        for replica, refs in wanted.items():
            stored = [text for _ in _batches(refs) for text in next(reply)]
            if not _caught_up(replica, cursors[replica], next(reply)) and replica.loaded:
                behind.append(replica)
            texts[replica] = dict(zip(refs, _decoded(replica.keys, stored), strict=True))
        yield from self.refresh(behind)
        return texts

    def raw_texts(self, wanted: Sequence[tuple[Scope, Sequence[str]]]) -> Op[list[list[Any]]]:
        """Read text as it is stored, with no look at the logs. It is only fit for an index."""
        reads: list[Command] = []
        for scope, refs in wanted:
            if refs:
                keys = yield from self.keys(scope)
                reads += (("HMGET", keys.text, *batch) for batch in _batches(refs))
        reply = iter((yield from self.link.send(*reads)) if reads else ())
        return [[text for _ in _batches(refs) for text in next(reply)] for _, refs in wanted]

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


def _batches(refs: Sequence[str]) -> list[Sequence[str]]:
    return [refs[at : at + _TEXTS_PER_READ] for at in range(0, len(refs), _TEXTS_PER_READ)]


def _decoded(keys: Keys, texts: list[bytes | None]) -> list[Any]:
    try:
        return [decode_text(stored) if stored else None for stored in texts]
    except ValueError:
        raise StoreUnavailableError(f"{keys.text} is damaged.", code="STORE_FORMAT") from None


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
