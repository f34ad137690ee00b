"""Operations are generators that yield their I/O, so sync and async share one implementation."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from typing import Any, NamedTuple, TypeVar

Command = Sequence[str | bytes | int | float]


class Send(NamedTuple):
    """One round trip to one server. The answer is a list of raw replies."""

    commands: Sequence[Command]
    url: str


class Pause(NamedTuple):
    seconds: float


class Blocking(NamedTuple):
    """Slow work that must not hold up other operations. The answer is its result."""

    function: Callable[[], Any]


T = TypeVar("T")
Op = Generator[Send | Pause | Blocking, Any, T]
