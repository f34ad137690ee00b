"""Running work on an index without holding up an event loop or a scope."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TypeVar

from clawvm.core.effort import LARGE_BYTES, weigh
from clawvm.store.effects import Blocking, Op

T = TypeVar("T")


def run_locked(lock: threading.Lock, backlog: object, work: Callable[[], T]) -> Op[T]:
    """Do the work under an index's lock: at once if that is quick, and otherwise in a thread.

    `backlog` is the content that it has to index.
    """

    def when_free() -> T:
        with lock:
            return work()

    # Waiting for another thread's indexing is as slow as doing it.
    if weigh(backlog, LARGE_BYTES) <= LARGE_BYTES and lock.acquire(blocking=False):
        try:
            return work()
        finally:
            lock.release()
    result: T = yield Blocking(when_free)
    return result
