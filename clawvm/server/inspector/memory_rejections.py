"""Gathers the refused writes to a scope from the logs that a caller may read."""

from __future__ import annotations

from collections import Counter
from itertools import islice

from clawvm.core.events import Rejection, WriteRejected
from clawvm.engine.listing import sessions_by_recency
from clawvm.engine.memory import MemoryOps
from clawvm.engine.placements import Report
from clawvm.server.access import Caller
from clawvm.server.inspector.memory import table_of
from clawvm.server.inspector.scan import Reach
from clawvm.server.inspector.sessions import open_session
from clawvm.server.inspector.timeline import Timelines
from clawvm.server.replies import fields_of
from clawvm.store.effects import Op
from clawvm.store.transact import table_or_stub

_LATEST_SESSIONS = 10
_LATEST_COMMITS = 200

_Journal = list[tuple[float, Rejection]]


def rejections(caller: Caller, timelines: Timelines, memory: MemoryOps) -> Op[list[Report]]:
    """List refused writes, the newest first. A token bound to a user gets only that user's."""
    kind, user = memory.scope.kind, caller.user or memory.user
    journal: _Journal = []
    if kind == "user" or (kind == "shared" and caller.user is None):
        journal += yield from _of_scope(timelines, memory)
    if kind == "shared" and user:
        # An MCP client with no session has its writes journalled with its user, whatever the scope.
        own = yield from _of_scope(timelines, caller.engine.user_memory(user))
        journal += [(at, each) for at, each in own if each.scope == "shared"]

    # A model's are journalled in its session, whichever scope it wrote to.
    sessions: dict[str, _Journal] = {}
    if memory.session is not None:
        opened = yield from open_session(caller, timelines, memory.session)
        sessions[memory.session] = list(opened.timeline.rejections)
    elif user:
        sessions = yield from _of_latest_sessions(caller, user)

    found = [fields_of(each) | {"at": at} for at, each in journal]
    for session, entries in sessions.items():
        # A staged write that its scope refused is in both logs.
        listed = Counter(each for _, each in journal if each.session in (None, session))
        for at, each in entries:
            listed[each] -= 1
            if kind in ("session", each.scope) and listed[each] < 0:
                found.append(fields_of(each) | {"at": at, "session": session})
    return sorted(found, key=lambda each: each["at"])[::-1]


def _of_scope(timelines: Timelines, memory: MemoryOps) -> Op[_Journal]:
    seq = (yield from table_of(memory)).seq
    return list((yield from timelines.of(memory.scope, seq, {})).rejections)


def _of_latest_sessions(caller: Caller, user: str) -> Op[dict[str, _Journal]]:
    """Read only the ends of their logs, which needs no index and leaves archived ones alone."""
    log, found = caller.engine.log, {}
    written = yield from sessions_by_recency(log, caller.engine.namespace, user)
    for scope in islice(written, _LATEST_SESSIONS):
        keys, last = (yield from log.keys(scope)), (yield from table_or_stub(log, scope)).seq
        commits = yield from log.between(keys, max(1, last - _LATEST_COMMITS + 1), last)
        entries = [
            (commit.at, event.rejection)
            for commit in commits
            for event in commit.events
            if isinstance(event, WriteRejected)
        ]
        # Checked last, since the id may have been erased and taken by another user meanwhile.
        if entries and Reach([], user).admits((yield from table_or_stub(log, scope)).transcript):
            found[scope.id] = entries
    return found
