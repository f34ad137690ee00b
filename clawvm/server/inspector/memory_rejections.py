"""Gathers the refused writes to a scope from the logs that a caller may read."""

from __future__ import annotations

from collections import Counter

from clawvm.core.events import Rejection
from clawvm.engine.memory import MemoryOps
from clawvm.engine.placements import Report
from clawvm.server.access import Caller
from clawvm.server.inspector.memory import table_of
from clawvm.server.inspector.sessions import open_session
from clawvm.server.inspector.timeline import Timelines
from clawvm.server.replies import fields_of
from clawvm.store.effects import Op

_Journal = list[tuple[float, Rejection]]


def rejections(caller: Caller, timelines: Timelines, memory: MemoryOps) -> Op[list[Report]]:
    """List refused writes, the newest first. A token bound to a user gets only that user's."""
    kind, session = memory.scope.kind, memory.session
    journal: _Journal = []
    if kind == "user" or (kind == "shared" and caller.user is None):
        journal += yield from _journal(timelines, memory)
    if kind == "shared" and (user := caller.user or memory.user):
        # An MCP client with no session has its writes journalled with its user, whatever the scope.
        own = yield from _journal(timelines, caller.engine.user_memory(user))
        journal += [(at, each) for at, each in own if each.scope == "shared"]
    found = [fields_of(each) | {"at": at} for at, each in journal]
    if session is not None:
        # A staged write that its scope refused is in both logs.
        listed = Counter(each for _, each in journal if each.session in (None, session))
        for at, each in (yield from open_session(caller, timelines, session)).timeline.rejections:
            listed[each] -= 1
            if kind in ("session", each.scope) and listed[each] < 0:
                found.append(fields_of(each) | {"at": at, "session": session})
    return sorted(found, key=lambda each: each["at"])[::-1]


def _journal(timelines: Timelines, memory: MemoryOps) -> Op[_Journal]:
    seq = (yield from table_of(memory)).seq
    return list((yield from timelines.of(memory.scope, seq, {})).rejections)
