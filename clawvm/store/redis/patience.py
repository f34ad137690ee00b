"""A timeout that does not blame the other side for this process being busy."""

from __future__ import annotations

import asyncio
from typing import Self

_FEWEST_TICKS = 10
_LONGEST_TICK = 0.05
# However busy the event loop is, a server that never answers is given up in the end.
_LEAST_SHARE = 0.1


class Patience:
    """Like `asyncio.timeout`, but time in which the event loop runs late hardly counts."""

    def __init__(self, seconds: float) -> None:
        self.left = seconds
        self._tick = min(_LONGEST_TICK, seconds / _FEWEST_TICKS)
        self._expired = False

    def __enter__(self) -> Self:
        task = asyncio.current_task()
        assert task
        self._task, self._loop, self._cancelling = task, task.get_loop(), task.cancelling()
        self._timer = self._loop.call_later(self._tick, self._count)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._timer.cancel()
        ours = self._expired and self._task.uncancel() <= self._cancelling
        if ours and kind is asyncio.CancelledError:
            raise TimeoutError

    def _count(self) -> None:
        late = self._loop.time() - self._timer.when()
        self.left -= self._tick * _LEAST_SHARE if late > self._tick / 2 else self._tick + late
        if self.left > 0:
            self._timer = self._loop.call_later(self._tick, self._count)
        else:
            self._expired = True
            self._task.cancel()
