"""Opens a scope's memory, lists its pages, and says what a caller may do to them."""

from __future__ import annotations

import re

from clawvm.core.effort import LARGE_BYTES, expect_long_work
from clawvm.core.errors import InvalidInputError
from clawvm.core.memory import MemoryRow
from clawvm.core.pages import DEFAULT_PIN, ScopeKind
from clawvm.core.table import PageTable
from clawvm.engine.memory import MemoryOps
from clawvm.engine.placements import Report
from clawvm.memory.contents import Contents, as_text
from clawvm.server.access import Caller
from clawvm.server.inspector.ownership import reach_session
from clawvm.server.inspector.windows import window
from clawvm.store.effects import Op

_PAGES_SHOWN = 50
_PREVIEW_CHARS = 120
_CHARS_BEFORE_MATCH = 30


def reach(caller: Caller, kind: ScopeKind, session: str | None, user: str | None) -> Op[MemoryOps]:
    """Open a scope that the session sees or, with no session, a user's or the shared one."""
    if session is not None:
        ops = yield from reach_session(caller, session)
        if kind in ops.settings.scopes:
            return ops.memory(kind)
    elif kind == "shared":
        return caller.engine.shared_memory()
    elif kind == "user" and (user := caller.acting_for(user)) is not None:
        return caller.engine.user_memory(user)
    raise InvalidInputError(f"There is no {kind} here, so no {kind} memory.", code="NOT_FOUND")


def rights(caller: Caller, memory: MemoryOps) -> Report:
    """Say which controls to offer. The writes make their own checks."""
    changes, pins = caller.may_change(memory.scope.kind), memory.context.may_pin
    return {
        "write": changes and caller.has_role("agent"),
        "erase": changes and caller.has_role("admin"),
        "pin": pins,
        "types": [type_ for type_, pin in DEFAULT_PIN.items() if pins or pin != "hard"],
    }


def table_of(memory: MemoryOps) -> Op[PageTable]:
    return (yield from memory.decide(lambda draft, _: draft.table)).value


def pages(memory: MemoryOps, search: str, state: str | None, offset: int) -> Op[Report]:
    """List the pages whose id or text has `search` in it, the latest to change first."""
    wanted = re.compile(re.escape(search), re.IGNORECASE)

    def read(contents: Contents) -> Report:
        rows = contents.table.rows
        found = [p for p in reversed(rows) if rows[p].version and state in (None, _state(rows[p]))]
        if search:
            texts = _last_texts(contents, found)
            found = [page for page in found if wanted.search(page) or wanted.search(texts[page])]
        shown, place = window(found, offset, _PAGES_SHOWN)
        items = [
            summary(page, rows[page]) | {"preview": _preview(text, wanted)}
            for page, text in _last_texts(contents, list(shown)).items()
        ]
        return place | {"items": items}

    return (yield from memory.decide(lambda draft, _: read(Contents(draft)))).value


def summary(page: str, row: MemoryRow) -> Report:
    return {
        "page": page,
        "type": row.head.type,
        "pin": row.head.pin,
        "version": row.version,
        "by": row.head.by,
        "at": row.head.at,
        "state": _state(row),
    }


def last_text(row: MemoryRow) -> int | None:
    """Return the latest version that wrote text, unless that text was erased."""
    newest_first = range(row.version, row.erased_through, -1)
    return next((version for version in newest_first if row.revisions[version - 1].ref), None)


def _state(row: MemoryRow) -> str:
    return "live" if row.live else "archived" if last_text(row) else "erased"


def _last_texts(contents: Contents, ids: list[str]) -> dict[str, str]:
    """Read what each page says, or said when it was archived. An erased page says nothing."""
    rows = contents.table.rows
    kept = [page for page in ids if last_text(rows[page])]
    if sum(rows[page].size for page in kept) > LARGE_BYTES:
        expect_long_work()
    contents.draft.require(ref for page in kept for ref in contents.unread(page))
    return dict.fromkeys(ids, "") | {page: as_text(contents.get(page) or "") for page in kept}


def _preview(text: str, wanted: re.Pattern[str]) -> str:
    """Return a text's first words, or those around the match if that comes later."""
    match = wanted.search(text)
    late = match and match.end() > _PREVIEW_CHARS
    start = max(0, match.start() - _CHARS_BEFORE_MATCH) if match and late else 0
    end = start + _PREVIEW_CHARS
    return "…" * (start > 0) + " ".join(text[start:end].split()) + "…" * (end < len(text))
