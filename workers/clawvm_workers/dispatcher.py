"""Turning due sessions into batched RQ jobs. Every worker process runs one dispatcher."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Mapping

from redis import RedisError
from rq import Queue

from clawvm import StoreUnavailableError
from clawvm.store import outbox
from clawvm.store.due_times import DueTimes
from clawvm.store.keys import OUTBOX
from clawvm_workers import jobs
from clawvm_workers.runtime import Runtime, log

# Work gathers for this long, so that a job takes several sessions.
_POLL_SECONDS = 0.1
# While Redis reports no changes: for retries and lapsed leases.
_SWEEP_SECONDS = 1.0
_ADOPT_SECONDS = 60.0
_OUTAGE_SECONDS = 1.0
_JOB_SECONDS = 600


class Dispatcher(threading.Thread):
    def __init__(self, runtime: Runtime, queues: Mapping[str, Queue]) -> None:
        super().__init__(name="clawvm-dispatcher", daemon=True)
        self._runtime, self._queues = runtime, queues
        self._sweep_at = self._adopt_at = 0.0
        self._due_times: DueTimes | None = None

    def run(self) -> None:
        pause = 0.0
        while not self._runtime.stopping.wait(pause):
            try:
                pause = 0 if self._poll() else _POLL_SECONDS
            except (StoreUnavailableError, RedisError) as error:
                log.warning("Dispatching is put off: %s", error)
                pause = _OUTAGE_SECONDS

    def _poll(self) -> bool:
        """Look at each task that may have work. Return whether a job was queued."""
        runtime, now = self._runtime, time.monotonic()
        if now >= self._adopt_at:
            runtime.engine.run(outbox.adopt_version_1_failures(runtime.engine.log))
            self._adopt_at = now + _ADOPT_SECONDS
        runtime.wake(self._due_tasks())
        return sum(self._dispatch(task) for task in runtime.tasks if task in runtime.woken) > 0

    def _due_tasks(self) -> Iterable[str]:
        """Return the tasks that Redis has reported work for, or else those to look at blindly."""
        engine, tasks = self._runtime.engine, self._runtime.tasks
        if self._due_times is None:
            self._due_times = DueTimes(engine.log.link, engine.run(engine.log.partitions()), tasks)
        was_refused = self._due_times.refused
        if (due := self._due_times.due_tasks()) is not None:
            return due
        if self._due_times.refused and not was_refused:
            log.warning(
                "Redis refuses CLIENT TRACKING or SUBSCRIBE, so this worker polls for work."
            )
        if (now := time.monotonic()) < self._sweep_at:
            return [OUTBOX]
        self._sweep_at = now + _SWEEP_SECONDS
        return tasks

    def _dispatch(self, task: str) -> bool:
        runtime, queue = self._runtime, self._queues[task]
        # A backlog waits in the store, where it is bounded and its leases do not run out.
        if queue.count:
            return False
        runtime.woken.discard(task)
        most = runtime.tasks[task].sessions_per_job
        leases = runtime.engine.run(outbox.claim(runtime.engine.log, task, runtime.lease, most))
        if leases:
            # The store brings unfinished work back, so RQ need keep nothing of a job.
            queue.enqueue(
                jobs.run_task, leases, job_timeout=_JOB_SECONDS, result_ttl=0, failure_ttl=60
            )
        if len(leases) == most:
            runtime.wake([task])
        return bool(leases)
