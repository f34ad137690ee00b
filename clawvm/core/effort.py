"""Telling work that is too long for an event loop from work that is not."""

from __future__ import annotations

from contextvars import ContextVar
from typing import Any

LARGE_BYTES = 100_000
"""About this much new text takes ten milliseconds to check and count."""
_BYTES_PER_VALUE = 100

restartable_on_loop = ContextVar("restartable_on_loop", default=False)
"""True while an event loop runs pure work that can start again in a thread."""


class LongWorkError(Exception):
    """The work must start again, in a thread."""


def expect_long_work() -> None:
    """Move the running work off the event loop, if it is on one. Call it before the long part."""
    if restartable_on_loop.get():
        raise LongWorkError


def expect_work_on(value: Any) -> None:
    """Do as `expect_long_work` does, if this data is large."""
    if restartable_on_loop.get() and weigh(value, LARGE_BYTES) > LARGE_BYTES:
        raise LongWorkError


def weigh(value: Any, most: float = float("inf")) -> int:
    """Estimate the bytes of nested data, and stop early once they are over `most`."""
    total, pending = 0, [value]
    for each in pending:
        kind = type(each)
        if kind is str or kind is bytes:
            total += len(each)
        elif kind is list or kind is tuple or kind is dict:
            total += _BYTES_PER_VALUE * len(each)
            if total <= most:
                pending += each.values() if kind is dict else each
        if total > most:
            break
    return total
