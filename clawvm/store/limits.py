"""Holding a tenant to its limit on stored bytes.

On one server the commit script checks it. On a cluster no script sees the whole figure, so each
process reads it once a second and takes its own writes off what is left.
"""

from __future__ import annotations

import time
from collections.abc import Sequence

from clawvm.core import events
from clawvm.core.errors import ClawVMError, LimitExceededError, WriteRejectedError
from clawvm.store.effects import Op
from clawvm.store.log import Log

_FRESH_SECONDS = 1.0
_ADDS = frozenset(
    {events.MessageAdded, events.SlotSet, events.TurnTaken, events.PageWritten, events.WriteStaged}
)
# They finish what was accepted before: a staged write, or a turn whose reply has been paid for.
_OWED = frozenset({events.StageReceived, events.RoundsHidden})


def is_limited(drafted: Sequence[events.Event]) -> bool:
    """Tell whether a commit is refused over the limit. Reading and housekeeping never are."""
    kinds = set(map(type, drafted))
    if kinds == {events.SessionOpened, events.NameHeld} | (kinds & {events.Remembering}):
        return True  # The proxy is about to take a new session's first turn.
    if _ADDS.isdisjoint(kinds) or not _OWED.isdisjoint(kinds):
        return False
    return not any(type(each) is events.PageWritten and each.drawn for each in drafted)


def recorded_bytes(log: Log, namespace: str) -> Op[int]:
    """Add up what the scripts have recorded of a namespace."""
    partitions = yield from log.partitions()
    shares = yield from log.link.send(*(("HGET", each.usage, namespace) for each in partitions))
    return sum(int(share or 0) for share in shares)


def take_room(log: Log, namespace: str, size: int) -> Op[int | None]:
    """Set bytes aside for a write, and return the room that there was. None if there is no limit.

    Only a figure that was just read refuses a write, so an erasure makes room at once.
    """
    read_at, room = log.tenants.room.get(namespace, (-_FRESH_SECONDS, None))
    if time.monotonic() - read_at >= _FRESH_SECONDS or (room is not None and room < size):
        read_at, limit = time.monotonic(), (yield from log.tenants.read(namespace)).stored_bytes
        room = limit and limit - (yield from recorded_bytes(log, namespace))
    log.tenants.room[namespace] = read_at, None if room is None else room - size
    return room


def over_limit(
    namespace: str, size: int, room: int, drafted: Sequence[events.Event] = ()
) -> ClawVMError:
    """Make the error. The model's write is rejected like any other, so that its turn goes on."""
    for each in drafted:
        if type(each) is events.PageWritten and each.by == "model":
            problem = "The model's write was rejected: memory is full."
            return WriteRejectedError(
                problem, code=LimitExceededError.code, index=0, page=each.page
            )
    return LimitExceededError(
        f"Tenant {namespace!r} has {max(room, 0):,} bytes left of its limit on stored bytes, and "
        f"this write takes {size:,}, so it was not stored. Erase sessions, or raise the limit."
    )
