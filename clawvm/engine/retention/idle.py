"""Erasing idle sessions without losing what they had staged."""

from __future__ import annotations

import time
from typing import NamedTuple

from clawvm.core.errors import StoreUnavailableError
from clawvm.engine import staging
from clawvm.engine.context import Context
from clawvm.engine.erasure import erasing
from clawvm.engine.retention.base import spares_other_scopes
from clawvm.engine.session import as_owner
from clawvm.store.effects import Op
from clawvm.store.erase import purge
from clawvm.store.transact import table_or_stub


class Swept(NamedTuple):
    erased: list[str]
    kept: list[str]
    """Idle, but Redis is too full to take their staged writes."""
    failed: dict[str, StoreUnavailableError]


def erase_idle_sessions(context: Context, seconds: float, *, dry_run: bool = False) -> Op[Swept]:
    """Erase the sessions idle this long, but for those used meanwhile. Many can run it at once."""
    swept, remaining = Swept([], [], {}), list[str]()
    erase = _is_idle if dry_run else erasing.erase_if_idle
    # Those with nothing staged go first: on a full Redis they make room for the others' writes.
    for session in sorted((yield from erasing.idle_sessions(context, seconds))):
        try:
            erased = yield from erase(context, session, seconds)
        except StoreUnavailableError as error:
            if not spares_other_scopes(error):
                raise
            swept.failed[session] = error
        else:
            (swept.erased if erased else remaining).append(session)
    if dry_run:
        return swept
    for session in remaining:
        try:
            yield from _settle(context, session)
            if (yield from erasing.erase_if_idle(context, session, seconds)):
                swept.erased.append(session)
        except StoreUnavailableError as error:
            if not spares_other_scopes(error):
                raise
            if error.code == "STORE_FULL":
                swept.kept.append(session)
            else:
                swept.failed[session] = error
    if swept.erased:
        yield from purge(context.log, context.namespace)
    return swept


def _is_idle(context: Context, session: str, seconds: float) -> Op[bool]:
    table = yield from table_or_stub(context.log, context.scope("session", session))
    return bool(table.seq) and table.used_at <= time.time() - seconds


def _settle(context: Context, session: str) -> Op[None]:
    if not (yield from table_or_stub(context.log, context.scope("session", session))).memory.stages:
        return  # So an archived one, which has none, stays where it is.
    if owner := (yield from as_owner(context, session)):
        stages = yield from owner.decide(lambda pages: [*pages.draft.table.memory.stages.values()])
        # A write to the session's own memory would count as use, and is about to go with it.
        yield from staging.settle(owner, [stage for stage in stages if stage.scope != "session"])
