"""Builds the memory pages and receipts that an application gets."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from clawvm.core.effort import expect_work_on
from clawvm.core.memory import MemoryRow
from clawvm.core.pages import ERASED, Author, Operation, PageType, Pin
from clawvm.formats.plain import plain
from clawvm.memory.contents import Contents, combine


@dataclass(frozen=True, kw_only=True, repr=False)
class Page:
    """One version of a memory page."""

    id: str
    version: int
    type: PageType
    pin: Pin
    structured: str | None
    op: Operation
    by: Author
    """The writer, "application" or "model"."""
    session: str | None
    sources: tuple[str, ...]
    at: float
    """When it was written, in seconds since the epoch."""
    _content: Callable[[], Any] = field(compare=False)

    # Made when asked for, so that a long history is not quadratic.
    @cached_property
    def content(self) -> Any:
        """Its text or object."""
        return plain(self._content())

    def __repr__(self) -> str:
        return f"Page({self.id!r}, version={self.version}, {self.type}, {self.content!r:.200})"


@dataclass(frozen=True, slots=True)
class Receipt:
    """The proof of a commit."""

    seq: int
    """The commit's position in the scope's log."""
    versions: Mapping[str, int]
    """The version that it gave each page."""


def current_pages(contents: Contents, ids: Sequence[str]) -> list[Page]:
    """Return the current version of each of these pages that is live."""
    expect_work_on(ids)
    rows = {page: row for page in ids if (row := contents.table.live(page))}
    contents.draft.require(row.head.structured for row in rows.values() if row.head.structured)
    contents.prefetch(rows)
    found = [(page, row, contents.get(page)) for page, row in rows.items()]
    return [_page(contents, page, row, row.version, [text], 1) for page, row, text in found]


def all_versions(contents: Contents, page: str) -> list[Page]:
    """Return every version of a page, oldest first."""
    row = contents.table.rows.get(page) or MemoryRow()
    kept = row.revisions[row.erased_through :]
    contents.draft.require(ref for each in kept for ref in (each.ref, each.structured) if ref)
    versions = []
    texts: list[Any] = [None]
    for version, revision in enumerate(row.revisions, 1):
        if revision.ref and version > row.erased_through:
            texts = [] if revision.base else texts
            texts.append(contents.draft.text(revision.ref))
        versions.append(_page(contents, page, row, version, texts, len(texts)))
    return versions


def _page(
    contents: Contents, page: str, row: MemoryRow, version: int, texts: list[Any], used: int
) -> Page:
    revision = row.revisions[version - 1]
    has_structured = revision.structured and version > row.erased_through
    return Page(
        id=page,
        version=version,
        type=revision.type,
        pin=revision.pin,
        structured=contents.draft.text(revision.structured) if has_structured else None,
        op=revision.op,
        by=revision.by,
        session=revision.session,
        sources=revision.sources,
        at=revision.at,
        _content=partial(_content, texts, used),
    )


def _content(texts: list[Any], used: int) -> Any:
    return ERASED if None in texts[:used] else combine(texts[:used])
