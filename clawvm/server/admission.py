"""Refuses requests past the turns and the bytes that one replica may have in flight."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from fastapi import Request

from clawvm.server.problems import Refusal
from clawvm.server.proxy.paths import dialect_of

_LARGEST_BODIES_AT_ONCE = 8


class Admission:
    def __init__(self, max_turns: int, max_body_bytes: int) -> None:
        self._max_turns, self._turns = max_turns, 0
        self._max_bytes, self._bytes = _LARGEST_BODIES_AT_ONCE * max_body_bytes, 0

    @contextmanager
    def of(self, request: Request) -> Iterator[Callable[[int], None]]:
        """Count a request for as long as it is served. Refuse it before its body is read.

        Yields a function to call with each size that its body turns out to have.
        """
        turns, held = int(_is_turn(request)), 0

        def hold(size: int) -> None:
            nonlocal held
            if (more := size - held) > 0:
                if self._bytes + more > self._max_bytes:
                    raise _overloaded(f"{self._max_bytes:,} bytes of requests")
                self._bytes, held = self._bytes + more, size

        if self._turns + turns > self._max_turns:
            raise _overloaded(f"{self._max_turns:,} turns")
        self._turns += turns
        try:
            yield hold
        finally:
            self._turns, self._bytes = self._turns - turns, self._bytes - held


def _overloaded(limit: str) -> Refusal:
    detail = f"This replica has reached its limit of {limit} in flight. Try again."
    return Refusal(503, "OVERLOADED", detail, {"Retry-After": "1"})


def _is_turn(request: Request) -> bool:
    if request.method != "POST":
        return False
    match request.scope["path"].split("/")[1:]:
        case ["v1", "sessions", _, "turns"]:
            return True
    return dialect_of(request) is not None
