"""Finds the page that a name stands for, among the scopes that a reader or writer sees."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from clawvm.core.draft import Draft
from clawvm.core.pages import ScopeKind, message_number
from clawvm.memory.writes import Write, rejection


def check_sources(writes: Sequence[Write], visible: Mapping[ScopeKind, Draft]) -> None:
    """Reject a write whose source is not a page that the writer can see or has just written."""
    written: set[str] = set()
    for index, write in enumerate(writes):
        for source in write.sources:
            if source not in written and not _resolves(source, visible):
                why = f"its source {source[:80]!r} is not a page that the writer can see"
                raise rejection(index, write, "PROVENANCE_MISSING", why)
        written.update((write.page, f"{write.scope}:{write.page}"))


def find_page(name: str, visible: Mapping[ScopeKind, Draft]) -> tuple[ScopeKind, str] | None:
    """Find the live memory page that `scope:id` names, or a bare id, nearest scope first."""
    prefix, _, rest = name.partition(":")
    nearest_first: list[ScopeKind] = [k for k in ("session", "user", "shared") if k in visible]
    places = [(kind, rest) for kind in nearest_first if kind == prefix]
    places += [(kind, name) for kind in nearest_first]
    return next(((k, page) for k, page in places if visible[k].table.memory.live(page)), None)


def _resolves(source: str, visible: Mapping[ScopeKind, Draft]) -> bool:
    page = message_number(source)
    if page and "session" in visible and page in visible["session"].table.transcript.branch:
        return True
    return find_page(source, visible) is not None
