"""Reverts a memory page: an earlier version's content becomes a new version."""

from __future__ import annotations

from dataclasses import replace

from clawvm.core.errors import ConflictError, InvalidInputError
from clawvm.core.memory import MemoryTable, Revision
from clawvm.formats.plain import plain
from clawvm.memory.contents import Contents
from clawvm.memory.writes import Write, describe


def earlier_version(contents: Contents, write: Write, to: int) -> Write:
    """Fill a write with the content, type and structured form of its page's version `to`."""
    revision = restorable(contents.table, write.page, to)
    structured = contents.draft.text(revision.structured) if revision.structured else None
    content = plain(contents.get(write.page, to))
    return replace(write, content=content, type=revision.type, structured=structured)


def restorable(table: MemoryTable, page: str, to: int) -> Revision:
    """Return the record of a version, or raise if the page cannot go back to it."""
    row = table.rows.get(page)
    if not row or not row.revisions:
        raise InvalidInputError(f"There is no page {page!r}.", code="NOT_FOUND")
    if to > row.version:
        problem = f"Page {page!r} has no version {to}. Its latest is {row.version}."
        raise InvalidInputError(problem, code="NOT_FOUND")
    if to <= row.erased_through:
        problem = f"Version {to} of page {page!r} was erased, so its text is gone."
        raise InvalidInputError(problem, code="NOT_FOUND")
    if (revision := row.revisions[to - 1]).op == "archive":
        raise InvalidInputError(
            f"Version {to} of page {page!r} only archived it. Choose a version that has text."
        )
    return revision


def over_current(table: MemoryTable, write: Write) -> Write:
    """Aim a revert at the page as it is now: replace it, or create it if it is archived."""
    row = table.rows[write.page]
    if row.live:
        return write if write.version is not None else replace(write, version=row.version)
    if write.version not in (None, row.version):
        why = f"it expected version {write.version}, but version {row.version} archived the page"
        raise ConflictError(describe(0, write, why), index=0, page=write.page)
    return replace(write, op="create", version=None)
