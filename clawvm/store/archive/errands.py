"""Asking a worker to use the archive, for a process that was not given its URL.

So agents need neither the volume nor the bucket's credentials. An errand is an entry in one list,
and whoever asked watches Redis for its effect. Running one twice is harmless.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

from clawvm.core.errors import ArchiveError
from clawvm.store.effects import Op, Pause
from clawvm.store.keys import ARCHIVE
from clawvm.store.log import Log
from clawvm.store.redis.link import Script

T = TypeVar("T")

COLLECT, MAKE_ROOM = "collect", "make room"
"""Any other errand is the path of a session whose object is wanted."""

_ERRANDS, _WORKER = f"{ARCHIVE}:errands", f"{ARCHIVE}:worker"
_ASK = Script("ask", allow_oom=True)
_SET = Script("set", allow_oom=True)
_ASK_AGAIN_SECONDS = 1.0
_SHORTEST_POLL, _LONGEST_POLL = 0.002, 0.1
# Well under the socket's timeout.
_WAIT_SECONDS = 3
_PRESENT_SECONDS = 30


def ask(log: Log, errand: str, outcome: Callable[[], Op[T]]) -> Op[T]:
    """Send an errand until `outcome` returns something."""
    deadline, again, pause = time.monotonic() + log.link.timeout, 0.0, _SHORTEST_POLL
    while (now := time.monotonic()) < deadline:
        if now >= again:
            again = now + _ASK_AGAIN_SECONDS
            if not (yield from send(log, errand)):
                break
        yield Pause(pause)
        if result := (yield from outcome()):
            return result
        pause = min(1.5 * pause, _LONGEST_POLL)
    raise ArchiveError(
        "This needs the archive, and no worker that can reach it has answered. Start a worker "
        "with CLAWVM_ARCHIVE_URL or see its log, or set that variable here. Then try again."
    )


def send(log: Log, errand: str) -> Op[bool]:
    """Send an errand. False if no worker is taking any."""
    return bool((yield from log.link.call(_ASK, [_WORKER, _ERRANDS], [errand])))


def has_worker(log: Log) -> Op[bool]:
    return (yield from log.link.send(("EXISTS", _WORKER))) == [1]


def take(log: Log) -> Op[str | None]:
    """Wait a few seconds for an errand."""
    yield from log.link.call(_SET, [_WORKER], ["", "EX", _PRESENT_SECONDS])
    (taken,) = yield from log.link.send(("BLPOP", _ERRANDS, _WAIT_SECONDS))
    return str(taken[1].decode()) if taken else None
