"""Erasing idle sessions without losing what they had staged.

It is not a `Task`: it must run on a full Redis, which refuses to schedule anything.
"""

from __future__ import annotations

from typing import NamedTuple

from clawvm.core.errors import StoreUnavailableError
from clawvm.engine import staging
from clawvm.engine.context import Context
from clawvm.engine.erasure import erasing
from clawvm.engine.session import as_owner
from clawvm.store.effects import Op
from clawvm.store.erase import purge


class Swept(NamedTuple):
    erased: list[str]
    kept: list[str]
    """Idle, but Redis is too full to take their staged writes."""


def erase_idle_sessions(context: Context, seconds: float) -> Op[Swept]:
    """Erase the sessions idle this long, but for those used meanwhile. Many can run it at once."""
    swept, remaining = Swept([], []), list[str]()
    # Those with nothing staged go first: on a full Redis they make room for the others' writes.
    for session in sorted((yield from erasing.idle_sessions(context, seconds))):
        erased = yield from erasing.erase_if_idle(context, session, seconds)
        (swept.erased if erased else remaining).append(session)
    for session in remaining:
        try:
            yield from _settle(context, session)
        except StoreUnavailableError as error:
            if error.code != "STORE_FULL":
                raise
            swept.kept.append(session)
        else:
            if (yield from erasing.erase_if_idle(context, session, seconds)):
                swept.erased.append(session)
    if swept.erased:
        yield from purge(context.log)
    return swept


def _settle(context: Context, session: str) -> Op[None]:
    if owner := (yield from as_owner(context, session)):
        stages = yield from owner.decide(lambda pages: [*pages.draft.table.memory.stages.values()])
        # A write to the session's own memory would count as use, and is about to go with it.
        yield from staging.settle(owner, [stage for stage in stages if stage.scope != "session"])
