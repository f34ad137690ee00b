"""The task that writes a snapshot before a turn has to."""

from __future__ import annotations

from clawvm.core import guards
from clawvm.core.draft import Draft
from clawvm.core.events import SnapshotTaken
from clawvm.core.table import PageTable
from clawvm.engine.session import SessionOps
from clawvm.engine.tasks.base import Task
from clawvm.store import snapshots
from clawvm.store.effects import Op
from clawvm.store.transact import transact


class SnapshotTask(Task):
    name = "snapshot"

    def is_due(self, table: PageTable) -> bool:
        return snapshots.is_due(table, 0, share=0.5)

    def run(self, session: SessionOps) -> Op[None]:
        yield from transact(session.log, [session.scope], lambda drafts: self._take(drafts[0]))

    def _take(self, draft: Draft) -> None:
        if self.is_due(draft.table):
            draft.exclusive(guards.SNAPSHOT)
            draft.events.append(SnapshotTaken())
