"""Reads the versions of one memory page: to show, to compare and to edit."""

from __future__ import annotations

import json

from clawvm.core.errors import InvalidInputError
from clawvm.engine.memory import MemoryOps
from clawvm.engine.placements import Report
from clawvm.memory.contents import Content
from clawvm.memory.page import Page
from clawvm.server.access import Caller
from clawvm.server.inspector.memory import last_text, summary, table_of
from clawvm.server.inspector.windows import excerpt, window
from clawvm.store.effects import Op

_VERSIONS_SHOWN = 10


def versions(caller: Caller, memory: MemoryOps, page: str, offset: int) -> Op[Report]:
    """List a page's versions, the newest first, each with the start of its text."""
    history = yield from memory.history(page)
    row, log = (yield from table_of(memory)).memory.rows.get(page), memory.context.log
    if not history or not row or row.version < len(history):
        raise InvalidInputError(f"There is no page {page!r}.", code="NOT_FOUND")
    shown, place = window(history[::-1], offset, _VERSIONS_SHOWN)
    keys, items = (yield from log.keys(memory.scope)), []
    for version in shown:
        fields = caller.view_of(memory.scope.kind, version)
        seq = row.revisions[version.version - 1].seq
        # A process's name says where the service runs, which is not for a user to know.
        commits = (yield from log.between(keys, seq, seq)) if caller.user is None else []
        fields["process"] = commits[0].writer if commits else None
        # Only those who may read the audit records learn whose token it was.
        fields["actor"] = commits[0].actor or None if commits and caller.has_role("admin") else None
        items.append(fields | {"content": excerpt(_readable(version.content))})
    about = summary(page, row) | {"last_text": last_text(row), "erased_through": row.erased_through}
    return place | {"items": items, "about": about}


def texts(memory: MemoryOps, page: str, *numbers: int) -> Op[list[str]]:
    """Read the whole text of each of these versions."""
    history = yield from memory.history(page)
    if max(numbers) > len(history):
        problem = f"Page {page!r} has no version {max(numbers)}."
        raise InvalidInputError(problem, code="NOT_FOUND")
    return [_readable(history[number - 1].content) for number in numbers]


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


def _readable(content: Content) -> str:
    return (
        content if isinstance(content, str) else json.dumps(content, indent=2, ensure_ascii=False)
    )
