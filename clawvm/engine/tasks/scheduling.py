"""The task that reads the outbox, and makes each session due for the tasks that have work in it."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from clawvm.core.table import PageTable
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import Task
from clawvm.store import outbox
from clawvm.store.effects import Op
from clawvm.store.keys import OUTBOX
from clawvm.store.transact import transact


class SchedulingTask(Task):
    name = OUTBOX

    def __init__(self, tasks: Sequence[Task], on_due: Callable[[Sequence[str]], None]) -> None:
        self._tasks, self._on_due = tasks, on_due
        self.serves_other_sessions = any(task.serves_other_sessions for task in tasks)

    def is_due(self, table: PageTable) -> bool:
        return True

    def run(self, session: SessionOps) -> Op[None]:
        due = yield from transact(session.log, [session.scope], lambda ds: self._due(ds[0].table))
        if due.value:
            yield from outbox.schedule(session.log, session.scope, due.value)
            self._on_due(due.value)

    def _due(self, table: PageTable) -> list[str]:
        return [task.name for task in self._tasks if task.is_due(table)]
