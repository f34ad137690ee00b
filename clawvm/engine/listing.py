"""Finding and describing stored sessions and their users."""

from __future__ import annotations

from clawvm.core.errors import InvalidInputError
from clawvm.core.table import PageTable
from clawvm.engine import checks
from clawvm.engine.placements import Report
from clawvm.store.effects import Op
from clawvm.store.erase import sessions_of
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.owners import sessions_by_owner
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


def sessions_by_recency(
    log: Log, namespace: str, user: str | None = None
) -> Op[dict[Scope, float]]:
    """Map each session, or each of one user's, to when it was last written, the latest first."""
    written = yield from log.scopes(namespace)
    if user is not None:
        theirs = yield from sessions_of(log, namespace, checks.name("user", user))
        written = {scope: written[scope] for scope in theirs if scope in written}
    ordered = sorted(written, key=lambda scope: (-written[scope], scope.id))
    return {scope: written[scope] for scope in ordered if scope.kind == "session"}


def list_sessions(log: Log, namespace: str, user: str | None = None) -> Op[list[Report]]:
    """Describe the sessions, or one user's, the latest first. Archived ones stay archived."""
    reports = []
    for scope, written in (yield from sessions_by_recency(log, namespace, user)).items():
        report = yield from describe_session(log, scope, written)
        if report and user in (None, report["user"]):
            reports.append(report)
    return reports


def list_users(log: Log, namespace: str) -> Op[list[Report]]:
    """Describe the users who have sessions or memory, by id. It reads no session."""
    owned = yield from sessions_by_owner(log, namespace)
    written = yield from log.scopes(namespace)
    with_memory = {scope.id for scope in written if scope.kind == "user"}
    reports = []
    for user in sorted(with_memory | owned.keys()):
        times = [written[scope] for scope in owned.get(user, ()) if scope in written]
        if times or user in with_memory:
            about = {"memory": user in with_memory, "written": max(times, default=None)}
            reports.append({"user": user, "sessions": len(times), **about})
    return reports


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
