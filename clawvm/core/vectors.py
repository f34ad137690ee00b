"""Names a page's stored vectors, and tells from a page table which pages lack them."""

from __future__ import annotations

from itertools import takewhile

from clawvm.core.events import Embedded
from clawvm.core.spans import SpanScope
from clawvm.core.table import PageTable


def vectors_ref(scope: SpanScope, page: str) -> str:
    """Name a page's vectors. A message's are under the prefix that its erasure deletes."""
    return f"{page}/~vectors" if scope in ("history", "remembered") else f"vectors/{page}"


def progress_of(table: PageTable, model: str) -> Embedded:
    """Return how far this model has got in a scope. What another has done counts for nothing."""
    done = table.embedded
    return done if done and done.model == model else Embedded(model=model)


def changed_pages(table: PageTable, since: tuple[int, str]) -> list[tuple[int, str]]:
    """List each memory page's last commit and its id, in order, where those come after `since`."""
    heads = ((r.head.seq, page) for page, r in reversed(table.memory.rows.items()) if r.revisions)
    recent = takewhile(lambda head: head[0] >= since[0], heads)
    return sorted(head for head in recent if head > since)


def lacks_vectors(table: PageTable, model: str) -> bool:
    """Tell whether a scope has a page that this model has not been through."""
    done = progress_of(table, model)
    return table.transcript.visible.last > done.through or bool(changed_pages(table, done.written))
