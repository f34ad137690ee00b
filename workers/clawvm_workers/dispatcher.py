"""Turning the outboxes into batched RQ jobs. Every worker process runs one dispatcher."""

from __future__ import annotations

import threading

from redis import RedisError
from rq import Queue

from clawvm import StoreUnavailableError
from clawvm.store import outbox
from clawvm_workers import jobs

_POLL_SECONDS = 0.1
_OUTAGE_SECONDS = 1.0
_SCOPES_PER_JOB = 25
_JOB_SECONDS = 600


class Dispatcher(threading.Thread):
    def __init__(self, queue: Queue, workshop: jobs.Workshop, stopping: threading.Event) -> None:
        super().__init__(name="clawvm-dispatcher", daemon=True)
        self._queue, self._workshop, self._stopping = queue, workshop, stopping

    def run(self) -> None:
        pause = 0.0
        while not self._stopping.wait(pause):
            try:
                pause = 0 if self._dispatch() else _POLL_SECONDS
            except (StoreUnavailableError, RedisError) as error:
                jobs.log.warning("Dispatching is put off: %s", error)
                pause = _OUTAGE_SECONDS

    def _dispatch(self) -> bool:
        # A backlog waits in the outboxes, where it is bounded and its leases do not run out.
        if self._queue.count:
            return False
        workshop = self._workshop
        leases = workshop.run(outbox.claim(workshop.engine.log, workshop.lease, _SCOPES_PER_JOB))
        if leases:
            # The outbox brings unfinished work back, so RQ need keep nothing of a job.
            self._queue.enqueue(
                jobs.keep_up, leases, job_timeout=_JOB_SECONDS, result_ttl=0, failure_ttl=60
            )
        return bool(leases)
