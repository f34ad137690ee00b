"""Listing the sessions that a caller may see, and opening one whoever its owner is."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from clawvm.core.errors import AccessDeniedError
from clawvm.engine import listing
from clawvm.engine.placements import Memories, Report
from clawvm.engine.session import SessionOps
from clawvm.server.access import Caller
from clawvm.server.inspector.timeline import Timeline, Timelines
from clawvm.server.inspector.windows import window
from clawvm.store.effects import Op
from clawvm.store.erase import sessions_of
from clawvm.turn.caches import SessionCaches
from clawvm.turn.pages import Pages

T = TypeVar("T")

# Each listed session is loaded into the cache that turns use too.
_SESSIONS_SHOWN = 20


class Opened(NamedTuple):
    """A session that the caller may see, with the index of its log."""

    ops: SessionOps
    timeline: Timeline
    memories: Memories

    def read(self, reading: Callable[[Pages], T]) -> Op[T]:
        """Read the session without keeping what is fetched, so that browsing fills no cache."""

        def decision(pages: Pages) -> T:
            return reading(Pages(list(pages.drafts.values()), pages.settings, SessionCaches()))

        return self.ops.decide(decision)


def list_sessions(caller: Caller, search: str, user: str | None, offset: int) -> Op[Report]:
    log, namespace, user = caller.engine.log, caller.engine.namespace, caller.acting_for(user)
    written = yield from listing.sessions_by_recency(log, namespace)
    allowed = (
        written.keys() if user is None else set((yield from sessions_of(log, namespace, user)))
    )
    found = [s for s in written if s in allowed and search.casefold() in s.id.casefold()]
    shown, place = window(found, offset, _SESSIONS_SHOWN)
    items = []
    for scope in shown:
        report = yield from listing.describe_session(log, scope, written[scope])
        if report and user in (None, report["user"]):
            items.append(report)
    return place | {"items": items}


def reach_session(caller: Caller, id: str) -> Op[SessionOps]:
    """Open a session as the token's user, or else as its owner. Operations check they match."""
    engine = caller.engine
    table = yield from listing.existing_session(engine.log, engine.context.scope("session", id))
    owner = table.transcript.opened.user if table.transcript.opened else None
    require_own(caller, id, owner)
    return engine.session(id, user=caller.user or owner)


def require_own(caller: Caller, id: str, owner: str | None) -> None:
    if caller.user not in (None, owner):
        raise AccessDeniedError(
            f"Session {id!r} is not yours. This token shows only the sessions of {caller.user!r}."
        )


def memories_of(pages: Pages) -> Memories:
    return {kind: each.table for kind, each in pages.memory.items()}


def open_session(caller: Caller, timelines: Timelines, id: str) -> Op[Opened]:
    ops = yield from reach_session(caller, id)
    seq, memories = yield from ops.decide(lambda pages: (pages.draft.table.seq, memories_of(pages)))
    timeline = yield from timelines.of(ops.scope, seq, memories)
    # The id may have been erased and taken by another user in between.
    ops.settings.require_owner(timeline.transcript)
    return Opened(ops, timeline, memories)
