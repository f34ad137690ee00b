"""Gathers one user's data as plain JSON. It only reads, and leaves archived sessions archived."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import NamedTuple

from clawvm.core.errors import InvalidInputError
from clawvm.core.events import SessionOpened
from clawvm.engine import checks
from clawvm.engine.context import Context
from clawvm.engine.personal.audit_trail import audit_trail
from clawvm.engine.personal.conversations import describe_conversation
from clawvm.engine.personal.owner import Owner
from clawvm.engine.personal.rejections import rejected_elsewhere
from clawvm.engine.personal.stored import Stored, read_stored
from clawvm.engine.personal.versions import describe_pages, describe_versions
from clawvm.engine.personal.withheld import Withheld, withheld_from
from clawvm.engine.placements import Report
from clawvm.store.effects import Blocking, Op
from clawvm.store.erase import sessions_of
from clawvm.store.keys import Scope
from clawvm.store.transact import table_or_stub


class Export(NamedTuple):
    """A user's data, and apart from it what only the operator may be told."""

    data: Report
    withheld: Withheld


def export_user(context: Context, user: str, speakers: Iterable[str] = ()) -> Op[Export]:
    """Return a user's memory, sessions and audit records, or raise if there are none.

    `speakers` are the names that are theirs besides their id.
    """
    user, log = checks.name("user", user), context.log
    if isinstance(speakers, str) or not isinstance(speakers, Iterable):
        raise InvalidInputError(f"speakers must be a list of names, not {speakers!r:.60}.")
    names = [user, *(checks.name("A speaker", each) for each in speakers)]
    sessions = yield from _sessions(context, user)
    # After the sessions, so that it has every version that they quote.
    memory = yield from read_stored(log, context.scope("user", user))
    shared = yield from read_stored(log, context.scope("shared"))
    owner: Owner = yield Blocking(lambda: Owner(names, sessions, memory, shared))
    audit = yield from audit_trail(context, user, owner)
    if not (sessions or memory.table.seq or audit):
        raise InvalidInputError(
            f"Nothing is stored about user {user!r} in namespace {context.namespace!r}.",
            code="NOT_FOUND",
        )
    export: Export = yield Blocking(lambda: _describe(context, user, owner, audit))
    return export


def _describe(context: Context, user: str, owner: Owner, audit: list[Report]) -> Export:
    withheld = withheld_from(owner)
    data = {
        "user": user,
        "memory": describe_pages(owner.memory, owner.user_pages),
        "sessions": [describe_conversation(context, owner, s) for s in owner.sessions.values()],
        "shared_writes": [
            {"page": page, **version}
            for page, own in owner.shared_pages.items()
            for version in describe_versions(owner.shared, own)
        ],
        "rejected": rejected_elsewhere(owner),
        "audit": audit,
        "sessions_withheld": len(withheld.sessions),
        "writes_withheld": sum(withheld.writes.values()),
    }
    return Export(data, withheld)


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
        for scope in sorted(scopes)  # A subagent comes before its own subagents.
        if scope.kind == "session"
        and scope.id not in parents
        and any(c in "/|" and scope.id[:at] in parents for at, c in enumerate(scope.id))
    ]
