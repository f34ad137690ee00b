"""Gathers the refused writes to a scope from the logs that a caller may read."""

from __future__ import annotations

from collections import Counter
from itertools import islice
from typing import NamedTuple

from clawvm.core.errors import ArchiveError
from clawvm.core.events import Rejection, WriteRejected
from clawvm.core.pages import ScopeKind
from clawvm.engine.listing import sessions_by_recency
from clawvm.engine.memory import MemoryOps
from clawvm.engine.placements import Report
from clawvm.server.access import Caller
from clawvm.server.inspector.memory import table_of
from clawvm.server.inspector.scan import Reach, commits_in_place
from clawvm.server.inspector.sessions import open_session
from clawvm.server.inspector.timeline import MOST_REJECTIONS, Timelines
from clawvm.server.replies import fields_of
from clawvm.store.effects import Op
from clawvm.store.transact import table_or_stub

_LATEST_SESSIONS = 10
_LATEST_COMMITS = 200

_Journal = list[tuple[float, Rejection]]


class _Sessions(NamedTuple):
    journals: dict[str, _Journal]
    total: int
    """How many sessions there are, read or not."""
    unreadable: list[str]


def rejections(caller: Caller, timelines: Timelines, memory: MemoryOps) -> Op[Report]:
    """List refused writes, the newest first, and the logs that were read for them.

    A token bound to a user gets only that user's.
    """
    kind, user = memory.scope.kind, caller.user or memory.user
    journal: _Journal = []
    sources, latest = [], f"The latest {MOST_REJECTIONS} rejections in"
    if kind == "user" or (kind == "shared" and caller.user is None):
        journal += yield from _of_scope(timelines, memory)
        sources.append(f"{latest} this memory's own log, for an application's writes.")
    if kind == "shared" and user:
        # An MCP client with no session has its writes journalled with its user, whatever the scope.
        own = yield from _of_scope(timelines, caller.engine.user_memory(user))
        journal += [(at, each) for at, each in own if each.scope == "shared"]
        sources.append(f"{latest} the memory log of {user}, for an MCP client's writes.")

    # A model's are journalled in its session, whichever scope it wrote to.
    if memory.session is not None:
        opened = yield from open_session(caller, timelines, memory.session)
        read = _Sessions({memory.session: list(opened.timeline.rejections)}, 1, [])
        sources.append(f"{latest} this session's log, for its model's writes.")
    else:
        read = yield from _of_latest_sessions(caller, user)
        sources.append(_sessions_covered(user, read.total))
    items = _merged(kind, journal, read.journals)
    return {"items": items, "sources": sources, "unreadable": read.unreadable}


def _sessions_covered(user: str | None, total: int) -> str:
    whose = f"of {user}" if user else "in this namespace"
    which = f"every session {whose}"
    if total > _LATEST_SESSIONS:
        which = f"the latest {_LATEST_SESSIONS} of the {total:,} sessions {whose}"
    return (
        f"The last {_LATEST_COMMITS} log entries of {which}, archived or not, for a model's "
        "writes. For older ones, open a session's Memory."
    )


def _merged(kind: ScopeKind, journal: _Journal, sessions: dict[str, _Journal]) -> list[Report]:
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


def _of_latest_sessions(caller: Caller, user: str | None) -> Op[_Sessions]:
    """Read only the ends of their logs, which needs no index and leaves archived ones there."""
    log = caller.engine.log
    written = yield from sessions_by_recency(log, caller.engine.namespace, user)
    read = _Sessions({}, len(written), [])
    for scope in islice(written, _LATEST_SESSIONS):
        first = max(1, (yield from table_or_stub(log, scope)).seq - _LATEST_COMMITS + 1)
        try:
            commits = yield from commits_in_place(log, scope, first)
        except ArchiveError:
            read.unreadable.append(f"session {scope.id}")
            continue
        entries = [
            (commit.at, event.rejection)
            for commit in commits[-_LATEST_COMMITS:]
            for event in commit.events
            if isinstance(event, WriteRejected)
        ]
        # Checked last, since the id may have been erased and taken by another user meanwhile.
        if entries and Reach([], user).admits((yield from table_or_stub(log, scope)).transcript):
            read.journals[scope.id] = entries
    return read
