"""Renders a memory page at each resolution, as a label and then quotes of its text."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from clawvm.core.memory import MemoryRow
from clawvm.core.pages import RULE_TYPES, Resolution, ScopeKind
from clawvm.core.spans import Span
from clawvm.memory.contents import Contents, as_text
from clawvm.memory.floors import floor_offsets
from clawvm.text.labels import NEWLINE, Safe, join, label, spelled
from clawvm.text.words import stems
from clawvm.turn.quotes import Quote, Template, fill

# A larger page is only pointed to: reading it would slow down every cold turn.
MOST_FETCHED_BYTES = 1_000_000
_EXCERPT_CHARS = 1_200
_CACHED_PAGES = 2_048


class MemoryRendering(NamedTuple):
    """A memory page at one resolution: the template that is stored, and the text that is sent."""

    resolution: Resolution
    template: Template
    text: Safe


class MemoryPage:
    """The current version of one page."""

    def __init__(self, scope: ScopeKind, page: str, row: MemoryRow, contents: Contents) -> None:
        self.name, self.scope, self.id = f"{scope}:{page}", scope, page
        self.revision, self.version = row.head, row.version
        self.hard = self.revision.pin == "hard"
        self.is_drawn = not row.is_seen_by(None)
        self.is_rule = self.revision.type in RULE_TYPES
        self.text = as_text(contents.get(page) or "") if is_fetched(row) else None
        self._whole = Span(scope, page, self.revision.ref, 0, len(self.text or ""))
        given = self.revision.structured
        self._structured = as_text(contents.draft.text(given) or "") if given else None
        self.tokens: dict[str, int] = {}

    @cached_property
    def stems(self) -> frozenset[str]:
        return stems(f"{self.id} {self.text or ''}")

    @cached_property
    def renderings(self) -> list[MemoryRendering]:
        """The page at each resolution, from its floor up."""
        renderings = [] if self.hard else [self._render("pointer", ", not shown", [])]
        if self._structured:
            short, opening = self._structured, self._label(", short form")
            span = Span(self.scope, self.id, self.revision.structured or "", 0, len(short))
            quote = Quote.of(span, short)
            text = join([opening, quote.from_text(short), NEWLINE])
            renderings.append(MemoryRendering("structured", [opening, quote, NEWLINE], text))
        if self.text is None:
            return renderings
        whole = self._whole
        spans = [whole.at(*each) for each in floor_offsets(self.revision.type, self.text)]
        if not self._structured and spans != [whole]:
            renderings.append(self._render("structured", ", goal and current step only", spans))
        if len(self.text) > 2 * _EXCERPT_CHARS and self.revision.type == "preference":
            # Appends put the newest last.
            start = len(self.text) - _EXCERPT_CHARS
            start = self.text.find("\n", start, -1) + 1 or start
            renderings.append(
                self._render("compressed", ", its end only", [whole.at(start, whole.end)])
            )
        return [*renderings, self._render("full", "", [whole])]

    def added_since(self, version: int, length: int) -> MemoryRendering:
        """Render only what was appended to a version that the request already holds whole."""
        spans = [self._whole.at(length + 1 if length else 0, self._whole.end)]
        return self._render("full", f", added to v{version}", spans)

    def _render(self, resolution: Resolution, remark: str, spans: list[Span]) -> MemoryRendering:
        text = self.text or ""
        template: list[Safe | Quote] = [self._label(remark)]
        for span in spans:
            template += [Quote.of(span, text), NEWLINE]
        return MemoryRendering(resolution, template, fill(template, lambda _: text))

    def _label(self, remark: str) -> Safe:
        if self.is_rule:
            return label("[{}{}]\n", spelled(self.name), remark)
        kind = f"{self.revision.type}{' by the model' if self.revision.by == 'model' else ''}"
        return label("[{} v{}, {}{}]\n", spelled(self.name), self.version, kind, remark)


class _PageCache(dict[str, MemoryPage]):
    pass


class _RecentPagesCache(dict[int, list[MemoryPage]]):
    """One entry, under the scope's latest change."""


def recent_pages(scope: ScopeKind, contents: Contents) -> list[MemoryPage]:
    """Return the unpinned pages that a turn chooses among, newest first."""
    cache, table = contents.draft.caches.of(_RecentPagesCache), contents.table
    if table.changed_at not in cache:
        cache.clear()
        cache[table.changed_at] = memory_pages(scope, contents, [p for p, _ in table.recent()])
    return cache[table.changed_at]


def has_recent_pages(contents: Contents) -> bool:
    """Tell whether `recent_pages` needs no text."""
    return contents.table.changed_at in contents.draft.caches.of(_RecentPagesCache)


def is_fetched(row: MemoryRow) -> bool:
    """Tell whether a turn reads the page's text: it is small enough, or its floor needs it."""
    return row.size <= MOST_FETCHED_BYTES or (row.head.pin == "hard" and not row.head.structured)


def memory_pages(scope: ScopeKind, contents: Contents, ids: list[str]) -> list[MemoryPage]:
    """Return these live pages. Every session of this client that sees the scope shares them."""
    cache, rows = contents.draft.caches.of(_PageCache), contents.table.rows
    if len(cache) > _CACHED_PAGES + len(ids):
        cache.clear()
    stale = [p for p in ids if p not in cache or cache[p].revision is not rows[p].revisions[-1]]
    if stale:
        contents.draft.require(filter(None, (rows[page].head.structured for page in stale)))
        contents.prefetch(page for page in stale if is_fetched(rows[page]))
        cache.update({page: MemoryPage(scope, page, rows[page], contents) for page in stale})
    return [cache[page] for page in ids]
