"""Gathers one user's data as plain JSON. It only reads, and leaves archived sessions archived."""

from __future__ import annotations

from collections.abc import Container, Iterable
from functools import partial

from clawvm.core.errors import InvalidInputError
from clawvm.core.events import SessionOpened
from clawvm.engine import checks
from clawvm.engine.context import Context
from clawvm.engine.personal.audit_trail import audit_trail
from clawvm.engine.personal.conversations import describe_conversation
from clawvm.engine.personal.stored import Stored, read_stored
from clawvm.engine.personal.strangers import groups_of_strangers
from clawvm.engine.personal.versions import describe_pages, shared_writes_from
from clawvm.engine.placements import Report
from clawvm.store.effects import Blocking, Op
from clawvm.store.erase import sessions_of
from clawvm.store.keys import Scope
from clawvm.store.transact import table_or_stub


def export_user(context: Context, user: str) -> Op[Report]:
    """Return a user's memory, sessions and audit records, or raise if there are none."""
    user, log = checks.name("user", user), context.log
    sessions = yield from _sessions(context, user)
    # After the sessions, so that it has every version that they quote.
    memory = yield from read_stored(log, context.scope("user", user))
    shared = yield from read_stored(log, context.scope("shared"))
    strangers = groups_of_strangers(sessions)
    theirs = [each for each in sessions if each.table.transcript.remember not in strangers]
    others = {each.id for each in sessions} - {each.id for each in theirs}
    audit = yield from audit_trail(context, user, memory, theirs, others)
    if not (sessions or memory.table.seq or audit):
        raise InvalidInputError(
            f"Nothing is stored about user {user!r} in namespace {context.namespace!r}.",
            code="NOT_FOUND",
        )
    describe = partial(describe_conversation, context, user, memory, shared)
    described: Report = yield Blocking(
        lambda: {
            "memory": describe_pages(memory, strangers, others),
            "sessions": list(map(describe, theirs)),
            "shared_writes": shared_writes_from(shared, theirs),
        }
    )
    return {"user": user, **described, "audit": audit, "sessions_withheld": len(others)}


def _sessions(context: Context, user: str) -> Op[list[Stored]]:
    """Read the user's sessions, and their subagents' that have no user, oldest first."""
    log, found = context.log, {}
    for scope in (yield from sessions_of(log, context.namespace, user)):
        session = yield from read_stored(log, scope)
        if (opened := session.table.transcript.opened) and opened.user == user:
            found[scope.id] = session
    for scope in _named_after((yield from log.scopes(context.namespace)), set(found)):
        if _serves((yield from table_or_stub(log, scope)).transcript.opened, found):
            session = yield from read_stored(log, scope)
            if _serves(session.table.transcript.opened, found):
                found[scope.id] = session
    return sorted(found.values(), key=lambda each: (each.started, each.id))


def _serves(opened: SessionOpened | None, parents: Container[str]) -> bool:
    return opened is not None and opened.user is None and opened.parent in parents


def _named_after(scopes: Iterable[Scope], parents: set[str]) -> list[Scope]:
    """List the other sessions whose ids go on from one of these, as a subagent's does."""
    return [
        scope
        for scope in scopes
        if scope.kind == "session"
        and scope.id not in parents
        and any(c in "/|" and scope.id[:at] in parents for at, c in enumerate(scope.id))
    ]
