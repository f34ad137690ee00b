"""Erasing what sessions hold of a memory page that has been erased."""

from __future__ import annotations

from contextlib import suppress
from functools import partial

from clawvm.core.errors import AccessDeniedError
from clawvm.core.table import PageTable
from clawvm.engine.archiving import visit
from clawvm.engine.context import Context
from clawvm.engine.erasure.messages import erase_traces
from clawvm.engine.session import as_owner
from clawvm.store.effects import Op
from clawvm.store.erase import sessions_of
from clawvm.store.keys import Scope
from clawvm.turn.pages import Pages


def erase_from_sessions(context: Context, scope: Scope, ids: list[str], seq: int) -> Op[None]:
    """Take these pages, which commit `seq` erased, out of every session that sees their scope."""

    def decision(pages: Pages, page: str) -> None:
        pages.draft.acknowledges = True
        erase_traces(pages, scope.kind, page, seq)

    for session in (yield from _sessions_that_see(context, scope)):
        if not (yield from visit(context.log, session, _may_hold_pages)):
            continue
        if (owner := (yield from as_owner(context, session.id))) and scope in owner.scopes:
            with suppress(AccessDeniedError):  # It was erased meanwhile, and its id is another's.
                for page in ids:
                    yield from owner.decide(partial(decision, page=page))


def _may_hold_pages(stub: PageTable) -> bool:
    return bool(stub.archived and (stub.archived.writes or stub.archived.reads))


def _sessions_that_see(context: Context, scope: Scope) -> Op[list[Scope]]:
    """List every session that sees a scope, since a stage leaves no mark in its target scope."""
    if scope.kind == "session":
        return [scope]
    if scope.kind == "user":
        return (yield from sessions_of(context.log, context.namespace, scope.id))
    scopes = yield from context.log.scopes(context.namespace)
    return [each for each in scopes if each.kind == "session"]
