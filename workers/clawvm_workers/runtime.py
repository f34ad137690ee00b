"""What the threads of one worker process share."""

from __future__ import annotations

import logging
import threading
from collections.abc import Iterable, Sequence

from clawvm.engine.engine import SyncEngine
from clawvm.engine.tasks.base import Task
from clawvm.engine.tasks.scheduling import SchedulingTask

log = logging.getLogger("clawvm.worker")


class Runtime:
    def __init__(self, engine: SyncEngine, lease: int, tasks: Sequence[Task]) -> None:
        self.engine, self.lease = engine, lease
        self.tasks = {task.name: task for task in (SchedulingTask(tasks, self.wake), *tasks)}
        self.woken: set[str] = set()
        """The tasks that this process has just given work, which the dispatcher looks at first."""
        self.stopping = threading.Event()

    def wake(self, tasks: Iterable[str]) -> None:
        self.woken.update(tasks)
