"""The scopes that a process keeps in memory, bounded by an estimate of their bytes."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import TYPE_CHECKING

from cachetools import LRUCache

from clawvm.core.draft import Draft
from clawvm.core.effort import weigh
from clawvm.store.keys import Scope

if TYPE_CHECKING:
    from clawvm.store.replica import Replica

_SCOPE_BYTES = 5_000
_PAGE_BYTES = 2_500
_REVISION_BYTES = 700
# A text is kept as given, as it is sent, and in its notes or a search index.
_COPIES_OF_TEXT = 3
_MESSAGE_BYTES = 500
# An estimate is rounded up, so that few turns have to change it.
_HEADROOM = 1.125
# A scope larger than the cache counts as this share of it: one can stay, beside some small ones.
_LARGEST_SHARE = 0.75


@dataclass(slots=True)
class Usage:
    """What has passed through one replica's caches, and so may be in them."""

    identity: object = None
    stored: int = 0
    """Bytes of text that it committed or fetched."""
    given: int = 0
    """Bytes of the history that the caller last passed."""
    fetched: set[str] = field(default_factory=set)
    charged: int = _SCOPE_BYTES


class ScopeCache:
    """Replicas by scope. The least recently used go first; an operation keeps those that it has."""

    def __init__(self, max_bytes: int) -> None:
        self.max_bytes = max_bytes
        self._largest = max(_SCOPE_BYTES, int(max_bytes * _LARGEST_SHARE))
        # There is always room for one session with its user's and the shared scope.
        room = max(max_bytes, self._largest + 2 * _SCOPE_BYTES)
        self._replicas: LRUCache[Scope, Replica] = LRUCache(room, attrgetter("usage.charged"))
        self._lock = threading.RLock()

    @property
    def used_bytes(self) -> int:
        return int(self._replicas.currsize)

    def get(self, scopes: Sequence[Scope]) -> list[Replica | None]:
        """Look up these scopes, which counts as using them."""
        found: list[Replica | None] = []
        with self._lock:
            for scope in scopes:
                try:
                    found.append(self._replicas[scope])
                except KeyError:
                    found.append(None)
        return found

    def add(self, replica: Replica) -> Replica:
        """Keep a new replica, unless another thread was first. Return the one that is kept."""
        with self._lock:
            return self._replicas.setdefault(replica.scope, replica)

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
                + _COPIES_OF_TEXT * (usage.stored if usage.stored > usage.given else usage.given)
            )
            if not usage.charged // 2 <= size <= usage.charged:
                self._charge(replica, size)

    def count_history(self, replica: Replica, size: int, messages: int, *, extends: bool) -> None:
        """Charge for messages that a caller passed: they are kept even if Redis had them."""
        usage = replica.usage
        usage.given = extends * usage.given + size + messages * _MESSAGE_BYTES
        if _COPIES_OF_TEXT * usage.given > usage.charged:
            self._charge(replica, _SCOPE_BYTES + _COPIES_OF_TEXT * usage.given)

    def _charge(self, replica: Replica, size: int) -> None:
        charged = min(int(size * _HEADROOM), self._largest)
        if charged == replica.usage.charged:
            return
        with self._lock:
            replica.usage.charged = charged
            # Taken out first, or the cache would make room for both its old and its new size.
            kept = self._replicas.pop(replica.scope, replica)
            self._replicas[replica.scope] = kept
