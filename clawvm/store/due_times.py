"""Knowing which tasks have work due, without asking Redis while nothing changes."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterable, Sequence

from redis import RedisError, ResponseError

from clawvm.store.keys import Partition
from clawvm.store.redis.link import Link
from clawvm.store.redis.tracking import TrackedReads

_CHECK_SECONDS = 2.0
_RETRY_SECONDS = 1.0
# A cluster reports nothing when it moves a slot whose keys do not exist.
_RENEW_SECONDS = 60.0


class DueTimes:
    """A copy of when each partition's next work is due, which Redis keeps current."""

    def __init__(self, link: Link, partitions: Sequence[Partition], tasks: Iterable[str]) -> None:
        self._link, self._reads = link, TrackedReads(link)
        self._tasks = {each.due(task): task for task in tasks for each in partitions}
        self._due_at: dict[str, float] | None = None
        self._check_at = self._renew_at = 0.0
        self.refused = False
        """Whether this Redis, or its access rules, would not report changes at the last try."""

    def due_tasks(self) -> set[str] | None:
        """Return the tasks that have work due, or None if only looking at each can tell."""
        try:
            self._update()
        except (RedisError, OSError) as error:
            self._reads.close()
            self._due_at, self.refused = None, _is_refusal(error)
            self._renew_at = time.monotonic() + (_RENEW_SECONDS if self.refused else _RETRY_SECONDS)
            if not self.refused:
                self._link.topology.forget()
        if self._due_at is None:
            return None
        now = time.monotonic()
        return {self._tasks[key] for key, at in self._due_at.items() if at <= now}

    def _update(self) -> None:
        now = time.monotonic()
        if now >= self._renew_at:
            self._reads.close()
            self._due_at, self.refused = self._read(self._tasks), False
            self._renew_at = now + _RENEW_SECONDS
        elif self._due_at is not None:
            if now >= self._check_at:
                self._reads.check()
                self._check_at = now + _CHECK_SECONDS
            if changed := self._reads.changed():
                self._due_at |= self._read(changed)

    def _read(self, keys: Collection[str]) -> dict[str, float]:
        """Return when each key's first scope is due, by this process's clock."""
        commands = [("ZRANGE", key, 0, 0, "WITHSCORES") for key in keys]
        *firsts, (seconds, micros) = self._reads.read([*commands, ("TIME",)])
        offset = time.monotonic() - int(seconds) - int(micros) / 1e6
        return {
            key: float(first[1]) + offset if first else math.inf
            for key, first in zip(keys, firsts, strict=True)
        }


def _is_refusal(error: Exception) -> bool:
    text = str(error).lower()
    return isinstance(error, ResponseError) and any(
        words in text for words in ("unknown", "permission", "support", "not allowed")
    )
