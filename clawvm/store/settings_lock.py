"""Lets one process at a time read, check and replace a tenant's settings.

Otherwise a change to one setting could put back a limit that someone had just lowered.
"""

from __future__ import annotations

import os
from contextlib import suppress

from clawvm.core.errors import ClawVMError, StoreUnavailableError
from clawvm.store.effects import Op, Pause
from clawvm.store.keys import Partition, escape
from clawvm.store.redis.link import Link, Script

_SET = Script("set", allow_oom=True)
# A holder makes two round trips. The lock outlasts both their timeouts, unless it is given up.
_TIMEOUTS_HELD = 3
_POLL_SECONDS = 0.02


def alone(link: Link, namespace: str, change: Op[None]) -> Op[None]:
    """Run a change while no other runs on this namespace."""
    key = f"{Partition(0).prefix}:{escape(namespace)}:settings-lock"
    token = os.urandom(8).hex().encode()
    held_ms = int(link.timeout * _TIMEOUTS_HELD * 1_000) + 1
    for _ in range(int(link.timeout / _POLL_SECONDS) + 1):
        holder = yield from link.call(_SET, [key], [token, "NX", "GET", "PX", held_ms])
        if holder in (None, token):  # It is the token if the script was sent twice.
            break
        yield Pause(_POLL_SECONDS)
    else:
        problem = "Another change to this tenant's settings is under way. Try again."
        raise StoreUnavailableError(problem, code="STORE_CONTENDED")
    try:
        yield from change
    except ClawVMError:
        yield from _release(link, key, token)
        raise
    yield from _release(link, key, token)


def _release(link: Link, key: str, token: bytes) -> Op[None]:
    with suppress(StoreUnavailableError):  # It then expires.
        if (yield from link.send(("GET", key))) == [token]:
            yield from link.send(("DEL", key))
