"""Prepares the search of each scope that a session sees.

A decision only gathers the text that an index lacks. Indexing and ranking run outside it.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import Self

from clawvm.core.draft import Draft
from clawvm.core.effort import expect_long_work
from clawvm.core.memory import MemoryRow
from clawvm.core.pages import PageRanges, ScopeKind, message_number
from clawvm.formats.base import Json
from clawvm.memory.contents import Contents, as_text
from clawvm.search.by_words import WordIndex
from clawvm.search.index import Document, Index, RankedPassage
from clawvm.tools.documents import message_documents
from clawvm.turn import refs
from clawvm.turn.pages import Pages
from clawvm.turn.tagged import read_quoting

# What the model can already see is the least useful thing to find.
_RESIDENT_WEIGHT = 0.4
_MEMORY_WEIGHT = 1.1
_MANY_PAGES = 500


class _SharedIndex:
    """A process's index of one scope. Every session and thread that sees the scope shares it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._index: Index | None = None

    @classmethod
    def of(cls, draft: Draft) -> Self:
        shared: Self = draft.caches.thread_safe.setdefault(cls, cls())
        return shared

    @property
    def index(self) -> Index:
        """The index itself, made at its first use. Hold `lock` to use it."""
        self._index = self._index or WordIndex()
        return self._index


class _MemoryIndex(_SharedIndex):
    through = 0
    """The latest commit whose pages it holds."""


class _HistoryIndex(_SharedIndex):
    pages = PageRanges()
    """The pages that it holds, of whichever branch."""


class ScopeSearch(ABC):
    """A search of one scope as a decision saw it. It refers to nothing that a decision changes."""

    lock: threading.Lock
    backlog: list[object]
    """The content that has to be indexed first."""

    @abstractmethod
    def run(self, query: str, limit: int, per_page: int) -> list[RankedPassage]:
        """Brings the index up to date and searches it. Hold `lock` to call it."""


def scope_searches(pages: Pages) -> list[ScopeSearch]:
    """Returns a search for the history, and for each memory scope that has pages."""
    transcript = pages.transcript
    resident = {block.first: _RESIDENT_WEIGHT for block in transcript.blocks if block.is_original}
    searches = [history_search(pages, resident)] if transcript.visible.runs else []
    written = ((scope, each) for scope, each in pages.memory.items() if each.table.changed_at)
    return searches + [memory_search(pages, scope) for scope, _ in written]


def memory_search(pages: Pages, scope: ScopeKind) -> ScopeSearch:
    """Returns a search of the pages that the session sees in one memory scope."""
    return _MemorySearch(scope, pages.memory[scope], pages.settings.group(pages.transcript))


def history_search(pages: Pages, weights: Mapping[int, float]) -> ScopeSearch:
    """Returns a search of the history, with the pages that this decision adds. Most weigh 1."""
    return _HistorySearch(pages, weights)


def unindexed_memory(contents: Contents) -> list[tuple[str, MemoryRow]]:
    """Lists the pages that changed since the scope was last searched, oldest first."""
    through = _MemoryIndex.of(contents.draft).through
    written = (each for each in reversed(contents.table.rows.items()) if each[1].revisions)
    return list(takewhile(lambda each: each[1].head.seq > through, written))[::-1]


def messages_to_fetch(pages: Pages) -> list[int]:
    """Lists the unindexed messages that have to be read as they are stored.

    Without its row, a cached message does not tell whether it is made of quotes.
    """
    return [page for page in _unindexed_messages(pages) if not _is_at_hand(pages, page)]


def _is_at_hand(pages: Pages, page: int) -> bool:
    return page in pages.changes.added or (pages.has_cached(page) and page in pages.stored.rows)


def _unindexed_messages(pages: Pages) -> list[int]:
    new = pages.transcript.visible.without(_HistoryIndex.of(pages.draft).pages)
    return [page for page in new if page not in pages.transcript.erased]


class _MemorySearch(ScopeSearch):
    def __init__(self, scope: ScopeKind, contents: Contents, group: str | None) -> None:
        self._rows, self._group = contents.table.rows, group
        self._scope, self._through = scope, contents.table.changed_at
        self._shared = _MemoryIndex.of(contents.draft)
        if len(changed := unindexed_memory(contents)) > _MANY_PAGES:
            expect_long_work()
        contents.prefetch(page for page, _ in changed)
        self._changed = [
            (page, row.head.ref, contents.get(page) if row.live else None) for page, row in changed
        ]
        self.lock, self.backlog = self._shared.lock, [content for *_, content in self._changed]

    def run(self, query: str, limit: int, per_page: int) -> list[RankedPassage]:
        shared = self._shared
        # A search that saw a later commit may have got here first.
        if shared.through < self._through:
            shared.index.update(
                Document(self._scope, page, revision, None if content is None else as_text(content))
                for page, revision, content in self._changed
            )
            shared.through = self._through
        return shared.index.search(query, limit, self._weight, per_page)

    def _weight(self, page: str) -> float:
        row = self._rows.get(page)
        return _MEMORY_WEIGHT if row and row.is_seen_by(self._group) else 0


class _HistorySearch(ScopeSearch):
    def __init__(self, pages: Pages, weights: Mapping[int, float]) -> None:
        transcript = pages.transcript
        self._shared = _HistoryIndex.of(pages.draft)
        self._format, self._visible = pages.format, transcript.visible
        self._weights = weights
        # The last unit may gain results, which need its calls, and the number of a page that is
        # not yet committed may go to another. So the next search indexes both again.
        last = min(self._visible.last, pages.stored.next_page)
        self._settled = self._visible.between(1, transcript.row(last).unit - 1 if last else 0)
        if len(new := _unindexed_messages(pages)) > _MANY_PAGES:
            expect_long_work()
        pages.draft.require(map(refs.original, messages_to_fetch(pages)))
        self._originals = {page: _own_message(pages, page) for page in new}
        self.lock, self.backlog = self._shared.lock, list(self._originals.values())

    def run(self, query: str, limit: int, per_page: int) -> list[RankedPassage]:
        shared = self._shared
        shared.index.update(self._documents())
        shared.pages = shared.pages.union(self._settled)
        return shared.index.search(query, limit, self._weight, per_page)

    def _documents(self) -> Iterator[Document]:
        held, documents = self._shared.pages, message_documents(self._format, self._originals)
        return (d for page, d in zip(self._originals, documents, strict=True) if page not in held)

    def _weight(self, name: str) -> float:
        page = message_number(name) or 0
        return self._weights.get(page, 1) if page in self._visible else 0


def _own_message(pages: Pages, page: int) -> Json | None:
    """Returns a message, unless it is made of quotes, which are found in their own pages."""
    if _is_at_hand(pages, page):
        return None if pages.transcript.row(page).quotes else pages.original(page)
    stored = pages.draft.text(refs.original(page))
    return None if read_quoting(stored) else stored
