"""The engine that every command works through."""

from __future__ import annotations

from clawvm.core.errors import InvalidInputError
from clawvm.engine.engine import DEFAULT_TIMEOUT, SyncEngine
from clawvm.engine.memory import MemoryOps
from clawvm.engine.session import as_owner

# Seconds. Reading or creating a large scope in one step takes longer than any turn.
WHOLE_SCOPE_TIMEOUT = 120.0


def connect(url: str | None, namespace: str, timeout: float = DEFAULT_TIMEOUT) -> SyncEngine:
    """Make a command's engine."""
    return SyncEngine.create(url, namespace, timeout=timeout)


def chosen_memory(engine: SyncEngine, user: str | None, session: str | None) -> MemoryOps:
    """Open the memory that --user or --session names, or else the shared one."""
    if session is None:
        return engine.shared_memory() if user is None else engine.user_memory(user)
    if user is not None:
        raise InvalidInputError("Give --user or --session, not both.")
    owner = engine.run(as_owner(engine.context, session))
    if not owner:
        problem = f"There is no session {session!r} in namespace {engine.namespace!r}."
        raise InvalidInputError(problem, code="NOT_FOUND")
    return owner.memory("session")
