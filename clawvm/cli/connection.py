"""The client that every command works through."""

from __future__ import annotations

from typing import Any

from clawvm.client.sync import ClawVM, Memory
from clawvm.core.errors import InvalidInputError
from clawvm.engine.session import as_owner

# Seconds. Reading or creating a large scope in one step takes longer than any turn.
WHOLE_SCOPE_TIMEOUT = 120.0


def connect(url: str | None, namespace: str, **options: Any) -> ClawVM:
    return ClawVM(url, namespace, **options)


def chosen_memory(vm: ClawVM, user: str | None, session: str | None) -> Memory:
    if session is None:
        return vm.shared if user is None else vm.user(user)
    if user is not None:
        raise InvalidInputError("Give --user or --session, not both.")
    owner = vm._driver.run(as_owner(vm._context, session))
    if not owner:
        problem = f"There is no session {session!r} in namespace {vm._namespace!r}."
        raise InvalidInputError(problem, code="NOT_FOUND")
    return Memory(vm._driver, owner.memory("session"))
