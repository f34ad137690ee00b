"""Puts the content of memory pages together from the text of their revisions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from clawvm.core.draft import Draft
from clawvm.core.errors import StoreUnavailableError
from clawvm.core.memory import MemoryRow
from clawvm.core.spans import Span
from clawvm.core.texts import to_json
from clawvm.formats.plain import valid_text

Content = str | dict[str, Any]

_CACHED_PAGES = 2_048


class _LatestContents(dict[str, tuple[int, Content]]):
    """The newest version read of each page, so that an append costs only what it added."""


class Contents:
    """A reader of one scope's memory pages.

    What it returns is shared with the cache: copy it before handing it out.
    """

    def __init__(self, draft: Draft) -> None:
        self.draft, self.table = draft, draft.table.memory
        self._latest = draft.caches.of(_LatestContents)

    def prefetch(self, pages: Iterable[str]) -> None:
        """Ask in one round trip for all that the current content of these pages needs."""
        live = (page for page in pages if self.table.live(page))
        self.draft.require(ref for page in live for ref in self.unread(page))

    def unread(self, page: str, version: int | None = None) -> list[str]:
        """List the texts that a version is made of, but for what is cached."""
        row = self.table.rows[page]
        version = version or row.version
        return _refs(row, self._plan(page, row, version)[1], version)

    def unread_for(self, span: Span) -> list[str]:
        """List the text that has to be fetched to read the revision that a span points into."""
        row = self.table.rows.get(span.page)
        version = row.version_of(span.revision) if row else 0
        return self.unread(span.page, version) if version else [span.revision]

    def get(self, page: str, version: int | None = None) -> Content | None:
        """Return a page's content at a version, by default the current. None if it was erased."""
        row = self.table.rows[page]
        version = version or row.version
        if version <= row.erased_through:
            return None
        known, first = self._plan(page, row, version)
        refs = _refs(row, first, version)
        self.draft.require(refs)
        texts = [*known, *(self.draft.fetched[ref] for ref in refs)]
        if None in texts:
            # An erasure is always seen before its effect, so this is damage, such as an eviction.
            problem = f"Redis has lost the text of page {page!r}. Restore it, or erase the page."
            raise StoreUnavailableError(problem, code="STORE_FORMAT")
        content = combine(texts)
        if version == row.version:
            if len(self._latest) > _CACHED_PAGES:
                self._latest.clear()
            self._latest[page] = version, content
        return content

    def _plan(self, page: str, row: MemoryRow, version: int) -> tuple[list[Content], int]:
        """Return the cached content to start from, if any, and the first version to read."""
        cached, content = self._latest.get(page, (0, ""))
        for first in range(version, 0, -1):
            if first == cached:
                return [content], first + 1
            if row.revisions[first - 1].base:
                return [], first
        return [], 1


def _refs(row: MemoryRow, first: int, last: int) -> list[str]:
    return [revision.ref for revision in row.revisions[first - 1 : last] if revision.ref]


def combine(texts: Sequence[Any]) -> Content:
    """Apply appends or merges to the base text that comes first."""
    if isinstance(texts[0], str):
        return "\n".join(texts if texts[0] else texts[1:])
    content: dict[str, Any] = texts[0]
    if len(texts) > 1:
        content = dict(content)
        for fields in texts[1:]:
            _merge_into(content, fields)
    return content


def _merge_into(content: dict[str, Any], fields: dict[str, Any]) -> None:
    for key, value in fields.items():
        if isinstance(value, dict) and isinstance(content.get(key), dict):
            content[key] = dict(content[key])
            _merge_into(content[key], value)
        else:
            content[key] = value


def as_text(content: Content) -> str:
    """Return a page as the model reads it.

    An object is JSON with a field a line. Quotes index into this text.
    """
    if isinstance(content, dict):
        fields = (f"{to_json(key)}: {to_json(value)}" for key, value in content.items())
        content = "{" + ",\n".join(fields) + "}"
    return valid_text(content)
