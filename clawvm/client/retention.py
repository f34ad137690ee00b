"""The retention pass: erasing idle sessions without losing what they had staged."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from clawvm.client import checks, erasing, staging
from clawvm.client.context import Context
from clawvm.client.session_ops import SessionOps
from clawvm.core.errors import StoreUnavailableError
from clawvm.formats import get_format
from clawvm.store.effects import Op
from clawvm.store.transact import transact
from clawvm.turn.settings import Settings, ToolPolicy


class Swept(NamedTuple):
    erased: list[str]
    kept: list[str]
    """Idle, but Redis is too full to take their staged writes."""


def erase_idle_sessions(context: Context, seconds: float) -> Op[Swept]:
    """Any number of processes may run it at once. A session that is used meanwhile stays."""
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
    return swept


def as_owner(
    context: Context, session: str, tool_policies: Mapping[str, ToolPolicy] | None = None
) -> Op[SessionOps | None]:
    """A stored session as its own user opens it, for work that builds no request."""
    scope = context.scope("session", checks.name("The session id", session))
    opened = (yield from transact(context.log, [scope], lambda _: None)).table.transcript.opened
    if not opened:
        return None
    settings = Settings(
        session=session,
        user=opened.user,
        budget=None,
        format=get_format(opened.format),
        counter=context.counter,
        tool_policies=tool_policies or {},
        memory_tools=False,
        shared_writes=False,
        oversize="error",
        max_bytes=0,
        max_images=0,
    )
    return SessionOps(context, settings)


def _settle(context: Context, session: str) -> Op[None]:
    if owner := (yield from as_owner(context, session)):
        stages = yield from owner.decide(lambda pages: [*pages.draft.table.memory.stages.values()])
        # A write to the session's own memory would count as use, and is about to go with it.
        yield from staging.settle(owner, [stage for stage in stages if stage.scope != "session"])
