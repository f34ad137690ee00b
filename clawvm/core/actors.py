"""Who is acting. Whatever is committed or erased meanwhile is recorded under that name."""

from __future__ import annotations

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

RETENTION = "retention"
"""The actor of what expires by itself."""

current_actor: ContextVar[str | None] = ContextVar("current_actor", default=None)


@contextmanager
def acting_as(actor: str) -> Iterator[None]:
    """Name the actor of the operations that run inside, such as `token:billing-bot`."""
    token = current_actor.set(actor)
    try:
        yield
    finally:
        current_actor.reset(token)


def actor_now() -> str:
    """Return the current actor, which by default is the account that this process runs as."""
    return (current_actor.get() or _account()).encode(errors="replace").decode()


@cache
def _account() -> str:
    try:
        return f"os:{getpass.getuser()}"
    except (ImportError, KeyError, OSError):  # A container's user may have no name.
        return "os:unknown"
