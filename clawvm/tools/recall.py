"""Search over a session's memory scopes and its own history."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Literal, NamedTuple

from clawvm.core.effort import expect_long_work
from clawvm.core.memory import MemoryRow
from clawvm.core.pages import PageRanges, ScopeKind, message_id, message_number
from clawvm.core.spans import Span
from clawvm.formats.plain import valid_text
from clawvm.memory.contents import Contents, as_text
from clawvm.search.index import Index, Passage
from clawvm.text.words import phrases
from clawvm.turn.own_tools import OWN_TOOL_NAMES
from clawvm.turn.pages import Pages, readable
from clawvm.turn.quotes import Quote

MAX_QUERY_CHARS = 10_000

# What the model can already see is the least useful thing to find.
_RESIDENT_WEIGHT = 0.4


@dataclass(frozen=True, kw_only=True, slots=True)
class Hit:
    page_id: str
    scope: Literal["history", "session", "user", "shared"]
    text: str
    """The passage that matched; all of a short page."""


@dataclass(frozen=True, kw_only=True, slots=True)
class Recall:
    status: Literal["ok", "no_match", "denied", "error"]
    """Only `no_match` means that there is nothing to find."""
    hits: tuple[Hit, ...] = ()
    reason: str | None = None
    """Why it was denied, or what failed."""


class Found(NamedTuple):
    score: float
    scope: ScopeKind | None
    passage: Passage

    def hit(self) -> Hit:
        return Hit(page_id=self.passage.page, scope=self.scope or "history", text=self.passage.text)

    def quote(self, pages: Pages) -> Quote:
        page, text = self.passage.page, self.passage.source
        start, end = self.passage[-2:]
        if self.scope is None:
            return Quote.of(Span("history", page, "", start, end), text)
        revision = pages.memory[self.scope].table.rows[page].head.ref
        return Quote.of(Span(self.scope, page, revision, start, end), text)


class _HistoryIndex(Index):
    pages = PageRanges()
    """Those that it has been given, of whichever branch."""


def search(pages: Pages, query: str, limit: int) -> list[Found]:
    wanted = phrases(valid_text(query))
    if not wanted:
        return []
    expect_long_work()
    indexes = {kind: _memory_index(contents) for kind, contents in pages.memory.items()}
    history, visible = _history_index(pages), pages.transcript.visible
    resident = {block.first for block in pages.transcript.blocks if block.is_original}

    def weight(name: str) -> float:
        page = message_number(name) or 0
        return 0 if page not in visible else _RESIDENT_WEIGHT if page in resident else 1

    found = [Found(score, None, passage) for score, passage in history.search(wanted, weight)]
    for kind, index in indexes.items():
        best = islice(index.search(wanted, lambda _: 1.1), limit)
        found += [Found(score, kind, passage) for score, passage in best]
    return sorted(found, key=lambda each: -each.score)[:limit]


def unindexed_memory(contents: Contents) -> list[tuple[str, MemoryRow]]:
    """Lists the pages that changed since the scope was last searched, oldest first."""
    through = contents.draft.caches.of(Index).through
    written = (each for each in reversed(contents.table.rows.items()) if each[1].revisions)
    return list(takewhile(lambda each: each[1].head.seq > through, written))[::-1]


def unindexed_messages(pages: Pages) -> list[int]:
    return list(pages.transcript.visible.without(pages.draft.caches.of(_HistoryIndex).pages))


def _memory_index(contents: Contents) -> Index:
    index, table = contents.draft.caches.of(Index), contents.table
    if index.through < table.changed_at:
        changed = unindexed_memory(contents)
        contents.prefetch(page for page, _ in changed)
        texts = ((page, contents.get(page) if row.live else None) for page, row in changed)
        index.update(
            [(page, page, None if text is None else as_text(text)) for page, text in texts]
        )
        index.through = table.changed_at
    return index


def _history_index(pages: Pages) -> Index:
    index = pages.draft.caches.of(_HistoryIndex)
    visible = pages.transcript.visible
    if new := unindexed_messages(pages):
        pages.prefetch(new)
        texts = []
        for page in new:
            if not pages.quotes(page) and page not in pages.transcript.erased:
                view = pages.format.view(pages.outgoing(page))
                # A search must not find the call that asks for it.
                calls = tuple(call for call in view.calls if call.name not in OWN_TOOL_NAMES)
                if text := readable(view._replace(calls=calls)):
                    texts.append((message_id(page), "", text))
        index.update(texts)
        index.pages = index.pages.union(visible)
    return index
