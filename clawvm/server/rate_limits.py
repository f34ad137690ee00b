"""Holds each tenant to its request rate, and lets requests through while Redis cannot count."""

from __future__ import annotations

import asyncio
import logging
import math
from contextlib import suppress

from clawvm.core.errors import LimitExceededError, StoreUnavailableError
from clawvm.engine.engine import AsyncEngine
from clawvm.store.rates import count_request
from clawvm.store.redis.patience import Patience

_WAIT_SECONDS = 0.2

_log = logging.getLogger("clawvm.server")


class RateLimits:
    def __init__(self) -> None:
        self._counting: set[asyncio.Task[float | None]] = set()
        # By tenant, as one shard of a cluster can be down alone.
        self._unanswered: dict[str, asyncio.Task[float | None]] = {}
        self._failing: set[str] = set()

    async def admit(self, engine: AsyncEngine) -> None:
        """Count a request of the engine's tenant. Raise `LimitExceededError` if it is too many.

        Once Redis has left a count unanswered, no request waits for one. They are tried one at a
        time in the background, until Redis answers again.
        """
        namespace = engine.namespace
        if last := self._unanswered.get(namespace):
            if not last.done():
                return
            del self._unanswered[namespace]
            if last.result() is None:
                self._unanswered[namespace] = self._start_count(engine)
                return
        count, wait = self._start_count(engine), None
        with suppress(TimeoutError), Patience(_WAIT_SECONDS):
            wait = await asyncio.shield(count)
        if wait is None:
            self._unanswered[namespace] = count
        elif wait:
            raise LimitExceededError(
                f"The tenant is over its limit on requests a minute. Try again in "
                f"{math.ceil(wait)} s.",
                code="RATE_LIMITED",
                retry_after=wait,
            )

    def close(self) -> None:
        """Give up the counts that are still waiting for Redis."""
        self._unanswered.clear()
        for count in self._counting:
            count.cancel()

    def _start_count(self, engine: AsyncEngine) -> asyncio.Task[float | None]:
        count = asyncio.create_task(self._count(engine))
        self._counting.add(count)
        count.add_done_callback(self._counting.discard)
        return count

    async def _count(self, engine: AsyncEngine) -> float | None:
        """Return how many seconds the tenant must wait, or None if Redis cannot say."""
        namespace = engine.namespace
        try:
            wait = await engine.run(count_request(engine.log, namespace))
        except StoreUnavailableError as error:
            if namespace not in self._failing:
                fields = {"fields": {"namespace": namespace}}
                _log.warning("No limit on requests applies for now. %s", error, extra=fields)
            self._failing.add(namespace)
            return None
        self._failing.discard(namespace)
        return wait
