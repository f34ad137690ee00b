"""Which sessions go to the archive, and when. `store/archive/` moves them."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from clawvm.core.errors import ArchiveError, StoreUnavailableError
from clawvm.core.events import Archived
from clawvm.core.expiry import oldest_message, oldest_page
from clawvm.core.table import PageTable
from clawvm.store import status, waiting
from clawvm.store.archive import errands, garbage, idle
from clawvm.store.archive.moving import move_out
from clawvm.store.archive.reading import bring_back, lend
from clawvm.store.archive.states import state_of
from clawvm.store.effects import Op, Pause
from clawvm.store.keys import Scope
from clawvm.store.log import Log
from clawvm.store.transact import table_or_stub
from clawvm.turn.own_tools import MEMORY_READ, MEMORY_WRITE

# Between these shares of maxmemory, the wait before archiving falls to the shortest.
_ROOMY, _TIGHT = 0.5, 0.8
_SHORTEST_IDLE = 2
_FROM_EACH_PARTITION = 2
_PER_SWEEP = 8
_ROOM_PAUSE = 0.05

_log = logging.getLogger("clawvm")


def archive_session(log: Log, scope: Scope, seconds: float = 0) -> Op[bool]:
    """Archive a session, unless it was written within `seconds` or has staged writes."""
    if moved := (yield from move_out(log, scope, partial(_describe, time.time() - seconds))):
        yield from waiting.leave_passed(log, scope)
    return moved


def archive_idle(log: Log, seconds: float, namespace: str | None) -> Op[dict[Scope, bool]]:
    """Archive all the sessions that are this idle, and say of each whether it went."""
    yield from idle.list_older_sessions(log)
    moved = {}
    for scope in (yield from idle.longest_idle(log, seconds)):
        if namespace in (None, scope.namespace):
            if (yield from archive_session(log, scope, seconds)):
                moved[scope] = True
            elif state_of((yield from table_or_stub(log, scope))) == "live":
                moved[scope] = False
    return moved


def idle_limit(log: Log, after: float) -> Op[float]:
    """Say how long a session may stay idle in Redis: `after`, or less as Redis fills."""
    fullness = yield from status.fullness(log)
    pressure = min(max((fullness - _ROOMY) / (_TIGHT - _ROOMY), 0), 1)
    return float(after * min(1, _SHORTEST_IDLE / after) ** pressure)


def run_errand(log: Log) -> Op[None]:
    """Wait a few seconds for an errand of a process that has no archive, and run it."""
    errand = yield from errands.take(log)
    if errand == errands.COLLECT:
        yield from garbage.collect(log)
    elif errand == errands.MAKE_ROOM:
        yield from archive_oldest(log, _SHORTEST_IDLE)
    elif errand:
        yield from lend(log, Scope.from_path(errand))


def make_room(log: Log) -> Op[bool]:
    """Free memory after Redis has refused a write. Return whether to send it again."""
    if not log.archive.objects:
        if asked := (yield from errands.send(log, errands.MAKE_ROOM)):
            yield Pause(_ROOM_PAUSE)
        return asked
    with suppress(ArchiveError):  # The write's own error says more.
        if not (yield from archive_oldest(log, _SHORTEST_IDLE)):
            yield Pause(_ROOM_PAUSE)
        return bool((yield from idle.longest_idle(log, 0, 1)))
    return False


def visit(log: Log, scope: Scope, is_needed: Callable[[PageTable], object]) -> Op[bool]:
    """Get a session ready for housekeeping. False if its stub shows that there is none to do.

    A session that is brought back for this keeps its place in line, and so soon leaves again.
    """
    table = yield from table_or_stub(log, scope)
    if table.archived:
        if not is_needed(table):
            return False
        yield from bring_back(log, scope, briefly=True)
    return True


def archive_oldest(log: Log, seconds: float) -> Op[bool]:
    """Archive a few of the sessions that are this idle, the oldest first. Say if any went."""
    yield from idle.list_older_sessions(log)
    moved = 0
    for scope in (yield from idle.longest_idle(log, seconds, _FROM_EACH_PARTITION)):
        try:
            if (yield from archive_session(log, scope, seconds)):
                moved += 1
            else:
                yield from idle.put_last(log, scope)
        except StoreUnavailableError as error:
            if error.code != "STORE_FORMAT":
                raise
            _log.warning("%r stays in Redis: %s", scope, error)
            yield from idle.put_last(log, scope)
        if moved == _PER_SWEEP:
            break
    return moved > 0


def _describe(used_by: float, table: PageTable) -> Archived | None:
    if table.used_at > used_by or table.memory.stages:
        return None
    transcript, rows = table.transcript, table.transcript.rows.values()
    return Archived(
        pages=len(transcript.branch),
        turns=transcript.turn.turn if transcript.turn else 0,
        closed=transcript.closed,
        writes=any(name.endswith(MEMORY_WRITE.name) for row in rows for _, name in row.calls),
        reads=any(row.tool.endswith(MEMORY_READ.name) and not row.quotes for row in rows),
        oldest_message=oldest_message(transcript),
        oldest_page=oldest_page(table.memory),
    )
