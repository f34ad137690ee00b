"""What a task is."""

from __future__ import annotations

from typing import Protocol

from clawvm.core.table import PageTable
from clawvm.engine.context import Context
from clawvm.engine.session import SessionOps
from clawvm.store.effects import Op
from clawvm.store.keys import Scope


class Task(Protocol):
    """Background work on one session. Running it twice, or in two workers at once, is harmless.

    A task keeps its progress in the session's log, in the same commit as its results.
    """

    name: str
    """It is part of stored keys and of the RQ queue's name, so it never changes."""
    sessions_per_job: int = 25
    """A job must end within its lease."""
    serves_other_sessions: bool = False
    """What it makes of a remembering session is used by the user's others."""

    def is_due(self, table: PageTable) -> bool:
        """Say whether there may be work. It is asked after every write, so it reads no text."""

    def is_worth_bringing_back(self, stub: PageTable) -> bool:
        """Say whether to run on an archived session. Other work waits for its next write."""
        return self.serves_other_sessions and stub.transcript.remember is not None

    def run(self, session: SessionOps) -> Op[float | None]:
        """Do the work. Return in how many seconds to come back, or None if none is left."""

    def run_on_memory(self, context: Context, scope: Scope) -> Op[float | None]:
        """Do as `run` does, for a user's or the shared scope that was made due for this task."""
        yield from ()
        return None


class PutOffError(Exception):
    """A task cannot run yet, through no fault of the session. It does not count as a failure."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"Try again in {seconds:.0f} s.")
        self.seconds = seconds
