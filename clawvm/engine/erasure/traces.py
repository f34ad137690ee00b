"""Erasing what sessions hold of a memory page that has been erased."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from clawvm.core.table import PageTable
from clawvm.engine.context import Context
from clawvm.engine.erasure.holders import in_each_holder
from clawvm.engine.erasure.messages import erase_traces, erase_traces_of_versions, mark_expired
from clawvm.engine.session import SessionOps
from clawvm.store.effects import Op
from clawvm.store.erase import sessions_of
from clawvm.store.keys import Scope
from clawvm.turn.pages import Pages


def erase_from_sessions(
    context: Context, scope: Scope, ids: list[str], seq: int, *, expired: bool = False
) -> Op[None]:
    """Take these pages, which commit `seq` erased, out of every session that sees their scope."""
    erasures = [partial(erase_traces, scope=scope.kind, page=page, erased_at=seq) for page in ids]
    return _in_sessions(context, scope, erasures, expired)


def erase_expired_from_sessions(
    context: Context, scope: Scope, through: Mapping[str, int]
) -> Op[None]:
    """Do the same for pages that have expired as far as a version. Later writes are left alone."""
    erasures = [
        partial(erase_traces_of_versions, scope=scope.kind, page=page, through=version)
        for page, version in through.items()
    ]
    return _in_sessions(context, scope, erasures, expired=True)


def _in_sessions(
    context: Context, scope: Scope, erasures: Sequence[Callable[[Pages], None]], expired: bool
) -> Op[None]:
    def decision(erase: Callable[[Pages], None], pages: Pages) -> None:
        pages.draft.acknowledges = True
        erase(pages)
        if expired:
            mark_expired(pages.draft)

    def erase_in(owner: SessionOps) -> Op[None]:
        for erase in erasures if scope in owner.scopes else ():
            yield from owner.decide(partial(decision, erase))

    sessions = yield from _sessions_that_see(context, scope)
    yield from in_each_holder(context, sessions, _may_hold_pages, erase_in)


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
