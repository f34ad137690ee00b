"""A scope's memory: its pages, their versions and writers, and the writes that it refused."""

from __future__ import annotations

from clawvm.core.errors import InvalidInputError
from clawvm.core.memory import MemoryRow
from clawvm.core.pages import ScopeKind
from clawvm.core.table import PageTable
from clawvm.engine.memory import MemoryOps
from clawvm.engine.placements import Report
from clawvm.memory.contents import as_text
from clawvm.server.access import Caller
from clawvm.server.inspector.sessions import open_session, reach_session
from clawvm.server.inspector.timeline import Timelines
from clawvm.server.inspector.windows import excerpt, window
from clawvm.server.replies import fields_of
from clawvm.store.effects import Op

_PAGES_SHOWN = 50
_VERSIONS_SHOWN = 10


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


def pages(memory: MemoryOps, search: str, offset: int) -> Op[Report]:
    """List a scope's pages, the latest to change first."""
    rows = (yield from _table(memory)).memory.rows
    found = [p for p in reversed(rows) if rows[p].version and search.casefold() in p.casefold()]
    shown, place = window(found, offset, _PAGES_SHOWN)
    return place | {"items": [_summary(page, rows[page]) for page in shown]}


def versions(caller: Caller, memory: MemoryOps, page: str, offset: int) -> Op[Report]:
    """List a page's versions, the newest first."""
    history = yield from memory.history(page)
    row, log = (yield from _table(memory)).memory.rows.get(page), memory.context.log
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
        items.append(fields | {"content": excerpt(as_text(fields["content"]))})
    return place | {"items": items}


def rejections(caller: Caller, timelines: Timelines, memory: MemoryOps) -> Op[list[Report] | None]:
    """List refused writes, the newest first. Return None if they may be other users'."""
    kind, found = memory.scope.kind, []
    if memory.session is not None:
        # A model's are journalled in its session, whichever scope it wrote to.
        journal = (yield from open_session(caller, timelines, memory.session)).timeline.rejections
        found = [
            (at, each)
            for at, each in journal
            if kind == "session" or (each.scope, each.by) == (kind, "model")
        ]
    if kind == "user" or (kind == "shared" and caller.user is None):
        seq = (yield from _table(memory)).seq
        found += (yield from timelines.of(memory.scope, seq, {})).rejections
    elif memory.session is None:
        return None
    found.sort(key=lambda entry: entry[0])
    return [fields_of(rejection) | {"at": at} for at, rejection in reversed(found)]


def _table(memory: MemoryOps) -> Op[PageTable]:
    return (yield from memory.decide(lambda draft, _: draft.table)).value


def _summary(page: str, row: MemoryRow) -> Report:
    erased = row.erased_through == row.version
    return {
        "page": page,
        "type": row.head.type,
        "pin": row.head.pin,
        "version": row.version,
        "by": row.head.by,
        "at": row.head.at,
        "state": "live" if row.live else "erased" if erased else "archived",
    }
