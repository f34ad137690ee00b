"""The task that commits the staged writes of a session that has gone idle."""

from __future__ import annotations

import time

from clawvm.core.table import PageTable
from clawvm.engine import staging
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import Task
from clawvm.store.effects import Op
from clawvm.store.transact import transact


class StagesTask(Task):
    name = "stages"

    def __init__(self, abandoned_after: float) -> None:
        self._abandoned_after = abandoned_after

    def is_due(self, table: PageTable) -> bool:
        return bool(table.memory.stages)

    def run(self, session: SessionOps) -> Op[float | None]:
        table = (yield from transact(session.log, [session.scope], lambda _: None)).table
        if not self.is_due(table):
            return None
        if (wait := table.used_at + self._abandoned_after - time.time()) > 0:
            return wait
        yield from staging.settle(session, list(table.memory.stages.values()))
        return None
