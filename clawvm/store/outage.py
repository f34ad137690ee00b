"""Knowing that Redis is down, so that only the first operation of an outage waits for it."""

from __future__ import annotations

import threading
import time
from collections.abc import Sequence
from contextlib import closing
from typing import TypeVar
from weakref import WeakKeyDictionary

from redis import exceptions

from clawvm.core.errors import StoreUnavailableError
from clawvm.store.effects import Op, Pause
from clawvm.store.keys import MANIFEST, Scope
from clawvm.store.log import Log
from clawvm.store.redis.drivers import SyncDriver

T = TypeVar("T")

# Enough to connect to a Redis that is back, so that the first request to ask is not degraded.
_PROBE_GRACE = 0.2
_POLL = 0.01
_DOWN = (
    OSError,
    exceptions.ConnectionError,
    exceptions.TimeoutError,
    exceptions.ClusterDownError,
    exceptions.MasterDownError,
)


class NotSentError(StoreUnavailableError):
    """Redis is known to be down, so it was sent nothing."""


def is_outage(error: BaseException) -> bool:
    """Tell whether Redis gave no answer. A refusal, such as of a password, is an answer."""
    if not isinstance(error, StoreUnavailableError) or error.code != StoreUnavailableError.code:
        return False
    # The link raises its error while it handles the client library's.
    cause = error.__context__
    if isinstance(cause, exceptions.AuthenticationError | exceptions.AuthorizationError):
        return False
    is_busy = isinstance(cause, exceptions.ResponseError) and str(cause).startswith("BUSY ")
    return isinstance(error, NotSentError) or isinstance(cause, _DOWN) or is_busy


def unless_down(log: Log, operation: Op[T], scopes: Sequence[Scope] = ()) -> Op[T]:
    """Run an operation, or raise `NotSentError` if an earlier one met an outage that goes on.

    If this one meets an outage, that lasts until the shards of `scopes` answer.
    """
    if (outage := _outages.get(log)) and not (yield from outage.is_over(log)):
        raise NotSentError(outage.message)
    try:
        return (yield from operation)
    except StoreUnavailableError as error:
        if is_outage(error) and not isinstance(error, NotSentError):
            keys = [MANIFEST, *(replica.keys.log for replica in log.replicas(scopes))]
            _outages.setdefault(log, _Outage(str(error), keys))
        raise


class _Outage:
    """One outage. A thread asks Redis whether it is over, so that no request has to wait."""

    def __init__(self, message: str, keys: Sequence[str]) -> None:
        self.message, self._keys = message, keys
        self._probe: threading.Thread | None = None
        self._grace_ends = 0.0
        self._answered = False

    def is_over(self, log: Log) -> Op[bool]:
        """Start a probe unless one is running, and give a new one a moment to be answered."""
        probe = self._probe
        if not self._answered and not (probe and probe.is_alive()):
            probe = threading.Thread(target=self._ask, args=[log], name="clawvm-probe", daemon=True)
            self._grace_ends = time.monotonic() + _PROBE_GRACE
            probe.start()
            self._probe = probe
        while probe and probe.is_alive() and time.monotonic() < self._grace_ends:
            yield Pause(_POLL)
        return self._answered

    def _ask(self, log: Log) -> None:
        link = log.link
        with closing(SyncDriver(link.address.url(), link.timeout / 2, lambda: None)) as driver:
            try:
                driver.run(link.send(*(("EXISTS", key) for key in self._keys)))
            except StoreUnavailableError as error:
                if is_outage(error):
                    return
        self._answered = True
        if _outages.get(log) is self:
            _outages.pop(log, None)


_outages: WeakKeyDictionary[Log, _Outage] = WeakKeyDictionary()
