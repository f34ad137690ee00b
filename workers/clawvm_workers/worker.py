"""One worker process: a dispatcher, and for each task a thread that runs its RQ jobs."""

from __future__ import annotations

import logging
import signal
import sys
import threading
import time

from redis import Redis, RedisError
from redis.client import Pipeline
from redis.exceptions import OutOfMemoryError
from rq import Queue, SimpleWorker
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty

from clawvm.store.keys import OUTBOX
from clawvm_workers import jobs
from clawvm_workers.dispatcher import Dispatcher
from clawvm_workers.queue import SILENCE_SECONDS
from clawvm_workers.runtime import Runtime, log

_IDLE_SECONDS = 1
# RQ forgets a worker that has been silent for eight minutes.
_HEARTBEAT_SECONDS = 60


class _Worker(SimpleWorker):
    """An RQ worker that does not fork, so page tables and the tokenizer stay warm."""

    death_penalty_class = TimerDeathPenalty  # Signals reach only the main thread.
    max_connection_wait_time = 2.0
    # By default, RQ would wait seven minutes on a primary that fell silent and has been replaced.
    dequeue_timeout = _IDLE_SECONDS
    connection_timeout = SILENCE_SECONDS

    def __init__(self, queue: Queue, stopping: threading.Event, in_job: threading.Lock) -> None:
        super().__init__(
            [queue.name],
            connection=queue.connection,
            serializer=JSONSerializer,
            log_job_description=False,
        )
        self._stopping, self._in_job = stopping, in_job
        self._quiet_until = 0.0

    def dequeue_job_and_maintain_ttl(
        self, timeout: int | None, max_idle_time: int | None = None
    ) -> tuple[Job, Queue] | None:
        """Wait for a job. None, which ends the worker, once the process is stopping."""
        try:
            while not self._stopping.is_set():
                if taken := super().dequeue_job_and_maintain_ttl(timeout, _IDLE_SECONDS):
                    return taken
                if not self._is_quiet():
                    self.heartbeat()
                    self._quiet_until = time.monotonic() + _HEARTBEAT_SECONDS
            return None
        finally:
            self._quiet_until = 0.0

    def heartbeat(self, timeout: int | None = None, pipeline: Pipeline | None = None) -> None:
        if not self._is_quiet():
            super().heartbeat(timeout, pipeline)

    def set_state(self, state: str, pipeline: Pipeline | None = None) -> None:
        if not self._is_quiet():
            super().set_state(state, pipeline)

    def _is_quiet(self) -> bool:
        """Whether it has lately said that it is idle. RQ would say so again at each wait."""
        return time.monotonic() < self._quiet_until

    def execute_job(self, job: Job, queue: Queue) -> None:
        with self._in_job:
            super().execute_job(job, queue)

    def _install_signal_handlers(self) -> None:
        """Leave signals to the main thread."""

    def subscribe(self) -> None:
        """Take no remote commands: the thread that listens for them can hang an exit."""


class _TaskThread(threading.Thread):
    """Runs one task's jobs, so that a slow task holds up no other."""

    def __init__(self, runtime: Runtime, queue: Queue) -> None:
        super().__init__(name=queue.name, daemon=True)
        self._runtime, self._queue = runtime, queue
        self.in_job = threading.Lock()

    def run(self) -> None:
        jobs.current.set(self._runtime)
        stopping = self._runtime.stopping
        while not stopping.is_set():
            try:
                _Worker(self._queue, stopping, self.in_job).work(logging_level="WARNING")
            except RedisError as error:
                log.warning("Redis is unavailable: %s", error)
            # RQ gives up on some outages. Whatever it had in hand comes back with its lease.
            stopping.wait(1)


def _unless_redis_is_full(_: logging.LogRecord) -> bool:
    """RQ logs each refused write with a traceback. The work comes back with its lease."""
    return not isinstance(sys.exception(), OutOfMemoryError)


def work(runtime: Runtime, connection: Redis) -> None:
    """Run until SIGTERM or SIGINT, which let the jobs in hand finish."""
    logging.getLogger("rq.worker").addFilter(_unless_redis_is_full)
    received: list[int] = []
    for number in (signal.SIGTERM, signal.SIGINT):
        # Setting an event takes a lock, which the interrupted code may hold.
        signal.signal(number, lambda signum, _: received.append(signum))
    queues = {
        task: Queue(_queue_name(task), connection=connection, serializer=JSONSerializer)
        for task in runtime.tasks
    }
    threads = [_TaskThread(runtime, queue) for queue in queues.values()]
    everything = (*threads, Dispatcher(runtime, queues))
    for each in everything:
        each.start()
    log.info("Ready.")
    while not received and all(each.is_alive() for each in everything):
        time.sleep(0.1)
    runtime.stopping.set()
    deadline = time.monotonic() + 2 * _IDLE_SECONDS
    for thread in threads:
        # One that is still waiting for Redis after this has no job, and ends with the process.
        thread.join(max(0, deadline - time.monotonic()))
        thread.in_job.acquire()
    if not received:
        raise SystemExit("A thread of the worker failed.")
    log.info("Stopped.")


def _queue_name(task: str) -> str:
    return "clawvm" if task == OUTBOX else f"clawvm-{task}"
