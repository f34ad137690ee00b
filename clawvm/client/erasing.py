"""Erasing sessions and users, on request or for having been idle."""

from __future__ import annotations

import time

from clawvm.client import checks
from clawvm.client.context import Context
from clawvm.core.errors import AccessDeniedError
from clawvm.core.table import PageTable
from clawvm.store.effects import Op
from clawvm.store.erase import erase_scope, sessions_of


def erase_session(context: Context, session: str) -> Op[bool]:
    return erase_scope(
        context.log, context.scope("session", checks.name("The session id", session))
    )


def erase_own_session(context: Context, session: str, user: str) -> Op[bool]:
    def is_theirs(table: PageTable) -> bool:
        if not table.transcript.opened or table.transcript.opened.user != user:
            raise AccessDeniedError(f"Session {session!r} is not this user's.")
        return True

    scope = context.scope("session", checks.name("The session id", session))
    return erase_scope(context.log, scope, is_theirs)


def erase_user(context: Context, user: str) -> Op[bool]:
    user, erased = checks.name("user", user), False

    def is_theirs(table: PageTable) -> bool:
        return table.transcript.opened is not None and table.transcript.opened.user == user

    # Sessions go first, so that none is left to commit a staged write to the user's memory.
    for scope in (yield from sessions_of(context.log, context.namespace, user)):
        erased |= yield from erase_scope(context.log, scope, is_theirs)
    if context.log.link.topology.sharded:
        # An earlier try may have erased a session that its shard's replicas still hold.
        for partition in (yield from context.log.partitions()):
            yield from context.log.link.confirm(partition.outbox)
    return (yield from erase_scope(context.log, context.scope("user", user))) or erased


def idle_sessions(context: Context, seconds: float) -> Op[list[str]]:
    """Those that nothing has been written to for that long."""
    scopes = yield from context.log.scopes(context.namespace)
    limit = time.time() - seconds
    return [scope.id for scope, at in scopes.items() if scope.kind == "session" and at <= limit]


def erase_if_idle(context: Context, session: str, seconds: float) -> Op[bool]:
    def is_idle(table: PageTable) -> bool:
        owes_writes = any(stage.scope != "session" for stage in table.memory.stages.values())
        return table.used_at <= time.time() - seconds and not owes_writes

    return erase_scope(context.log, context.scope("session", session), is_idle)
