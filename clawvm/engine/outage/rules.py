"""The hard-pinned pages of each scope, as this process's latest turn saw them.

They are kept among the scope's caches, so that an erasure which the process sees drops them.
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from clawvm.core.memory import MemoryRow, MemoryTable
from clawvm.memory.contents import Contents
from clawvm.store.replica import Replica
from clawvm.turn.layout.memory_renderings import is_fetched


class _Pinned(NamedTuple):
    row: MemoryRow
    """Its latest version is whole, and needs no earlier one's text."""
    texts: dict[str, Any]


@dataclass(frozen=True)
class Rules:
    """One scope's pinned pages, with their text."""

    changed_at: int = 0
    pages: dict[str, _Pinned] = field(default_factory=dict)

    @classmethod
    def last_seen(cls, replica: Replica) -> Rules | None:
        """Return None if no turn has seen the scope since this process cached it."""
        rules: Rules | None = replica.caches.thread_safe.get(cls)
        return rules

    @classmethod
    def note(cls, contents: Contents) -> None:
        """Keep what a decision sees of a scope, unless that is known already."""
        caches, table = contents.draft.caches.thread_safe, contents.table
        known: Rules | None = caches.get(cls)
        if known and known.changed_at >= table.changed_at:
            return
        pages = {}
        for page in table.pinned:
            same = known.pages.get(page) if known else None
            is_current = same and same.row.version == table.rows[page].version
            pages[page] = same if same and is_current else _read(contents, page)
        caches[cls] = cls(table.changed_at, pages)

    def table(self) -> MemoryTable:
        """Make the table of a scope that holds only these pages."""
        rows = {page: each.row for page, each in self.pages.items()}
        return MemoryTable(rows, dict.fromkeys(rows, 0), changed_at=self.changed_at if rows else 0)

    def texts(self) -> dict[str, Any]:
        """Return the text that this table refers to."""
        return {ref: text for each in self.pages.values() for ref, text in each.texts.items()}


def _read(contents: Contents, page: str) -> _Pinned:
    row = contents.table.rows[page]
    head = row.head._replace(base=True)
    texts = {head.ref: contents.get(page)} if is_fetched(row) else {}
    if head.structured:
        texts[head.structured] = contents.draft.text(head.structured)
    return _Pinned(replace(row, revisions=[*row.revisions[:-1], head]), texts)
