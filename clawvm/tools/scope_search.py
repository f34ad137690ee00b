"""Prepares the search of each scope that a session sees.

A decision only gathers the text that an index lacks. Indexing and ranking run outside it.
"""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from itertools import takewhile
from typing import ClassVar, Self

import orjson

from clawvm.core.draft import CheckpointWantedError, Draft
from clawvm.core.effort import expect_long_work
from clawvm.core.memory import MemoryRow
from clawvm.core.pages import PageRanges, ScopeKind, message_id, message_number
from clawvm.formats.base import Json
from clawvm.memory.contents import Contents, as_text
from clawvm.search.by_words import WordIndex
from clawvm.search.index import Document, RankedPassage
from clawvm.search.row_sets import Rows
from clawvm.tools.documents import message_documents
from clawvm.turn import refs
from clawvm.turn.pages import Pages
from clawvm.turn.tagged import read_quoting

# What the model can already see is the least useful thing to find.
_RESIDENT_WEIGHT = 0.4
_MEMORY_WEIGHT = 1.1
_MANY_PAGES = 500
LARGE_PAGES = 500
"""From this size on, workers store an index for other processes to start from."""


class _SharedIndex:
    """A process's index of one scope. Every session and thread that sees the scope shares it."""

    name: ClassVar[str]

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.through = 0
        """Of memory, the latest commit whose pages it holds."""
        self.pages = PageRanges()
        """Of a history, the pages that it holds, of whichever branch."""
        self.given = PageRanges()
        """Those, and the pages that it has to be given again."""
        self.is_started = False
        """It has been used, or offered a checkpoint."""
        self._index: WordIndex | None = None

    @classmethod
    def of(cls, draft: Draft) -> Self:
        caches = draft.caches.thread_safe
        shared: Self = caches.get(cls) or caches.setdefault(cls, cls())
        return shared

    @property
    def index(self) -> WordIndex:
        """The index itself, made at its first use. Hold `lock` to use it."""
        if self._index is None:
            self._index, self.is_started = WordIndex(), True
        return self._index

    @classmethod
    def ready(cls, draft: Draft, pages: int) -> Self:
        """Returns the index of a scope with so many pages, for a search that is about to run."""
        shared = cls.of(draft)
        if shared.is_wasteful:
            shared = draft.caches.thread_safe[cls] = cls()
            shared.is_started = True  # A checkpoint may be just as wasteful.
        if shared.awaits_checkpoint(pages):
            raise CheckpointWantedError(draft, cls.name, shared.start)
        return shared

    @property
    def is_wasteful(self) -> bool:
        return self._index is not None and self._index.is_wasteful

    def awaits_checkpoint(self, pages: int) -> bool:
        return not self.is_started and pages >= LARGE_PAGES

    def dump(self) -> bytes:
        return (
            orjson.dumps([self.through, self.pages.runs, self.given.runs])
            + b"\n"
            + self.index.dump()
        )

    def start(self, dumped: bytes | None) -> None:
        """Takes over a checkpoint, unless another search has begun without it."""
        with self.lock:
            if dumped and not self.is_started:
                heading, _, words = dumped.partition(b"\n")
                self._index = WordIndex.load(words)
                self.through, *runs = orjson.loads(heading)
                self.pages, self.given = (PageRanges(tuple(map(tuple, each))) for each in runs)
            self.is_started = True


class _MemoryIndex(_SharedIndex):
    name = "memory"


class _HistoryIndex(_SharedIndex):
    name = "history"
    _hidden: tuple[PageRanges, Rows] = PageRanges(), 0

    def hidden(self, visible: PageRanges) -> Rows:
        """Returns the rows of the pages that it holds and that are not these."""
        if (pages := self.given.without(visible)) != self._hidden[0]:
            self._hidden = pages, self.index.rows_of_pages(map(message_id, pages))
        return self._hidden[1]


class ScopeSearch(ABC):
    """A search of one scope as a decision saw it. It refers to nothing that a decision changes."""

    lock: threading.Lock
    backlog: list[object]
    """The content that has to be indexed first."""
    _shared: _SharedIndex

    @abstractmethod
    def run(self, query: str, limit: int, per_page: int) -> list[RankedPassage]:
        """Brings the index up to date and searches it. Hold `lock` to call it."""

    def dump(self) -> bytes:
        """Brings the index up to date, and returns it as a checkpoint."""
        with self.lock:
            self.run("", 1, 1)
            return self._shared.dump()


def scope_searches(pages: Pages) -> list[ScopeSearch]:
    """Returns a search for the history, and for each memory scope that has pages."""
    visible = pages.transcript.visible
    searches = [history_search(pages, resident_weights(pages))] if visible.runs else []
    written = ((scope, each) for scope, each in pages.memory.items() if each.table.changed_at)
    return searches + [memory_search(pages, scope) for scope, _ in written]


def memory_search(pages: Pages, scope: ScopeKind) -> ScopeSearch:
    """Returns a search of the pages that the session sees in one memory scope."""
    return _MemorySearch(scope, pages.memory[scope], pages.settings.group(pages.transcript))


def resident_weights(pages: Pages) -> dict[int, float]:
    """Weighs the messages that the last request showed whole."""
    return {block.first: _RESIDENT_WEIGHT for block in pages.transcript.blocks if block.is_original}


def history_search(pages: Pages, weights: Mapping[int, float]) -> ScopeSearch:
    """Returns a search of the history, with the pages that this decision adds. Most weigh 1."""
    return _HistorySearch(pages, weights)


def unindexed_memory(contents: Contents) -> list[tuple[str, MemoryRow]]:
    """Lists the pages that changed since the scope was last searched, oldest first."""
    shared = _MemoryIndex.of(contents.draft)
    if shared.awaits_checkpoint(len(contents.table.rows)):
        return []
    through = shared.through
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
    shared, visible = _HistoryIndex.of(pages.draft), pages.transcript.visible
    if shared.awaits_checkpoint(len(pages.stored.visible)):
        return []
    return [page for page in visible.without(shared.pages) if page not in pages.transcript.erased]


class _MemorySearch(ScopeSearch):
    def __init__(self, scope: ScopeKind, contents: Contents, group: str | None) -> None:
        self._rows, self._group = contents.table.rows, group
        self._scope, self._through = scope, contents.table.changed_at
        self._shared = _MemoryIndex.ready(contents.draft, len(contents.table.rows))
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
    _shared: _HistoryIndex

    def __init__(self, pages: Pages, weights: Mapping[int, float]) -> None:
        transcript = pages.transcript
        self._shared = _HistoryIndex.ready(pages.draft, len(pages.stored.visible))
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
        shared.given = shared.given.union(self._visible)
        return shared.index.search(
            query, limit, self._weight, per_page, shared.hidden(self._visible)
        )

    def _documents(self) -> Iterator[Document]:
        held, documents = self._shared.pages, message_documents(self._format, self._originals)
        return (d for page, d in zip(self._originals, documents, strict=True) if page not in held)

    def _weight(self, name: str) -> float:
        return self._weights.get(message_number(name) or 0, 1)


def _own_message(pages: Pages, page: int) -> Json | None:
    """Returns a message, unless it is made of quotes, which are found in their own pages."""
    if _is_at_hand(pages, page):
        return None if pages.transcript.row(page).quotes else pages.original(page)
    stored = pages.draft.text(refs.original(page))
    return None if read_quoting(stored) else stored
