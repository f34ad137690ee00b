"""The scopes that a process keeps in memory, bounded by an estimate of their bytes."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from operator import attrgetter

from cachetools import LRUCache

from clawvm.core.draft import Draft
from clawvm.core.effort import weigh
from clawvm.store.keys import Keys, Scope
from clawvm.store.replica import Replica, Usage

_SCOPE_BYTES = 5_000
_PAGE_BYTES = 2_500
_REVISION_BYTES = 700
_PASSAGE_BYTES = 500
# A text is kept as given, as it is sent, and in its notes or a search index.
_COPIES_OF_TEXT = 3
# An estimate is rounded up, so that few turns have to change it.
_HEADROOM = 1.125
# A scope larger than the cache counts as this share of it: one can stay, beside some small ones.
_LARGEST_SHARE = 0.75


class ScopeCache:
    """Replicas by scope. The least recently used go first; an operation keeps those that it has."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._largest = max(_SCOPE_BYTES, int(max_bytes * _LARGEST_SHARE))
        # There is always room for one session with its user's and the shared scope.
        room = max(max_bytes, self._largest + 2 * _SCOPE_BYTES)
        self._replicas: LRUCache[Scope, Replica] = LRUCache(room, attrgetter("usage.charged"))
        self._used: dict[Scope, Replica] = {}
        """Those used since the cache last changed. They are already at its recent end."""
        self._lock = threading.RLock()

    def replicas(self, scopes: Sequence[Scope], partitions: int) -> list[Replica]:
        """Return the replica of each scope, new if there is none. This counts as using them."""
        found: list[Replica] = []
        with self._lock:
            for scope in scopes:
                found.append(self._used.get(scope) or self._use(scope, partitions))
        return found

    def count(self, replicas: Sequence[Replica], drafts: Sequence[Draft]) -> None:
        """Charge locked replicas for their tables, and for the text that a decision handled."""
        for replica, draft in zip(replicas, drafts, strict=True):
            usage = replica.usage
            if usage.identity is not replica.caches.identity:
                usage = replica.usage = Usage(replica.caches.identity, charged=usage.charged)
            if draft.texts:
                usage.stored += sum(map(len, draft.texts.values()))
            if draft.fetched and (new := draft.fetched.keys() - usage.fetched):
                usage.fetched |= new
                usage.stored += weigh([draft.fetched[ref] for ref in new])
            table = replica.table
            size = (
                _SCOPE_BYTES
                + _PAGE_BYTES * len(table.transcript.rows)
                + _REVISION_BYTES * table.memory.revisions
                + (_PASSAGE_BYTES * sum(usage.indexed.values()) if usage.indexed else 0)
                # A request holds the session's own rendering of the other scopes' memory.
                + _COPIES_OF_TEXT * max(usage.stored, usage.given, table.transcript.load.size)
            )
            if not usage.charged // 2 <= size <= usage.charged:
                self._charge(replica, size)

    def count_tables(self, replicas: Iterable[Replica]) -> None:
        """Charge locked replicas that were read outside any decision."""
        for replica in replicas:
            if _PAGE_BYTES * len(replica.table.transcript.rows) > replica.usage.charged:
                self.count([replica], [Draft(replica.table, replica.caches, {})])

    def count_index(self, user: Scope, group: str, passages: int) -> None:
        """Note the size of an index of a user's sessions, which the next `count` charges for."""
        with self._lock:
            if replica := self._replicas.get(user):
                replica.usage.indexed = {**replica.usage.indexed, group: passages}

    def count_history(self, replica: Replica, size: int, *, extends: bool) -> None:
        """Charge a replica for a caller's messages. It keeps even those stored before."""
        usage = replica.usage
        usage.given = extends * usage.given + size
        if _COPIES_OF_TEXT * usage.given > usage.charged:
            self._charge(replica, _SCOPE_BYTES + _COPIES_OF_TEXT * usage.given)

    def _use(self, scope: Scope, partitions: int) -> Replica:
        if not (replica := self._replicas.get(scope)):
            replica = Replica(scope, Keys(scope, partitions))
            replica.usage.charged = _SCOPE_BYTES
            self._used.clear()
            self._replicas[scope] = replica
        self._used[scope] = replica
        return replica

    def _charge(self, replica: Replica, size: int) -> None:
        charged = min(int(size * _HEADROOM), self._largest)
        if charged == replica.usage.charged:
            return
        with self._lock:
            replica.usage.charged = charged
            self._used.clear()
            # Taken out first, or the cache would make room for both its old and its new size.
            kept = self._replicas.pop(replica.scope, replica)
            self._replicas[replica.scope] = kept
