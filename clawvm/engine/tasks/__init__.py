"""The work that workers do in the background.

To add a task, write a `Task` in a file of its own here, and name it in `standard_tasks`. It gets
its own due sessions, failures, RQ queue and thread.
"""

from __future__ import annotations

from clawvm.engine.tasks.base import Task
from clawvm.engine.tasks.index import IndexTask
from clawvm.engine.tasks.notes import NotesTask
from clawvm.engine.tasks.snapshot import SnapshotTask
from clawvm.engine.tasks.stages import StagesTask
from clawvm.store import outbox
from clawvm.store.effects import Op
from clawvm.store.keys import OUTBOX
from clawvm.store.log import Log


def standard_tasks(lease: float) -> list[Task]:
    """List the tasks that every worker has. Its options can add others, such as summaries."""
    return [NotesTask(), SnapshotTask(), StagesTask(abandoned_after=lease), IndexTask()]


def longest_wait(log: Log) -> Op[float]:
    """Return how many seconds the oldest work that any worker could do has been due."""
    return outbox.longest_wait(log, [OUTBOX, *(task.name for task in standard_tasks(lease=0))])
