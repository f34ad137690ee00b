"""Reads the versions of one memory page: to show, to compare and to edit."""

from __future__ import annotations

import json
from collections.abc import Sequence

from clawvm.core.errors import InvalidInputError
from clawvm.engine.memory import MemoryOps
from clawvm.engine.placements import Report
from clawvm.memory.contents import Content
from clawvm.memory.page import Page
from clawvm.server.access import Caller
from clawvm.server.inspector.differences import differences
from clawvm.server.inspector.memory import last_text, summary, table_of
from clawvm.server.inspector.windows import excerpt, window
from clawvm.store.effects import Blocking, Op

_VERSIONS_SHOWN = 10
# Each is put together whole to be compared.
_EARLIER_VERSIONS_COMPARED = 50


def versions(caller: Caller, memory: MemoryOps, page: str, offset: int) -> Op[Report]:
    """List a page's versions, the newest first, each with the start of its text."""
    history = yield from memory.history(page)
    row = (yield from table_of(memory)).memory.rows.get(page)
    if not history or not row or row.version < len(history):
        raise InvalidInputError(f"There is no page {page!r}.", code="NOT_FOUND")
    shown, place = window(history[::-1], offset, _VERSIONS_SHOWN)
    items = []
    for version in shown:
        fields = caller.view_of(memory.scope.kind, version)
        revision = row.revisions[version.version - 1]
        # A process's name says where the service runs, which is not for a user to know.
        commit = (yield from memory.commit_of(revision)) if caller.user is None else None
        fields["process"] = commit.writer if commit else None
        # Only those who may read the audit records learn whose token it was.
        fields["actor"] = commit.actor or None if commit and caller.has_role("admin") else None
        fields["same_as"] = _same_text(history[row.erased_through : version.version - 1], version)
        items.append(fields | {"content": excerpt(_readable(version.content))})
    about = summary(page, row) | {"last_text": last_text(row), "erased_through": row.erased_through}
    return place | {"items": items, "about": about}


def text(memory: MemoryOps, page: str, number: int) -> Op[str]:
    """Read the whole text of a version."""
    history = yield from _history_through(memory, page, number)
    return _readable(history[number - 1].content)


def comparison(memory: MemoryOps, page: str, old: int, new: int) -> Op[list[Report]]:
    """List the lines that show all that differs between two versions, or why none can."""
    history = yield from _history_through(memory, page, max(old, new))
    row = (yield from table_of(memory)).memory.rows.get(page)
    # A version that archives a page leaves it as the one before had it.
    pair = [history[n - 1 - (history[n - 1].op == "archive")] for n in (old, new)]
    if erased := {each.version for each in pair if not row or each.version <= row.erased_through}:
        return [
            _remark(f"Version {n} was erased, so it cannot be compared.") for n in sorted(erased)
        ]
    lines: list[Report] = yield Blocking(lambda: _changes(*pair))
    return lines


def editable(page: Page) -> Report:
    """Return all that an editor starts from. The text is never cut."""
    return {
        "version": page.version,
        "type": page.type,
        "pin": page.pin,
        "is_object": isinstance(page.content, dict),
        "text": _readable(page.content),
        "structured": page.structured,
    }


def _history_through(memory: MemoryOps, page: str, number: int) -> Op[list[Page]]:
    history = yield from memory.history(page)
    if number > len(history):
        raise InvalidInputError(f"Page {page!r} has no version {number}.", code="NOT_FOUND")
    return history


def _changes(old: Page, new: Page) -> list[Report]:
    before, after = _aspects(old), _aspects(new)
    others: list[Report] = []
    for name in before:
        if lines := differences(before[name], after[name]):
            others += [_remark(f"{name}:"), *lines]
    same = "The text is the same." if others else "The text, short form and type are the same."
    return (differences(_readable(old.content), _readable(new.content)) or [_remark(same)]) + others


def _aspects(page: Page) -> dict[str, str]:
    """Return what a version has besides its text."""
    return {
        "Short form": page.structured or "(none)",
        "Type": page.type,
        "Pin": page.pin,
        "Holds": "an object" if isinstance(page.content, dict) else "text",
    }


def _remark(words: str) -> Report:
    return {"kind": "remark", "words": words}


def _same_text(earlier: Sequence[Page], version: Page) -> int | None:
    """Find the latest version whose text a rewrite repeats. The log does not mark a revert."""
    if not earlier or version.op not in ("create", "replace"):
        return None
    compared = (e for e in reversed(earlier[-_EARLIER_VERSIONS_COMPARED:]) if e.op != "archive")
    wanted = _readable(version.content)
    return next((each.version for each in compared if _readable(each.content) == wanted), None)


def _readable(content: Content) -> str:
    return (
        content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)
    )
