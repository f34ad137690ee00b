"""Finding and describing stored sessions, whoever their owners are."""

from __future__ import annotations

from clawvm.core.errors import InvalidInputError
from clawvm.core.table import PageTable
from clawvm.engine.placements import Report
from clawvm.store.effects import Op
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.transact import table_or_stub, transact


def table_of(log: Log, scope: Scope) -> Op[PageTable]:
    """Read a scope's current page table."""
    return (yield from transact(log, [scope], lambda drafts: drafts[0].table)).value


def existing_session(log: Log, scope: Scope) -> Op[PageTable]:
    """Read a session's page table, or raise if there is no such session."""
    table = yield from table_of(log, scope)
    if not table.seq:
        raise InvalidInputError(
            f"There is no session {scope.id!r} in namespace {scope.namespace!r}.", code="NOT_FOUND"
        )
    return table


def sessions_by_recency(log: Log, namespace: str) -> Op[dict[Scope, float]]:
    """Map each session to when it was last written, the latest first."""
    written = yield from log.scopes(namespace)
    ordered = sorted(written, key=lambda scope: (-written[scope], scope.id))
    return {scope: written[scope] for scope in ordered if scope.kind == "session"}


def describe_session(log: Log, scope: Scope, written: float) -> Op[Report | None]:
    """Describe a session for a listing. Return None if it was never opened."""
    table = yield from table_or_stub(log, scope)
    transcript, stub = table.transcript, table.archived
    if not transcript.opened:
        return None
    return {
        "session": scope.id,
        "user": transcript.opened.user,
        "pages": stub.pages if stub else len(transcript.branch),
        "turns": stub.turns if stub else transcript.turn.turn if transcript.turn else 0,
        "closed": (stub or transcript).closed,
        "archived": bool(stub),
        "written": written,
    }
