"""Refuses requests past the turns and the bytes that one replica may have in flight."""

from __future__ import annotations

from collections.abc import Iterator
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
    def of(self, request: Request) -> Iterator[None]:
        """Count a request for as long as it is served. Refuse it before its body is read."""
        turns, size = int(_is_turn(request)), int(request.headers.get("content-length", 0))
        if self._turns + turns > self._max_turns:
            raise _overloaded(f"{self._max_turns:,} turns")
        if self._bytes + size > self._max_bytes:
            raise _overloaded(f"{self._max_bytes:,} bytes of requests")
        self._turns, self._bytes = self._turns + turns, self._bytes + size
        try:
            yield
        finally:
            self._turns, self._bytes = self._turns - turns, self._bytes - size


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
