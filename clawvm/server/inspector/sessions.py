"""Opens a session together with the index of its log."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeVar

from clawvm.engine.placements import Memories
from clawvm.engine.session import SessionOps
from clawvm.server.access import Caller
from clawvm.server.inspector.ownership import reach_session
from clawvm.server.inspector.timeline import Timeline, Timelines
from clawvm.store.effects import Op
from clawvm.turn.caches import SessionCaches
from clawvm.turn.pages import Pages

T = TypeVar("T")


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


def memories_of(pages: Pages) -> Memories:
    return {kind: each.table for kind, each in pages.memory.items()}


def open_session(caller: Caller, timelines: Timelines, id: str) -> Op[Opened]:
    ops = yield from reach_session(caller, id)
    seq, memories = yield from ops.decide(lambda pages: (pages.draft.table.seq, memories_of(pages)))
    timeline = yield from timelines.of(ops.scope, seq, memories)
    # The id may have been erased and taken by another user in between.
    ops.settings.require_owner(timeline.transcript)
    return Opened(ops, timeline, memories)
