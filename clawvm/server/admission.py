"""Refusing turns past the number that one replica may have in flight."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import Request

from clawvm.server.problems import Refusal
from clawvm.server.proxy.paths import dialect_of


class Admission:
    def __init__(self, max_turns: int) -> None:
        self._max_turns, self._in_flight = max_turns, 0

    @contextmanager
    def of(self, request: Request) -> Iterator[None]:
        """Count a turn for as long as it is served. Refuse it before its body is read."""
        if not _is_turn(request):
            yield
            return
        if self._in_flight >= self._max_turns:
            detail = f"This replica has {self._max_turns:,} turns in flight, its limit. Try again."
            raise Refusal(503, "OVERLOADED", detail, {"Retry-After": "1"})
        self._in_flight += 1
        try:
            yield
        finally:
            self._in_flight -= 1


def _is_turn(request: Request) -> bool:
    if request.method != "POST":
        return False
    match request.scope["path"].split("/")[1:]:
        case ["v1", "sessions", _, "turns"]:
            return True
    return dialect_of(request) is not None
