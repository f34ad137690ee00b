"""Erasing pages, sessions and users. Repeating an erasure that was cut off finishes it."""

from __future__ import annotations

import time

from clawvm.core.draft import Draft
from clawvm.core.pages import message_number
from clawvm.core.table import PageTable
from clawvm.engine import checks
from clawvm.engine.context import Context
from clawvm.engine.erasure.borrowed import erase_copies, erase_copies_of_erased, erase_with_copies
from clawvm.engine.erasure.marking import erase_leaving_marker
from clawvm.engine.erasure.messages import erase_message
from clawvm.engine.erasure.sub_sessions import erase_conversation
from clawvm.engine.erasure.traces import erase_from_sessions
from clawvm.engine.memory import MemoryOps, Visible
from clawvm.memory.erasure import erase_versions
from clawvm.store.effects import Op
from clawvm.store.erase import erase_scope, purge, sessions_of
from clawvm.store.replication import confirm_every_shard
from clawvm.store.transact import table_or_stub


def erase_page(memory: MemoryOps, page: str) -> Op[bool]:
    """Erase a memory page or, in a session's own memory, a message."""
    page, context, scope = checks.name("The page id", page), memory.context, memory.scope
    if (yield from _was_never_used(memory)):
        # The usual record of an erasure would make the session or the user exist.
        yield from purge(context.log, context.namespace)
        return False

    def decision(draft: Draft, visible: Visible) -> bool:
        pages, number = memory.pages(visible), message_number(page) or 0
        had_text, draft.acknowledges = False, True
        if pages:
            pages.changes.open()
        if pages and 0 < number < pages.stored.next_page:
            had_text = number not in pages.stored.erased
            erase_message(pages, number)
            # A model may have named a memory page after a message. Then both go.
            if page not in draft.table.memory.rows:
                return had_text
        return erase_versions(draft, page) or had_text

    # The page goes first, so that no stage can bring it back while the sessions are searched.
    had_text, written, table = yield from memory.decide(decision)
    if message_number(page):
        yield from erase_copies_of_erased(context, scope.id, table.transcript)
    if written and page in table.memory.rows:
        yield from erase_from_sessions(context, scope, [page], written.seq)
    yield from purge(context.log, context.namespace)
    return had_text


def _was_never_used(memory: MemoryOps) -> Op[bool]:
    """Tell whether a scope is absent, with no session that could have staged a write to it."""
    log, scope = memory.context.log, memory.scope
    if scope.kind == "shared":
        return False
    if scope.kind == "user" and (yield from sessions_of(log, scope.namespace, scope.id)):
        return False
    return not (yield from table_or_stub(log, scope)).seq


def erase_session(context: Context, session: str, user: str | None = None) -> Op[bool]:
    """Erase a session. Given a `user`, it must be theirs."""
    scope = context.scope("session", checks.name("The session id", session))
    return _then_from_disk(context, erase_conversation(context, scope, user))


def erase_user(context: Context, user: str) -> Op[bool]:
    """Erase a user's sessions and memory, and return whether there were any."""
    user, erased = checks.name("user", user), False

    def is_theirs(table: PageTable) -> bool:
        return table.transcript.opened is not None and table.transcript.opened.user == user

    # Sessions go first, so that none is left to commit a staged write to the user's memory.
    sessions = yield from sessions_of(context.log, context.namespace, user)
    for scope in sessions:
        erased |= yield from erase_leaving_marker(context.log, scope, is_theirs)
    # One that was opened meanwhile stays, and may have read them.
    yield from erase_copies(context, user, [scope.id for scope in sessions])
    # An earlier try may have erased a session that its shard's replicas still hold.
    yield from confirm_every_shard(context.log)
    memory = erase_scope(context.log, context.scope("user", user))
    return (yield from _then_from_disk(context, memory)) or erased


def _then_from_disk(context: Context, erasure: Op[bool]) -> Op[bool]:
    """Run an erasure, then purge its text, which an earlier try may have left undone."""
    erased = yield from erasure
    yield from purge(context.log, context.namespace)
    return erased


def idle_sessions(context: Context, seconds: float) -> Op[list[str]]:
    """List the sessions that nothing has been written to for that long."""
    scopes = yield from context.log.scopes(context.namespace, time.time() - seconds)
    return [scope.id for scope in scopes if scope.kind == "session"]


def erase_if_idle(context: Context, session: str, seconds: float) -> Op[bool]:
    """Erase a session unless it has been written to meanwhile."""

    def is_idle(table: PageTable) -> bool:
        owes_writes = any(stage.scope != "session" for stage in table.memory.stages.values())
        return table.used_at <= time.time() - seconds and not owes_writes

    return erase_with_copies(context, context.scope("session", session), is_idle, unless_used=True)
