"""Who is acting. Whatever is committed or erased meanwhile is recorded under that name."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

current_actor: ContextVar[str | None] = ContextVar("current_actor", default=None)


@contextmanager
def acting_as(actor: str) -> Iterator[None]:
    """Name the actor of the operations that run inside, such as `token:billing-bot`."""
    token = current_actor.set(actor)
    try:
        yield
    finally:
        current_actor.reset(token)
