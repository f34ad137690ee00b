"""One worker process: a dispatcher, and an RQ worker that runs jobs without forking."""

from __future__ import annotations

import signal
import threading
import time
from contextlib import suppress
from typing import Any

from redis import Redis, RedisError
from rq import Queue, SimpleWorker
from rq.exceptions import StopRequested
from rq.job import Job
from rq.serializers import JSONSerializer

from clawvm_workers import jobs
from clawvm_workers.dispatcher import Dispatcher
from clawvm_workers.queue import SILENCE_SECONDS

QUEUE = "clawvm"

_stopping = threading.Event()
_in_job = threading.Event()


class _Worker(SimpleWorker):
    """Not forking keeps the page tables and the tokenizer warm from one job to the next."""

    max_connection_wait_time = 2.0
    # By default, RQ would wait seven minutes on a primary that fell silent and has been replaced.
    dequeue_timeout = 2
    connection_timeout = SILENCE_SECONDS

    def execute_job(self, job: Job, queue: Queue) -> None:
        _in_job.set()
        try:
            super().execute_job(job, queue)
        finally:
            _in_job.clear()
        if _stopping.is_set():
            raise StopRequested

    def _install_signal_handlers(self) -> None:
        """RQ's own write to Redis, which may be down, and miss a signal between two jobs."""

    def subscribe(self) -> None:
        """No remote commands: the thread that listens for them can hang an exit for a minute."""


def work(workshop: jobs.Workshop, connection: Redis) -> None:
    """Until SIGTERM or SIGINT, which let the job in hand finish."""
    jobs.current.set(workshop)
    options: dict[str, Any] = {"connection": connection, "serializer": JSONSerializer}
    with suppress(StopRequested):
        signal.signal(signal.SIGTERM, _stop)
        signal.signal(signal.SIGINT, _stop)
        Dispatcher(Queue(QUEUE, **options), workshop, _stopping).start()
        jobs.log.info("Ready.")
        while not _stopping.is_set():
            try:
                _Worker([QUEUE], log_job_description=False, **options).work(logging_level="WARNING")
            except RedisError as error:
                jobs.log.warning("Redis is unavailable: %s", error)
            # RQ gives up on some outages. Whatever it had in hand comes back with its lease.
            if not _stopping.is_set():
                time.sleep(1)
    jobs.log.info("Stopped.")


def _stop(*_: object) -> None:
    if not _stopping.is_set():
        _stopping.set()
        if not _in_job.is_set():
            raise StopRequested
